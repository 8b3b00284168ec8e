#!/usr/bin/env bash
# Makes the environment DIR with each dependency at the lowest version that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${1:?usage: install_lowest.sh DIR}
"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/pip" install --quiet uv
grep -oE '"[a-z0-9-]+(\[[a-z]+\])?>=[0-9.]+' pyproject.toml | sed -E '/hatchling/d; s/"//; s/\[.*\]//; s/>=/==/' > "$venv/lowest.txt"
# TorchRL asks for a newer torch than the rest of AutoEG needs.
grep '^torch==' "$venv/lowest.txt" > "$venv/torch.txt"
"$venv/bin/uv" pip install --python "$venv/bin/python" --constraint "$venv/lowest.txt" --override "$venv/torch.txt" \
  --editable '.[train,dev]'
