# Three NATS servers, a front and three workers, on one machine:
#   NATS_PASSWORD=p$(openssl rand -hex 16) docker compose -f deploy/workers.compose.yaml up --scale worker=3
# It needs API_BASE, MODEL_NAME and SERVER_API_KEYS too, and API_KEY if the backend has one.

x-nats: &nats
  image: nats:2
  command: [--config, /etc/nats/rhea.conf]
  configs:
    - { source: nats, target: /etc/nats/rhea.conf }
  restart: unless-stopped

x-rhea: &rhea
  image: rhea
  build: ..
  depends_on: [nats1, nats2, nats3]
  restart: unless-stopped
  stop_grace_period: 40s

x-both: &both
  NATS_URL: nats://rhea:${NATS_PASSWORD:?}@nats1,nats://nats2,nats://nats3
  MODEL_NAME: ${MODEL_NAME:?}

services:
  nats1: { <<: *nats, environment: { NODE: nats1 }, volumes: [nats1:/data] }
  nats2: { <<: *nats, environment: { NODE: nats2 }, volumes: [nats2:/data] }
  nats3: { <<: *nats, environment: { NODE: nats3 }, volumes: [nats3:/data] }

  front:
    <<: *rhea
    environment:
      <<: *both
      SERVER_API_KEYS: ${SERVER_API_KEYS:?}
    ports: [127.0.0.1:8686:8686]

  worker:
    <<: *rhea
    entrypoint: [rhea, worker, --api-runs-dir, /data/api_runs]
    healthcheck: { disable: true }
    environment:
      <<: *both
      API_BASE: ${API_BASE:?}
      API_KEY:

configs:
  nats:
    content: |
      server_name: $$NODE
      jetstream { store_dir: /data, sync_interval: always }
      authorization { user: rhea, password: "${NATS_PASSWORD}" }
      # Commands can reach this port too, so the routes need the password as well.
      cluster {
        name: rhea
        port: 6222
        authorization { user: route, password: "${NATS_PASSWORD}" }
        routes: [
          "nats://route:${NATS_PASSWORD}@nats1:6222"
          "nats://route:${NATS_PASSWORD}@nats2:6222"
          "nats://route:${NATS_PASSWORD}@nats3:6222"
        ]
      }

volumes: { nats1: {}, nats2: {}, nats3: {} }
