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
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Install actionlint, which apt does not have
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
          echo "$(go env GOPATH)/bin" >>"$GITHUB_PATH"
      - run: ci/test
      - name: Upload findings for ci/reproduce
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: findings/
          if-no-files-found: ignore
