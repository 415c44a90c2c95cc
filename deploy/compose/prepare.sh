# Makes Temporal's namespace and the bucket, unless they are there.
set -eu
patiently() {
    for _ in $(seq 60); do "$@" && return; sleep 1; done
    return 1
}
namespace() {
    # The operator commands do not read the variable themselves.
    temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
        temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 168h
    # A new namespace takes some seconds to reach every part of the server.
    temporal workflow count --namespace "$TEMPORAL_NAMESPACE" >/dev/null
}
bucket() {
    python -c '
import botocore.session
s3 = botocore.session.Session().create_client("s3")
if not any(bucket["Name"] == "media" for bucket in s3.list_buckets()["Buckets"]):
    s3.create_bucket(Bucket="media")
'
}
patiently namespace
patiently bucket
