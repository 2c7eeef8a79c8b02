# Stores main's targets, so that a pull request is blamed only for a crash that main does not have.
name: build the fuzzing baseline

on:
  push:
    branches: [main]

permissions:
  actions: read
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      matrix:
        sanitizer: [address, undefined, memory]
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c
          sanitizer: ${{ matrix.sanitizer }}
          upload-build: true
          github-token: ${{ github.token }}
