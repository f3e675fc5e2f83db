# The team's servers. Every published port is on 127.0.0.1, and every server asks for a password. `make compose-up`
# generates those that are missing into .env beside this file, and starts the servers. Put these there yourself:
#
#   SPANFLOW_WORKSPACE   the workspace's absolute path; the worker sees nothing else
#   SPANFLOW_USER        optional: the UID:GID that owns the workspace
#   MLFLOW_PUBLIC_HOST   optional: the host name of a proxy in front of MLflow
#   HF_TOKEN             optional: for gated encoders
#   SPANFLOW_MODEL       for the profile `serve`: the model's name
#   SPANFLOW_ALLOW_HOST  optional: the host name of a proxy in front of the tagging server
#
# The profile `cpu` starts a worker. `cuda` gives it every GPU, and needs the NVIDIA Container Toolkit. `serve` adds
# `spanflow serve` on port 8000, which restarts until the model has a champion.
name: spanflow

x-image: &image
  image: spanflow:cpu
  pull_policy: build
  build:
    context: ..
    dockerfile: infra/Dockerfile
    args:
      DEVICE: cpu
  init: true
  restart: unless-stopped

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?run make compose-up}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?run make compose-up}

x-s3-client: &s3-client
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-mlflow-client: &mlflow-client
  <<: *s3-client
  MLFLOW_TRACKING_URI: http://mlflow:5000
  MLFLOW_TRACKING_USERNAME: ${MLFLOW_TRACKING_USERNAME:?run make compose-up}
  MLFLOW_TRACKING_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?run make compose-up}

x-patience: &patience
  interval: 10s
  start_period: 3m

x-worker: &worker
  <<: *image
  command: prefect worker start --pool spanflow --type process --install-policy never
  user: ${SPANFLOW_USER:-1000:1000}
  stop_grace_period: 1m
  environment:
    <<: *mlflow-client
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?run make compose-up}
    # A variable with no value is passed on only if you have set it.
    HF_TOKEN:
  volumes:
    - worker:/home/spanflow
    # The same path inside as outside, so that `spanflow deploy` can be run on the host.
    - type: bind
      source: ${SPANFLOW_WORKSPACE:?give the absolute path of the workspace}
      target: ${SPANFLOW_WORKSPACE:?give the absolute path of the workspace}
  depends_on:
    mlflow: {condition: service_healthy}
    prefect: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: spanflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make compose-up}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *patience
      test: pg_isready --host 127.0.0.1 --username spanflow

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: >-
      server -dir=/data -ip=s3 -ip.bind=0.0.0.0 -master.peers=none -master.telemetry=false
      -master.volumePreallocate=false -master.volumeSizeLimitMB=1024 -volume.max=0
      -s3 -s3.port=8333 -s3.port.iceberg=0 -disableHttp
    stop_grace_period: 1m
    environment:
      <<: *keys
      # Any account on the host can reach a container's other ports, and those don't check the keys above.
      WEED_JWT_SIGNING_KEY: &signing ${S3_SIGNING_KEY:?run make compose-up}
      WEED_JWT_SIGNING_READ_KEY: *signing
      WEED_JWT_FILER_SIGNING_KEY: *signing
      WEED_JWT_FILER_SIGNING_READ_KEY: *signing
      WEED_GRPC_CA: &certificate /s3.pem
      WEED_GRPC_MASTER_CERT: *certificate
      WEED_GRPC_MASTER_KEY: *certificate
      WEED_GRPC_VOLUME_CERT: *certificate
      WEED_GRPC_VOLUME_KEY: *certificate
      WEED_GRPC_FILER_CERT: *certificate
      WEED_GRPC_FILER_KEY: *certificate
      WEED_GRPC_S3_CERT: *certificate
      WEED_GRPC_S3_KEY: *certificate
      WEED_GRPC_CLIENT_CERT: *certificate
      WEED_GRPC_CLIENT_KEY: *certificate
    configs:
      - {source: s3-certificate, target: *certificate}
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *patience
      test: wget -q -O /dev/null http://127.0.0.1:8333/healthz

  bucket:
    <<: *image
    restart: on-failure
    command:
      - python
      - -c
      - |
        import boto3
        client = boto3.client("s3")
        if all(bucket["Name"] != "spanflow" for bucket in client.list_buckets()["Buckets"]):
            client.create_bucket(Bucket="spanflow")
    environment: *s3-client
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    <<: *image
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2 --no-serve-artifacts
      --allowed-hosts mlflow:5000,localhost:*,127.0.0.1:*${MLFLOW_PUBLIC_HOST:+,$MLFLOW_PUBLIC_HOST}
      --app-name basic-auth
    environment:
      <<: *s3-client
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://spanflow:${POSTGRES_PASSWORD}@postgres/mlflow
      MLFLOW_DEFAULT_ARTIFACT_ROOT: s3://spanflow/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_AUTH_ADMIN_PASSWORD:?run make compose-up}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?run make compose-up}
      MLFLOW_AUTH_CONFIG_PATH: /etc/mlflow-auth.ini
    ports: ["127.0.0.1:5000:5000"]
    volumes:
      - mlflow:/home/spanflow  # its user accounts
      - ./mlflow-auth.ini:/etc/mlflow-auth.ini:ro
    healthcheck:
      <<: *patience
      test: python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  prefect:
    <<: *image
    command: prefect --no-prompt server start --host 0.0.0.0 --port 4200
    environment:
      PREFECT_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/spanflow/ui
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://spanflow:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_SERVER_API_AUTH_STRING:?run make compose-up}
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
    ports: ["127.0.0.1:4200:4200"]
    healthcheck:
      <<: *patience
      test: python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"
    depends_on:
      postgres: {condition: service_healthy}

  # `--profile serve` adds the tagging server. It restarts until SPANFLOW_MODEL has a champion.
  tagger:
    <<: *image
    profiles: [serve]
    command: [spanflow, serve, --host, 0.0.0.0, --model, "${SPANFLOW_MODEL:-set-SPANFLOW_MODEL}"]
    stop_grace_period: 1m
    environment:
      <<: *mlflow-client
      SPANFLOW_TOKEN: ${SPANFLOW_TOKEN:?run make compose-up}
      SPANFLOW_ALLOW_HOST:
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["tagger:/home/spanflow"]  # the versions that it has downloaded
    healthcheck:
      <<: *patience
      test: python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"
    depends_on:
      mlflow: {condition: service_healthy}

  # `--profile cpu` or `--profile cuda` chooses the worker.
  worker:
    <<: *worker
    profiles: [cpu]

  worker-cuda:
    <<: *worker
    profiles: [cuda]
    image: spanflow:cuda
    build:
      context: ..
      dockerfile: infra/Dockerfile
      args: {DEVICE: cuda}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

configs:
  s3-certificate:
    content: ${S3_CERTIFICATE:?run make compose-up}

volumes:
  mlflow:
  postgres:
  s3:
  tagger:
  worker:
