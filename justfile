set positional-arguments

# List the recipes
default:
    @just --list

# Install the optional tools on Debian 12: front ends, Intel's compiler, Level Zero
setup:
    .ci/setup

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

# Time the main job and the reference with hyperfine
bench:
    cargo build --release
    hyperfine --shell=none --warmup 2 \
        'target/release/zediff cases/early_exit.toml --device replay --out target/bench' \
        'target/release/zediff check cases/early_exit.toml'
