name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the user namespaces in which the tests hide the machine's CUDA
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install nvidia-cuda-runtime==13.0.96 --target runtime
      - uses: ./
        with:
          paths: runtime/nvidia/cu13/lib/libcudart.so.*
          runtime: elsewhere
          target-arch: H100
          target-driver: "580"
      - run: |
          docker build --tag with-cudart:latest --file - runtime <<'EOF'
          FROM ubuntu:24.04
          COPY nvidia/cu13/lib /opt/cuda/lib
          EOF
      - uses: ./
        with:
          image: with-cudart:latest
          platform: linux/amd64
          paths: /opt/cuda/lib/libcudart.so.13
          target-driver: "580"
  windows:
    runs-on: windows-latest
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install --editable . --group test
      - name: Run the tests that need no toolkit, with the runner's own MinGW
        run: python -m pytest -q tests/windows
