# The API, the nightly trainer and PostgreSQL. Secrets and settings go in .env: see docs/deploy.md.
name: callgrade

x-callgrade: &callgrade
  env_file: [{ path: .env, required: false }]
  environment:
    CALLGRADE_API_KEY: ${CALLGRADE_API_KEY:?choose a key and put it in .env}
    CALLGRADE_DATABASE_URL: postgresql://callgrade@database/callgrade
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password and put it in .env}
  volumes: [data:/data]
  depends_on: { database: { condition: service_healthy } }
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  api:
    <<: *callgrade
    build: { context: ., dockerfile: docker/Dockerfile, target: serve }
    ports: ["${LISTEN_ON:-127.0.0.1:8000}:8000"]
    stop_grace_period: 60s

  trainer:
    <<: *callgrade
    build: { context: ., dockerfile: docker/Dockerfile, target: train }
    cpu_shares: 128 # serving goes first
    shm_size: 1gb

  database:
    image: postgres:17.6-bookworm
    environment:
      POSTGRES_USER: callgrade
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password and put it in .env}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, callgrade]
      interval: 5s
    restart: unless-stopped

volumes:
  data:
  database:
