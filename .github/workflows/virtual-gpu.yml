# Runs a library's own tests on emulated Intel GPUs, and checks every launch. It needs no GPU.
# To use it, copy it into your repository, change the two steps that are marked, and set this variable there:
#   ZEDIFF_GIT   the address of zediff's repository, unless this is it
name: virtual-gpu

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: rust:1-bookworm
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        gpu: [tgllp, bmg]
    env:
      ZEDIFF_CACHE: /opt/zediff-cache
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Install zediff, Intel's compiler and a Level Zero loader
        env:
          SOURCE: ${{ vars.ZEDIFF_GIT }}
        run: |
          if [ -n "$SOURCE" ]; then set -- --git "$SOURCE" zediff; else set -- --path harness; fi
          cargo install --locked --root /opt/zediff "$@"
          /opt/zediff/bin/zediff unpack-igc /opt/igc
          micromamba create --yes --prefix /opt/level-zero --override-channels --channel conda-forge level-zero
      # Change this: install your library, and what it needs.
      - name: Install the library
        run: |
          apt-get update
          apt-get install -y --no-install-recommends python3-venv
          python3 -m venv /opt/python
          /opt/python/bin/pip install dpnp==0.20.0 pytest
      - name: Keep the machine code from run to run
        uses: actions/cache@v4
        with:
          path: ${{ env.ZEDIFF_CACHE }}
          key: zediff-${{ matrix.gpu }}-${{ github.run_id }}
          restore-keys: zediff-${{ matrix.gpu }}-
      # Change this: put your tests' command after `--`. Add `--known FILE` for the verdicts that you accept.
      - name: Run the tests
        env:
          GPU: ${{ matrix.gpu }}
        run: |
          export LD_LIBRARY_PATH=/opt/level-zero/lib:/opt/python/lib
          /opt/zediff/bin/zediff run --device "virtual:$GPU@/opt/igc" --markdown summary.md --out zediff-reports \
            -- /opt/python/bin/python -m pytest --pyargs dpnp.tests.test_bitwise -k int32
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: reports-${{ matrix.gpu }}
          path: zediff-reports
