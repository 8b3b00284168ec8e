name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # scripts/fetch_tools.sh takes the tests' programs from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - name: Install torch without CUDA
        run: |
          python -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
      - run: make --keep-going test lint check-deploy

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Train with four actors, then take it all down and train on
        run: |
          for steps in 10000 15000; do
            AUTOEG_STEPS=$steps docker compose up --build --detach --scale actor=4
            if [ "$steps" = 15000 ]; then
              curl --fail localhost:7401/v1/tables/Hopper-v5 | jq --exit-status --arg id "$id" '.table_id == $id'
            fi
            docker compose ps --all --quiet learner actor | xargs docker wait | sort --unique | diff - <(echo 0)
            curl --fail --output /dev/null localhost:7401/
            curl --fail --output table.json localhost:7401/v1/tables/Hopper-v5
            jq --exit-status ".steps_written >= $steps and .grafts_made > 0 and .durable" table.json
            id=$(jq --raw-output .table_id table.json)
            docker compose down
          done
      - if: failure()
        run: docker compose logs

  kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: helm/kind-action@v1
        with:
          cluster_name: kind
      - name: Build and load the images
        run: |
          tag=$(yq .appVersion deploy/chart/Chart.yaml)
          for target in server train; do
            docker build --file deploy/Dockerfile --target "$target" --tag "autoeg-$target:$tag" .
            kind load docker-image "autoeg-$target:$tag"
          done
      - name: Train on two shards under the restricted level
        run: |
          kubectl label namespace default pod-security.kubernetes.io/enforce=restricted
          helm install autoeg deploy/chart --wait --timeout 10m --set steps=10000,replay.shards=2 \
            --set replay.resources.requests.cpu=100m,learner.resources.requests.cpu=200m
          until kubectl exec autoeg-learner-0 -- cat runs/Hopper-v5/progress.json | jq --exit-status .finished; do
            sleep 5
          done
          kubectl exec autoeg-learner-0 -- autoeg status | grep Hopper-v5
      - if: failure()
        run: |
          kubectl describe pods
          kubectl logs --selector app.kubernetes.io/name=autoeg --prefix --tail 100
