#!/usr/bin/env bash
# Installs NVIDIA's nvcc from PyPI as FOLDER/bin/nvcc, for a machine that has no CUDA toolkit.
# Usage: tools/install_nvcc.sh FOLDER
set -euo pipefail
folder=${1:?name the folder to install nvcc in}

packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT
"${PYTHON:-python3}" -m pip install --quiet --target "$packages" \
  "cuda-toolkit[nvcc,nvvm,crt,cudart,cccl]==13.0.2"
mkdir -p "$folder"
cp -R "$packages/nvidia/cu13/." "$folder"
ln -sfn lib "$folder/lib64" # where nvcc looks for its runtime
"$folder/bin/nvcc" --version
