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
    # Debian, whose chromium is an ordinary package.
    container: python:3.11-bookworm
    timeout-minutes: 30
    env:
      FASTML_DATA: /tmp/fastml-data
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Fetch the public data
        env:
          DATA_URL: ${{ secrets.FASTML_DATA_URL }}
        shell: bash
        run: |
          : "${DATA_URL:?Set the secret FASTML_DATA_URL to a .tar.gz of the public data}"
          mkdir -p "$FASTML_DATA"
          curl --fail --silent --show-error --location "$DATA_URL" | tar -xz -C "$FASTML_DATA"
      - run: .ci/run

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx run cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: wheelhouse/*.whl
