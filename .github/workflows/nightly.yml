name: Nightly
on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - run: tools/bazel build //tools:archive && cp bazel-bin/tools/lockstep.tar.gz .
      - uses: actions/upload-artifact@v4
        with: { name: archive, path: lockstep.tar.gz }

  targets:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare
      - run: apt-get install -y -qq g++ && ci/targets --test_tag_filters=nightly

  downstream:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        form: [workspace, bzlmod, pip, conda]
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - uses: mamba-org/setup-micromamba@v2
      - run: ci/downstream ${{ matrix.form }}

  fuzz:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/download-artifact@v4
        with: { name: archive }
      - run: tar xf lockstep.tar.gz && echo "$PWD/lockstep/bin" >>"$GITHUB_PATH"
      - name: Fuzz, with a new seed each night
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: lockstep fuzz --seed "$GITHUB_RUN_NUMBER" --time 4h --shard "$SHARD" --out run || test $? = 1
      - if: always()
        uses: actions/upload-artifact@v4
        with: { name: "shard-${{ matrix.shard }}", path: run }

  report:
    needs: fuzz
    if: ${{ !cancelled() && needs.fuzz.result != 'skipped' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
      - run: tar xf archive/lockstep.tar.gz && echo "$PWD/lockstep/bin" >>"$GITHUB_PATH"
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq graphviz
      - run: lockstep merge shard-* --out night || test $? = 1
      - name: Report, and fail if there is a finding
        run: lockstep report night
      - if: always()
        uses: actions/upload-artifact@v4
        with: { name: night, path: night }

  clusterfuzzlite:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      actions: read
      contents: read
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c++
          sanitizer: address
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          mode: batch
          fuzz-seconds: 3600
          sanitizer: address
          github-token: ${{ secrets.GITHUB_TOKEN }}
