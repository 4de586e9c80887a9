# To use this for cases of your own, copy it with scripts/nightly, and set these variables of your repository:
#   ZEDIFF_GIT   the address of zediff's repository, unless this is it
#   ZEDIFF_GPU   "true", if you have runners labelled self-hosted and level-zero
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

env:
  CASES: cases
  FUZZ_SECONDS: 1200
  ZEDIFF: bin/zediff

jobs:
  begin:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - name: Build zediff
        env:
          SOURCE: ${{ vars.ZEDIFF_GIT }}
        run: |
          if [ -n "$SOURCE" ]; then set -- --git "$SOURCE"; else set -- --path harness; fi
          cargo install --locked --root . "$@"
      - name: Fetch the last night's summary
        uses: actions/cache/restore@v4
        with:
          path: nightly/summary.json
          key: zediff-night-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: zediff-night-
      - run: scripts/nightly begin && tar cf start.tar bin nightly
      - uses: actions/upload-artifact@v4
        with:
          name: start
          path: start.tar

  virtual:
    needs: begin
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        step: [shard virtual 1/3, shard virtual 2/3, shard virtual 3/3, fuzz virtual]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: start
      - name: Install the compiler under test, and the front ends
        run: |
          apt-get update
          apt-get install -y --no-install-recommends intel-opencl-icd libigc1 libigdfcl1 libigc-tools \
            clang-15 llvm-15 llvm-spirv-15 llvm-22
      - run: tar xf start.tar && scripts/nightly ${{ matrix.step }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: part-virtual-${{ strategy.job-index }}
          path: nightly

  level-zero:
    needs: begin
    if: vars.ZEDIFF_GPU == 'true'
    runs-on: [self-hosted, level-zero]
    strategy:
      fail-fast: false
      matrix:
        step: [shard level-zero 1/2, shard level-zero 2/2, fuzz level-zero]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: start
      - run: tar xf start.tar && scripts/nightly ${{ matrix.step }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: part-level-zero-${{ strategy.job-index }}
          path: nightly

  # Other projects' programs and tests under `zediff run`. This job is only for zediff's own repository.
  stacks:
    needs: begin
    if: vars.ZEDIFF_GIT == ''
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - name: Install what the next steps need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: start
      - uses: mamba-org/setup-micromamba@v2
      - run: tar xf start.tar && ZEDIFF=$PWD/$ZEDIFF scripts/run-stacks

  merge:
    needs: [begin, virtual, level-zero]
    if: ${{ !cancelled() && needs.begin.result == 'success' }}
    runs-on: ubuntu-latest
    # A cache is found only where the tools that packed it are, so this is the image of `begin`.
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: start
      - uses: actions/download-artifact@v4
        with:
          pattern: part-*
          path: nightly
          merge-multiple: true
      - run: tar xf start.tar && scripts/nightly merge
      - name: Write the job summary
        if: always()
        run: cat nightly/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: night
          path: nightly
      - name: Keep the summary for the next night
        uses: actions/cache/save@v4
        if: always() && hashFiles('nightly/summary.json') != ''
        with:
          path: nightly/summary.json
          key: zediff-night-${{ github.run_id }}-${{ github.run_attempt }}
