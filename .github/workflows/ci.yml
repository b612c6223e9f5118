name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: debian:12
      # ThreadSanitizer's tests turn off address randomisation, which the default profile forbids.
      options: --security-opt seccomp=unconfined
    steps:
      # Without git, the checkout would not be a repository.
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - run: scripts/test --all

  wheel:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container: debian:12
    steps:
      - run: apt-get update -qq && apt-get install -qq --no-install-recommends git ca-certificates bzip2 g++ cmake ninja-build
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: scripts/wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
