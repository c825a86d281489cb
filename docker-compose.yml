# echo "INSIGNIA_API_KEY=$(openssl rand -hex 24)" > .env
# docker compose up --detach --wait --scale worker=2
name: insignia

x-insignia: &insignia
  build:
    context: .
    dockerfile: docker/Dockerfile
    args:
      EXTRAS: ${INSIGNIA_EXTRAS:-}
  # Any other INSIGNIA_ setting goes in .env, and reaches the API and the workers alike.
  env_file:
    - path: .env
      required: false
  environment: &environment
    INSIGNIA_DATA: /data
    INSIGNIA_REDIS_URL: redis://redis:6379
  volumes:
    - data:/data
    - cache:/cache
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 70s # longer than a request's deadline
  logging:
    driver: local # rotates

x-worker: &worker
  <<: *insignia
  environment:
    <<: *environment
    INSIGNIA_ALIVE_FILE: /tmp/alive
  healthcheck:
    test: [CMD, sh, -c, 'find "$$INSIGNIA_ALIVE_FILE" -mmin -0.5 | grep -q .']
    interval: 10s
    start_period: 5m # the first start compiles the kernels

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
      start_period: 5m
    # Only for the order of stopping: the API drains while the workers and Redis are still there.
    depends_on: [worker]

  worker:
    <<: *worker
    command: [insignia, worker, --role, requests]
    depends_on: [redis]

  jobs:
    <<: *worker
    command: [insignia, worker, --role, jobs]
    cpu_shares: 128 # niceness does not count between containers

  redis:
    image: redis:7.4.6-alpine
    # It holds nothing that cannot be lost.
    command: [redis-server, --port, "6379", --save, "", --appendonly, "no", --maxmemory, 2gb]
    healthcheck:
      test: [CMD, redis-cli, -p, "6379", ping]
      interval: 10s
    restart: unless-stopped
    logging:
      driver: local

volumes:
  data:
  cache:
