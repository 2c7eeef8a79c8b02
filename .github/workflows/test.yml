name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The formatter's and the linters' verdicts depend on their versions.
    container:
      image: debian:12
      # Lets the scripts turn address randomisation off for a sanitizer that needs it.
      options: --security-opt seccomp=unconfined
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: ci/test
      - name: Upload findings for ci/reproduce
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: findings/
          if-no-files-found: ignore

  # apt has no actionlint.
  workflows:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
