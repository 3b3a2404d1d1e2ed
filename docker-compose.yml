# docker compose up                     one machine, on the CPU
# docker compose up fewpair-gpu         one machine, with an NVIDIA GPU
# docker compose up api api-2 worker    replicas and workers on PostgreSQL and S3 (docs/deploy.md)
#
# Profiles only keep the other services out of the first command.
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
      condition: service_started

services:
  fewpair:
    <<: *fewpair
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

  # A service for each replica, since not every engine shares a range of ports among replicas.
  api:
    <<: *cluster
    command: [serve, --no-train]
    ports: ["127.0.0.1:8000:8000"]

  api-2:
    <<: *cluster
    command: [serve, --no-train]
    ports: ["127.0.0.1:8001:8000"]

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

  # The only way to SeaweedFS: its S3 socket, which checks the keys.
  s3:
    image: alpine/socat:1.8.0.0
    profiles: [cluster]
    restart: unless-stopped
    command: ["TCP-LISTEN:8333,fork,reuseaddr,backlog=128", "UNIX-CONNECT:/data/s3.sock"]
    volumes: ["s3:/data:ro"]
    depends_on:
      seaweedfs:
        condition: service_healthy

  # Its gRPC ports check no key, and S3's can't be turned off. So all its ports are on loopback.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -s3 -s3.localSocket=/data/s3.sock -s3.port.iceberg=0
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
