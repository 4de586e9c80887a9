//! The `zediff` command.

fn main() -> std::process::ExitCode {
    zediff::run()
}
