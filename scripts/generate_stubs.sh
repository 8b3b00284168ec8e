#!/usr/bin/env bash
# Generates the Python messages from proto/. With --check, fails if the committed ones differ.
# Stubs refuse a protobuf older than their generator, so this uses the lowest version that we declare.
set -euo pipefail
cd "$(dirname "$0")/.."
generator=.tools/protoc
if [ ! -e "$generator/ready" ]; then
  "${PYTHON:-python3}" -m venv "$generator"
  "$generator/bin/pip" install --quiet grpcio-tools==1.71.0
  touch "$generator/ready"
fi
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
"$generator/bin/python" -m grpc_tools.protoc -Iproto --python_out="$fresh" --pyi_out="$fresh" proto/autoeg/v1/*.proto
if [ "${1:-}" = --check ]; then
  diff -r -x __init__.py -x __pycache__ "$fresh/autoeg/v1" src/autoeg/v1 ||
    { echo "The stubs are stale: run scripts/generate_stubs.sh" >&2; exit 1; }
else
  cp "$fresh"/autoeg/v1/* src/autoeg/v1/
fi
