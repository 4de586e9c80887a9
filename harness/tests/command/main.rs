//! The `zediff` command, as users run it.

mod bad_input;
mod case_format;
mod command_line;
mod early_exit;
mod front_ends;
mod fuzz;
mod manual;
mod mishaps;
mod nightly;
mod overviews;
mod reduction;
mod released;
mod reports;
mod shipped_cases;
mod stacks;
mod support;
