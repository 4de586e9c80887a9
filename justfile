set positional-arguments

# List the recipes
default:
    @just --list

# Install the optional tools on Debian 12: front ends, Intel's compiler, Level Zero
setup:
    .ci/setup

# Unpack Debian unstable's IGC beside the system's, for `--device virtual:TARGET@DIR`, the tests and the benchmarks
newer-igc dir="target/tools/newer-igc":
    scripts/unpack-newer-igc "$1"

# Install Intel's CPU runtime and PoCL 7 from conda-forge, and say how to choose each; needs micromamba
cpu-runtimes:
    scripts/install-from-conda intel-opencl-rt=2026.2 pocl-cpu=7.1

# Do a nightly run on these devices: shards, a campaign, and the comparison with the last night, all in nightly/
nightly *devices="virtual":
    cargo build --release
    ZEDIFF=target/release/zediff scripts/nightly all "$@"

# Run SYCL, dpnp, PyOpenCL, CLBlast and piglit with and without `zediff run`; the steps are in scripts/run-stacks
stacks *steps:
    cargo build --release
    scripts/run-stacks "$@"

# Run cases that sweep the formats of images and the modes of samplers on a device
image-sweep device seed="1":
    scripts/image_sweep.py "target/image-sweep/$2" --seed "$2"
    cargo run --release -- "target/image-sweep/$2" --device "$1" --no-shrink --out target/image-sweep/reports

# Run cases; with no arguments, the recorded miscompilation
run *args:
    if [ $# -eq 0 ]; then set -- cases/early_exit.toml; fi; cargo run -- "$@"

# Run the tests; those that need an absent tool say that they skipped
test *args:
    cargo test --workspace "$@"

# Renew the snapshots, the example report and the JSON Schema of a case
bless:
    INSTA_UPDATE=always cargo test --workspace

# Check formatting, Rust lints, the shell and Python scripts and the workflows
lint:
    scripts/install-from-conda actionlint ruff mypy
    .ci/lint

# Check that no public Rust API has broken since the last release; needs micromamba
public-api:
    scripts/check-public-api

# Fuzz the `reader` or the `assembler`, starting from the modules in any further folders
fuzz-reader target *seeds:
    mkdir -p .fuzz/corpus/$1
    target=$1; shift; cargo fuzz run --fuzz-dir .fuzz --sanitizer none $target \
        .fuzz/corpus/$target cases/kernels "$@" -- -max_total_time=600 -timeout=5 -malloc_limit_mb=512

# Time zediff beside its peers; the sections are peers, scaling, intervals, images, emulator, targets, reduction, buried, suites, programs and campaigns
bench *sections:
    cargo bench -p zediff --bench peers -- "$@"
