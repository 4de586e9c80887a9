//! Tests of the `zediff` command, which run it as users do. `support` has the helpers.

mod bad_input;
mod case_format;
mod command_line;
mod compatibility;
mod data_files;
mod early_exit;
mod front_ends;
mod fuzz;
mod internal_errors;
mod killed_processes;
mod logging;
mod long_builds;
mod manual;
mod new_case;
mod nightly;
mod odd_integers;
mod overviews;
mod overwriting;
mod reduction;
mod reports;
mod resource_limits;
mod shipped_cases;
mod signals;
mod stacks;
mod support;
mod terminal;
