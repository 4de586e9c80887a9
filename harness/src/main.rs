//! The `zediff` command.

fn main() {}
