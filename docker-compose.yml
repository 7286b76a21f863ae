# A maest cluster. First: maest cluster init --host THIS_MACHINE. See docs/cluster.md.
name: maest

x-locked-down: &locked-down
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

x-agent: &agent
  <<: *locked-down
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args:
      # Jobs run only under the minor version that their project uses.
      PYTHON: ${MAEST_PYTHON:-3.11}
  depends_on:
    prosody:
      condition: service_healthy
  healthcheck:
    test: [CMD-SHELL, "find /tmp/alive -newermt '20 seconds ago' | grep -q ."]
    interval: 10s
    start_period: 30s

x-worker: &worker
  <<: *agent
  secrets: [worker]
  volumes: ["work:/state"]

services:
  prosody:
    <<: *locked-down
    build:
      context: deploy/prosody
    command: [prosody, -F, --config, /etc/maest/prosody.cfg.lua]
    ports: ["${MAEST_PORT:-5222}:5222"]
    volumes:
      - ${MAEST_DIR:-./.maest/cluster}/server:/etc/maest/server:ro
      - prosody:/var/lib/prosody
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/5222"]
      interval: 5s

  facilitator:
    <<: *agent
    command: maest agent facilitator --cluster /run/secrets/facilitator --state /state --health-file /tmp/alive
    secrets: [facilitator]
    volumes: ["contents:/state"]

  coordinator:
    <<: *agent
    command: maest agent coordinator --cluster /run/secrets/coordinator --state /state --health-file /tmp/alive
    secrets: [coordinator]
    volumes: ["journal:/state"]

  execution:
    <<: *worker
    command: maest agent execution --jobs 1 --cluster /run/secrets/worker --state /state --health-file /tmp/alive

  tester:
    <<: *worker
    command: maest agent tester --jobs 1 --cluster /run/secrets/worker --state /state --health-file /tmp/alive

  web:
    <<: *agent
    command: maest web --web 0.0.0.0:8080 --web-host ${MAEST_WEB_HOST:-localhost} --cluster /run/secrets/web
    ports: ["${MAEST_WEB:-127.0.0.1:8080}:8080"]
    secrets: [web]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8080"]
      interval: 10s
      start_period: 30s

secrets:
  web:
    file: ${MAEST_DIR:-./.maest/cluster}/services/web.toml
  facilitator:
    file: ${MAEST_DIR:-./.maest/cluster}/services/facilitator.toml
  coordinator:
    file: ${MAEST_DIR:-./.maest/cluster}/services/coordinator.toml
  worker:
    file: ${MAEST_DIR:-./.maest/cluster}/services/worker.toml

volumes:
  prosody:
  contents:
  journal:
  work:
