name: matrix

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  list:
    runs-on: ubuntu-latest
    outputs:
      sessions: ${{ steps.list.outputs.sessions }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install .
      - id: list
        run: echo "sessions=$(nox --list --json --tags matrix | jq -c 'map(.session)')" >> "$GITHUB_OUTPUT"

  entry:
    needs: list
    runs-on: ubuntu-latest
    # Debian, whose HIP 6.4 and 7.2 are a fraction of the size of AMD's.
    container: python:3.12-trixie
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        session: ${{ fromJSON(needs.list.outputs.sessions) }}
    env:
      SESSION: ${{ matrix.session }}
    steps:
      - uses: actions/checkout@v7
      - run: apt-get update && apt-get install --yes gpgv
      - run: pip install .
      - if: matrix.session == 'cuda'
        run: |
          pip install --target /opt/nvcc 'cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]==13.0.*'
          echo CUDA_HOME=/opt/nvcc/nvidia/cu13 >> "$GITHUB_ENV"
      - run: nox --session "$SESSION"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: reports-${{ matrix.session }}
          path: build/kernelwright/nox-reports/${{ matrix.session }}.*
