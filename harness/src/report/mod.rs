//! The forms in which results reach people and programs.

mod diff;
pub mod folder;
mod issue;
pub mod junit;
mod machine;
pub mod overview;
mod picture;
mod recipe;
mod repro;
mod template;
pub mod terminal;
