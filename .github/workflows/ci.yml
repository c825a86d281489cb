name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm # Ubuntu has its browsers only as snaps
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # pip cannot install from a shallow clone
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory '*' && bash .ci/run

  stack:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      INSIGNIA_API_KEY: a-key-for-this-run
    steps:
      - uses: actions/checkout@v4
      - name: Start the stack with the demo
        run: |
          echo INSIGNIA_DEMO=true > .env
          docker compose up --build --detach --wait --scale worker=2
      - run: bash .ci/recognize-demo http://127.0.0.1:8000
      - name: Start it again on the same volumes, without teaching the demo
        run: |
          docker compose down
          rm .env
          docker compose up --detach --wait
      - run: bash .ci/recognize-demo http://127.0.0.1:8000
      - run: docker compose exec -T jobs insignia check
      - if: always()
        run: docker compose logs --no-color
