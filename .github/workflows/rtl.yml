name: rtl

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      TREEGATE_CACHE: ${{ github.workspace }}/build/cache
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version

      - name: Keep the simulators and their builds
        uses: actions/cache@v6
        with:
          path: build/cache
          key: treegate-${{ runner.arch }}-${{ hashFiles('requirements.lock', 'sim/toolchain.py') }}

      - name: Install treegate
        run: make setup

      - name: Simulate and prove the checked-in core
        run: .venv/bin/treegate verify rtl --formal --junit build/report/junit.xml --failures build/report/failures

      - name: Keep the report, and any waveform and failing flows
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: verification
          path: build/report
