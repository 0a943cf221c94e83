name: test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1" # nothing is pinned, so this meets the newest version of every library

permissions:
  contents: read

jobs:
  test:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    steps:
      - run: git config --global core.autocrlf false && git config --global core.symlinks true
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install OpenGL in software
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - if: runner.os == 'Linux'
        run: bash scripts/check_install.sh
      - run: bash scripts/test.sh

  oldest:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash scripts/test_oldest.sh
