# This workflow has not been run yet. The same commands, without the emulators, run in .ci/run.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        node: ["20.19", "22", "24", "26"]
    env:
      SHELFLIFE_CHROMIUM: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci
      - run: npm run check
      - run: npm test
      - run: npm run check:package

  # The lock file holds what runs on Node 20. A new project on a current Node gets these.
  newest:
    runs-on: ubuntu-latest
    env:
      SHELFLIFE_CHROMIUM: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: "24"
      - run: npm install --legacy-peer-deps mongodb@8 better-sqlite3@13 mongoose@9 firebase-admin@14
      - run: npm test

  slow:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: "24"
          cache: npm
      # The sharded scenarios need mongos. With micromamba on PATH the tests install conda-forge's build, which has it.
      - uses: mamba-org/setup-micromamba@v2
      - run: npm ci
      - run: npm run test:slow

  emulators:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: "24"
          cache: npm
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "21"
      - run: npm ci
      # emulators:exec sets FIRESTORE_EMULATOR_HOST and FIREBASE_DATABASE_EMULATOR_HOST, which the suites then use.
      - run: >-
          npx --yes firebase-tools emulators:exec --project demo-shelflife --config test/support/emulators.json
          --only firestore,database "npx vitest run test/engine test/records test/cli -t 'firestore|rtdb'"
