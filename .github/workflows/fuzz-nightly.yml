name: fuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  actions: read # for the stored corpus
  contents: read

concurrency: fuzz-nightly

jobs:
  batch:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      max-parallel: 1 # each run adds to the corpus that the one before it stored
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
          mode: batch
          fuzz-seconds: 3600
          sanitizer: ${{ matrix.sanitizer }}
          github-token: ${{ github.token }}

  prune:
    needs: batch
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c
          sanitizer: address
          github-token: ${{ github.token }}
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: c
          mode: prune
          fuzz-seconds: 600
          sanitizer: address
          github-token: ${{ github.token }}

  coverage:
    needs: prune
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c
          sanitizer: coverage
          github-token: ${{ github.token }}
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: c
          mode: coverage
          fuzz-seconds: 600
          sanitizer: coverage
          github-token: ${{ github.token }}
