name: fuzz a pull request

on: pull_request

permissions:
  actions: read # for the corpus and the builds that the other fuzzing workflows store
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    concurrency:
      group: fuzz-${{ matrix.sanitizer }}-${{ github.ref }}
      cancel-in-progress: true
    strategy:
      fail-fast: false
      matrix:
        sanitizer: [address, undefined, memory]
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c
          sanitizer: ${{ matrix.sanitizer }}
          github-token: ${{ github.token }}
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: c
          mode: code-change
          fuzz-seconds: 300
          sanitizer: ${{ matrix.sanitizer }}
          github-token: ${{ github.token }}
