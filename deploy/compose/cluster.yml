# The layout for several hosts, on one Docker engine. No two containers share a folder of data.
#
# for name in INSIGNIA_API_KEY POSTGRES_PASSWORD S3_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done > .env
# docker compose --file cluster.yml up --detach --wait --scale worker=2
name: insignia-cluster

x-server: &server
  restart: unless-stopped
  logging:
    driver: local # rotates

x-insignia: &insignia
  <<: *server
  build:
    context: ../..
    dockerfile: docker/Dockerfile
    args:
      EXTRAS: cluster${INSIGNIA_EXTRAS:+,$INSIGNIA_EXTRAS}
  env_file:
    - path: .env
      required: false
  environment: &environment
    INSIGNIA_DATA: /data # each container's own cache
    INSIGNIA_CACHE_BYTES: ${INSIGNIA_CACHE_BYTES:-16GiB}
    INSIGNIA_CATALOG_URL: postgresql://insignia:${POSTGRES_PASSWORD:?set it, in .env}@postgres/insignia
    INSIGNIA_FILES_URL: s3://insignia/store
    INSIGNIA_REDIS_URL: redis://redis:6379
    AWS_ENDPOINT_URL: http://s3:9000
    AWS_ALLOW_HTTP: "true"
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: insignia
    AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?set it, in .env}
  volumes:
    - kernels:/cache
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}
    redis: {condition: service_healthy}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 70s # longer than a request's deadline

x-worker: &worker
  <<: *insignia
  environment:
    <<: *environment
    INSIGNIA_ALIVE_FILE: /tmp/alive
  healthcheck:
    test: [CMD, sh, -c, 'find "$$INSIGNIA_ALIVE_FILE" -mmin -0.5 | grep -q .']
    interval: 10s
    start_period: 30m # to compile the kernels and fetch the segments

services:
  api:
    <<: *insignia
    command: [insignia, serve]
    environment:
      <<: *environment
      INSIGNIA_HOST: 0.0.0.0
      INSIGNIA_PORT: "8000"
      INSIGNIA_API_KEY: ${INSIGNIA_API_KEY:?set it to a long random key, in .env}
    ports:
      - ${INSIGNIA_PUBLISH:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1:8000"); c.request("GET", "/readyz"); exit(c.getresponse().status != 200)
      interval: 10s
      timeout: 10s
      start_period: 30m

  worker:
    <<: *worker
    command: [insignia, worker, --role, requests]

  jobs:
    <<: *worker
    command: [insignia, worker, --role, jobs]
    cpu_shares: 128 # niceness does not count between containers

  redis:
    extends: {file: ../../docker-compose.yml, service: redis}

  postgres:
    <<: *server
    image: postgres:17.6-bookworm
    environment:
      POSTGRES_USER: insignia
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - catalog:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, insignia]
      interval: 5s
      start_period: 1m

  s3:
    <<: *server
    image: chrislusf/seaweedfs:4.18
    # Its inner servers ask for no password, so only S3 listens beyond the container.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=9000
      - -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: insignia
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD}
    volumes:
      - objects:/data
    # It is healthy once it has the bucket, and syncs each write to it.
    healthcheck:
      test:
        - CMD-SHELL
        - >-
          shell() { echo "$$1" | weed shell -master=127.0.0.1:9333; };
          shell s3.bucket.list | grep -q insignia || {
          shell "fs.configure -locationPrefix=/buckets/ -fsync -apply" && shell "s3.bucket.create -name insignia"; false; }
      interval: 5s
      start_period: 1m

volumes:
  catalog:
  objects:
  kernels:
