# docker compose up                     one machine, on the CPU
# docker compose --profile gpu up       one machine, with an NVIDIA GPU
# docker compose --profile cluster up   replicas and workers on PostgreSQL and S3 (docs/deploy.md)
name: fewpair

x-fewpair: &fewpair
  build:
    context: .
    target: cpu
    args:
      TORCH_INDEX: ${TORCH_INDEX:-}
  init: true
  restart: unless-stopped
  stop_grace_period: 20s

x-keys: &keys
  FEWPAIR_API_KEY: ${FEWPAIR_API_KEY:-}
  FEWPAIR_INFERENCE_KEY: ${FEWPAIR_INFERENCE_KEY:-}

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: fewpair
  AWS_SECRET_ACCESS_KEY: ${CLUSTER_SECRET:-}

x-cluster: &cluster
  <<: *fewpair
  profiles: [cluster]
  environment:
    <<: [*keys, *s3-keys]
    FEWPAIR_DATABASE_URL: postgresql://fewpair:${CLUSTER_SECRET:-}@postgres/fewpair
    FEWPAIR_STORAGE_URL: s3://fewpair/files
    AWS_ENDPOINT: http://s3:8333
  depends_on:
    s3:
      condition: service_healthy

services:
  fewpair:
    <<: *fewpair
    # The empty name: it runs when no profile is asked for, and only then.
    profiles: ["", cpu]
    environment: *keys
    ports: ["127.0.0.1:8000:8000"]
    volumes: [data:/data]

  fewpair-gpu:
    <<: *fewpair
    profiles: [gpu]
    build:
      context: .
      target: gpu
    environment:
      <<: *keys
      # With cuda, a GPU that can't be used is an error. With auto, it only trains there.
      FEWPAIR_DEVICE: ${FEWPAIR_DEVICE:-cuda}
    ports: ["127.0.0.1:8000:8000"]
    volumes: [data:/data]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  api:
    <<: *cluster
    command: [serve, --no-train]
    ports: ["127.0.0.1:8000-8001:8000"]
    deploy:
      replicas: 2

  worker:
    <<: *cluster
    command: [worker]
    healthcheck:
      disable: true
    deploy:
      replicas: 2

  # It refuses to start with no password, and the others wait for it.
  postgres:
    image: postgres:18
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: fewpair
      POSTGRES_PASSWORD: ${CLUSTER_SECRET:-}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fewpair]
      interval: 3s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    # Only the S3 port, which checks the keys, is open to the other containers.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *s3-keys
    volumes: [s3:/data]
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test:
        - CMD-SHELL
        - >-
          printf 's3.bucket.create -name fewpair\n' | weed shell -master=127.0.0.1:9333;
          printf 's3.bucket.list\n' | weed shell -master=127.0.0.1:9333 | grep -q fewpair
      interval: 10s
      timeout: 20s
      retries: 12

volumes:
  data:
  postgres:
  s3:
