name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    name: Linux, every check
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: .ci/run

  macos:
    name: macOS, without the client
    if: github.event_name != 'schedule'
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The tests that start the client expect what it does on Linux.
      - run: tests/run -m "not client"

  windows:
    name: Windows, files and commands
    if: github.event_name != 'schedule'
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The same packages and folders as in tests/run-windows.
      - run: python -m pip install -c requirements/dev.txt -r requirements/mcp.txt pytest hypothesis
      - run: >-
          python -m pytest
          tests/transaction tests/store tests/backups tests/commands tests/delivery

  newest-client:
    name: The plugin against the newest client's own compaction
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Fetch the newest client, beside the pinned packages
        run: |
          python -m pip install --no-deps --only-binary :all: --target "$RUNNER_TEMP/sdk" claude-agent-sdk
          client="$RUNNER_TEMP/sdk/claude_agent_sdk/_bundled/claude"
          "$client" --version
          echo "TESTS_CLIENT=$client" >>"$GITHUB_ENV"
      - run: tests/run tests/agents/test_client_state.py
