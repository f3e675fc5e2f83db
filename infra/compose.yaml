# The team's servers. Every published port is on 127.0.0.1. Put these variables in .env beside this file:
#
#   POSTGRES_PASSWORD                         letters and digits
#   AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY  the S3 server's one account
#   SPANFLOW_WORKSPACE                        the workspace's absolute path; the worker sees nothing else
#   SPANFLOW_USER                             optional: the UID:GID that owns the workspace
#   MLFLOW_PUBLIC_HOST                        optional: the host name of a proxy in front of MLflow
#   HF_TOKEN                                  optional: for gated encoders
#   SPANFLOW_MODEL, SPANFLOW_TOKEN            for the profile `serve`: the model's name, and an optional bearer token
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
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose a key for the S3 server}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret for the S3 server}

x-s3-client: &s3-client
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-patience: &patience
  interval: 10s
  start_period: 3m

x-worker: &worker
  <<: *image
  command: prefect worker start --pool spanflow --type process --install-policy never
  user: ${SPANFLOW_USER:-1000:1000}
  stop_grace_period: 1m
  environment:
    <<: *s3-client
    MLFLOW_TRACKING_URI: http://mlflow:5000
    PREFECT_API_URL: http://prefect:4200/api
    # A variable with no value is passed on only if you have set it.
    MLFLOW_TRACKING_USERNAME:
    MLFLOW_TRACKING_PASSWORD:
    PREFECT_API_AUTH_STRING:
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
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits for Postgres}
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
      -s3 -s3.port=8333 -s3.port.iceberg=0
    stop_grace_period: 1m
    environment: *keys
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
      ${MLFLOW_AUTH_ADMIN_PASSWORD:+--app-name basic-auth}
    environment:
      <<: *s3-client
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://spanflow:${POSTGRES_PASSWORD}@postgres/mlflow
      MLFLOW_DEFAULT_ARTIFACT_ROOT: s3://spanflow/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_AUTH_ADMIN_PASSWORD:
      MLFLOW_FLASK_SERVER_SECRET_KEY:
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/home/spanflow"]  # its user accounts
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
      PREFECT_SERVER_API_AUTH_STRING:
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
      <<: *s3-client
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME:
      MLFLOW_TRACKING_PASSWORD:
      SPANFLOW_TOKEN:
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

volumes:
  mlflow:
  postgres:
  s3:
  tagger:
  worker:
