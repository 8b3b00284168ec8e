# docker compose up                            trains Hopper; the dashboard is at http://localhost:7401
# AUTOEG_TASK=Walker2d-v5 docker compose up    another task
# docker compose up --scale actor=4            more actors
# docker compose up replay grafter tutor       only the servers, for your own learner
# docs/deployment.md has the rest.
name: autoeg

x-listen: &listen
  # Wide only inside the project's own network. A token, if you set one, is still demanded.
  AUTOEG_HOST: 0.0.0.0
  AUTOEG_INSECURE: "true"
  AUTOEG_TOKEN: ${AUTOEG_TOKEN:-}

x-run: &run
  AUTOEG_TASK: ${AUTOEG_TASK:-Hopper-v5}
  AUTOEG_RECIPE: ${AUTOEG_RECIPE:-default}
  AUTOEG_STEPS: ${AUTOEG_STEPS:-100000}
  AUTOEG_SEED: ${AUTOEG_SEED:-0}
  AUTOEG_TABLE_NAME: ${AUTOEG_TABLE_NAME:-}

x-worker: &worker
  <<: [*listen, *run]
  AUTOEG_REPLAY: replay:7400
  AUTOEG_TUTOR_URL: http://tutor:7402
  AUTOEG_HEALTH_PORT: 7403

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  # Actors and the learner exit with 0 when the run is finished.
  restart: on-failure:10
  stop_grace_period: 30s

x-server: &server
  <<: *confined
  build: {context: ., dockerfile: deploy/Dockerfile, target: server}
  init: true
  tmpfs: [/tmp]
  # Any other setting, as an AUTOEG_* variable.
  env_file: [{path: .env, required: false}]

x-train: &train
  <<: *server
  build: {context: ., dockerfile: deploy/Dockerfile, target: train}

# The images have no curl.
x-get: &get |
  import http.client, sys
  connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
  connection.request("GET", sys.argv[2])
  sys.exit(connection.getresponse().status != 200)

# Long enough to load a large journal. The first success ends the start period.
x-patient: &patient {interval: 5s, timeout: 5s, retries: 3, start_period: 10m}

services:
  redis:
    <<: *confined
    image: redis:8.2
    user: redis
    command: >-
      redis-server --port 6379 --bind 0.0.0.0 --protected-mode no --dir /data --save ""
      --appendonly yes --appendfsync always --maxmemory-policy noeviction --rdbcompression no
    volumes: [journal:/data]
    networks: [journal]
    healthcheck:
      <<: *patient
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  replay:
    <<: *server
    command: [replay]
    environment:
      <<: *listen
      AUTOEG_STORE: redis://redis:6379
      AUTOEG_TUTOR_URL: http://tutor:7402
      AUTOEG_PORT: 7400
      AUTOEG_HTTP_PORT: 7401
    ports:
      - 127.0.0.1:${AUTOEG_PORT:-7400}:7400
      - 127.0.0.1:${AUTOEG_HTTP_PORT:-7401}:7401
    networks: [default, journal]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *patient
      test: [CMD, python, -c, *get, "7401", /readyz]

  tutor:
    <<: *server
    command: [tutor]
    environment:
      <<: [*listen, *run]
      AUTOEG_STORE: redis://redis:6379
      AUTOEG_TUTOR_PORT: 7402
    ports:
      - 127.0.0.1:${AUTOEG_TUTOR_PORT:-7402}:7402
    networks: [default, journal]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *patient
      test: [CMD, python, -c, *get, "7402", /readyz]

  grafter:
    <<: *server
    command: [grafter]
    environment: *worker
    depends_on: &servers
      replay: {condition: service_healthy}
      tutor: {condition: service_healthy}
    healthcheck:
      <<: *patient
      test: [CMD, python, -c, *get, "7403", /readyz]

  learner:
    <<: *train
    command: [learner]
    environment: *worker
    volumes: [runs:/data]
    depends_on: *servers
    # The learner and the actors wait for each other by design, so their check is only that they live.
    healthcheck: &alive
      <<: *patient
      test: [CMD, python, -c, *get, "7403", /healthz]

  actor:
    <<: *train
    command: [actor]
    environment: *worker
    depends_on: *servers
    healthcheck: *alive

networks:
  journal: {internal: true}

volumes:
  journal:
  runs:
