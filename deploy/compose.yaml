# A cluster on one machine. The password goes into a URL, so make it of letters and digits.
#   export TRUEPAGE_SITE=https://www.example.com POSTGRES_PASSWORD=…
#   docker compose -f deploy/compose.yaml up --build
#   docker compose -f deploy/compose.yaml exec serve truepage token
name: truepage

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    TRUEPAGE_SITE: ${TRUEPAGE_SITE:?the site's origin}
    TRUEPAGE_STORE: postgresql://truepage:${POSTGRES_PASSWORD:?a password}@postgres/truepage
  depends_on:
    postgres: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 60s

services:
  serve:
    <<: *node
    command: [serve, --roles, "serve,watch"]
    ports: ["127.0.0.1:3000:3000", "127.0.0.1:3001:3001"]

  render:
    <<: *node
    command: [serve, --roles, render]
    deploy: {replicas: 2}
    # Docker's default filter forbids the user namespaces of Chromium's own sandbox.
    # docs/how-to/run-in-production.md describes a safer way than lifting it.
    security_opt: ["seccomp=unconfined", "no-new-privileges:true"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: truepage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?a password}
    volumes: ["store:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, truepage]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  store:
