#!/usr/bin/env bash
# Writes two steps and queries them with grpcurl, which learns the messages by reflection.
#
#     examples/grpcurl.sh [ADDRESS]
set -euo pipefail
address=${1:-localhost:7400}

replay() {
    # grpcurl expands the variable itself, which keeps the token out of the process list.
    AUTOEG_TOKEN=${AUTOEG_TOKEN:-} grpcurl -plaintext -max-time 60 \
        -expand-headers -H 'authorization: Bearer ${AUTOEG_TOKEN}' \
        -d "$2" "$address" "autoeg.v1.ReplayService/$1"
}

replay OpenTable '{
  "table": {"name": "from-grpcurl"},
  "schema": {
    "observation": {"kind": "box", "dtype": "float32", "shape": [1]},
    "action": {"kind": "box", "dtype": "float32", "shape": [1]}
  }
}'

# JSON carries bytes as base64. These are the float32 values 0; 0.5 and -0.5; 1 and 2; 3 and 4.
replay Write '{
  "table": {"name": "from-grpcurl"}, "writer": "shell-'"$$-$RANDOM"'", "sequence": 1,
  "chunks": [{"length": 2, "terminated": true}],
  "columns": [
    {"name": "first_observation", "data": "AAAAAA=="},
    {"name": "action", "data": "AAAAPwAAAL8="},
    {"name": "reward", "data": "AACAPwAAAEA="},
    {"name": "next_observation", "data": "AABAQAAAgEA="}
  ]
}'

replay ListTables '{}'
replay GetStats '{"table": {"name": "from-grpcurl"}}'
replay ListEpisodes '{"table": {"name": "from-grpcurl"}, "limit": 10}'
replay Sample '{"table": {"name": "from-grpcurl"}, "options": {"batch_size": 4, "seed": 1}}'
