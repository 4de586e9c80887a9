//! The `zediff` command, as users run it.

mod bad_input;
mod case_format;
mod command_line;
mod data_files;
mod early_exit;
mod front_ends;
mod fuzz;
mod internal_errors;
mod long_builds;
mod manual;
mod mishaps;
mod nightly;
mod overviews;
mod overwriting;
mod processes;
mod reduction;
mod released;
mod reports;
mod shipped_cases;
mod shortages;
mod signals;
mod stacks;
mod support;
mod terminal;
