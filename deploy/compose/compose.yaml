# Run ./setup.sh first. See docs/deployment.md.
name: rushes

x-environment: &environment
  TEMPORAL_ADDRESS: temporal:7233
  TEMPORAL_NAMESPACE: rushes
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run ./setup.sh}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./setup.sh}
  RUSHES_URL: ${GATEWAY_URL:?run ./setup.sh}
  RUSHES_CONFIG: /etc/rushes/rushes.yaml
  RUSHES_POLICY: /etc/rushes/policy.yaml
  RUSHES_PROFILES: /etc/rushes/profiles
  RUSHES_FLOWS: /etc/rushes/flows
  RUSHES_MONITOR: 0.0.0.0:9464
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-catalog: &catalog
  RUSHES_CATALOG: postgresql://rushes:${CATALOG_PASSWORD:?run ./setup.sh}@postgres/rushes

x-image: &image
  image: rushes:0.1.0
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *environment

x-role: &role
  <<: *image
  restart: unless-stopped
  stop_grace_period: 30s
  volumes: ["./config:/etc/rushes:ro", /var/lib/rushes]
  depends_on:
    prepare: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  gateway:
    <<: *role
    command: [gateway, --host, 0.0.0.0]
    environment:
      <<: [*environment, *catalog]
      RUSHES_TEMPORAL_UI: http://localhost:8233
    networks: [default, database, origin]
    ports:
      - ${BIND:-127.0.0.1}:8420:8420
      - ${BIND:-127.0.0.1}:8421:8421

  control:
    <<: *role
    command: [worker, --queue, control]
    environment:
      <<: [*environment, *catalog]
    networks: [default, database]

  io:
    <<: *role
    command: [worker, --queue, io]
    environment:
      <<: [*environment, *catalog]
    networks: [default, database, origin]

  # These handle strangers' files, so they have no way to the databases.
  cpu:
    <<: *role
    command: [worker, --queue, cpu]

  gpu:
    <<: *role
    profiles: [gpu]
    command: [worker, --queue, gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu, compute, utility, video]}]

  prepare:
    <<: *image
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    entrypoint: [sh, /prepare.sh]
    volumes: ["./prepare.sh:/prepare.sh:ro"]
    depends_on: [temporal, s3]

  edge:
    image: varnish:7.7
    restart: unless-stopped
    command: [varnishd, -F, -f, /etc/varnish/edge.vcl, -a, ":8080", -a, "purge=:8081", -s, "malloc,1g", -T, none]
    volumes: ["./edge.vcl:/etc/varnish/edge.vcl:ro"]
    tmpfs: ["/var/lib/varnish/varnishd:exec"]
    networks:
      # The io worker reads back from the public URL. Outside, this name means loopback.
      origin: {aliases: [media.localhost]}
    ports: ["${BIND:-127.0.0.1}:8080:8080"]
    depends_on:
      # Varnish looks up the gateway's address only when it starts.
      gateway: {condition: service_healthy, restart: true}

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # The master, the volumes and the filer ask for no credentials, so they listen only inside the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumePreallocate=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run ./setup.sh}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run ./setup.sh}
    stop_grace_period: 45s
    volumes: ["s3:/data"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./setup.sh}
      CATALOG_PASSWORD: ${CATALOG_PASSWORD:?run ./setup.sh}
      TEMPORAL_DB_PASSWORD: ${TEMPORAL_DB_PASSWORD:?run ./setup.sh}
    shm_size: 256m
    volumes: ["postgres:/var/lib/postgresql/data", "./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro"]
    networks: [database]
    healthcheck:
      # Over TCP, which is off until the databases have been made.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 3s
      start_period: 60s

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, /temporal-schema.sh]
    environment:
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?run ./setup.sh}
    volumes: ["./temporal-schema.sh:/temporal-schema.sh:ro"]
    networks: [database]
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?run ./setup.sh}
      NUM_HISTORY_SHARDS: 64 # fixed at the first start
      BIND_ON_IP: 0.0.0.0
      TEMPORAL_BROADCAST_ADDRESS: 127.0.0.1 # all of its services are in this one process
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/rushes.yaml
    volumes: ["./temporal.yaml:/etc/temporal/rushes.yaml:ro"]
    networks: [default, database]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  # It shows every tenant's titles and has no login, so it stays on loopback whatever BIND says.
  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: rushes
      TEMPORAL_DISABLE_WRITE_ACTIONS: "true"
      TEMPORAL_CORS_ORIGINS: http://localhost:8233
    ports: ["127.0.0.1:8233:8080"]
    depends_on: [temporal]

networks:
  database: {internal: true}
  origin: {}

volumes:
  postgres: {}
  s3: {}
