#!/bin/sh
# Writes .env, with new passwords, and config/rushes.yaml. Files that exist are left as they are.
# usage: setup.sh [GATEWAY_URL [EDGE_URL]]
set -eu
cd "$(dirname "$0")"
gateway=${1:-http://localhost:8420}
edge=${2:-http://media.localhost:8080}

if [ ! -e .env ]; then
    umask 077
    {
        echo "GATEWAY_URL=${gateway%/}"
        for name in POSTGRES_PASSWORD CATALOG_PASSWORD TEMPORAL_DB_PASSWORD S3_ACCESS_KEY S3_SECRET_KEY; do
            echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')"
        done
    } >.env
fi

umask 022 # the containers read this as another user
mkdir -p config/profiles config/flows
[ -e config/rushes.yaml ] || cat >config/rushes.yaml <<END
stores:
  default:
    private: s3://media/private
    public: s3://media/public
    public_url: ${edge%/}/media
    cdn:
      - {provider: http, endpoint: "http://edge:8081"}
END
[ -e config/policy.yaml ] || echo "{}" >config/policy.yaml
