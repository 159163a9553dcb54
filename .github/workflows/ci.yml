name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      XGNN_TEST_WITHOUT_DATA: "1" # the real graphs are not in the repository
      PIP_NO_CACHE_DIR: "1" # torch's CUDA packages would fill the disk twice
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # tests/release reads the last release from the history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install nvcc
        run: |
          tools/install_nvcc.sh "$RUNNER_TEMP/nvcc"
          echo "$RUNNER_TEMP/nvcc/bin" >> "$GITHUB_PATH"
      - run: .ci/run

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: make workflow-check
      - run: make wheels
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v6
        with:
          name: packages
          path: |
            dist/*.tar.gz
            dist/wheels/*.whl
          if-no-files-found: error
