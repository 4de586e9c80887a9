set positional-arguments

# List the recipes
default:
    @just --list

# Install the optional tools on Debian 12: front ends, Intel's compiler, Level Zero
setup:
    .ci/setup

# Unpack Debian unstable's IGC beside the system's, for `--device virtual@DIR`
newer-igc dir="target/newer-igc":
    scripts/unpack-newer-igc "$1"

# Run cases; with no arguments, the recorded miscompilation
run *args:
    if [ $# -eq 0 ]; then set -- cases/early_exit.toml --device replay; fi; cargo run -- "$@"

# Run the tests; those that need an absent tool say that they skipped
test *args:
    cargo test --workspace "$@"

# Renew the snapshots and the example report after a change in wording
bless:
    INSTA_UPDATE=always cargo test --workspace

# Check formatting, Rust lints and the shell scripts
lint:
    .ci/lint

# Fuzz the `reader` or the `assembler`, starting from the modules in any further folders
fuzz-reader target *seeds:
    mkdir -p reference-interp/fuzz/corpus/$1
    target=$1; shift; cargo fuzz run --fuzz-dir reference-interp/fuzz --sanitizer none $target \
        reference-interp/fuzz/corpus/$target cases/kernels "$@" -- -max_total_time=600 -timeout=5 -malloc_limit_mb=512

# Time zediff beside its peers; the sections are peers, scaling, intervals, emulator and reduction
bench *sections:
    cargo bench -p zediff --bench peers -- "$@"
