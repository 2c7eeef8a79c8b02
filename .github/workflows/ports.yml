name: ports and engines

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  port:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        port: [aarch64, musl, clang19, small, i686, cortex-m]
    steps:
      - uses: actions/checkout@v4
      - run: ci/ports ${{ matrix.port }}

  engines:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: ci/engines
      - name: Upload findings
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: engine-findings
          path: findings/
          if-no-files-found: ignore
