//! Presents the results of a run to people and to other programs.
//!
//! The rest of the harness calls these modules:
//!
//! - `terminal` formats results, diagnostics and the closing lines of a run as text.
//! - `folder` writes the report on one finding, which is a folder of files.
//! - `overview` sums a run up as one HTML page, or as Markdown.
//! - `junit` writes a run as JUnit XML.
//!
//! These make the files of a report:
//!
//! - `issue` makes `issue.md`, the text to file with the compiler's maintainers.
//! - `repro` makes `repro.c`, a host program that shows the bug. `recipe` lets that program compute
//!   its large inputs, and `repro_images` describes its images.
//! - `diff_svg` makes `diff.svg`, a map of the wrong work-items.
//! - `images_svg` makes `images.svg`, which shows each wrong image beside the expected one.
//!
//! These support the others:
//!
//! - `files` holds the files of a report in memory, and saves them.
//! - `title` makes the sentence that a report leads with, from an `expression` and the `culprit`.
//! - `describe` has the phrases that the terminal and the reports share.
//! - `machine` collects the facts about this machine that an issue tracker asks for.
//! - `scrubber` takes the names of the user and of the host out of a report.
//! - `template` renders the Jinja templates in `templates/`.

mod culprit;
mod describe;
mod diff_svg;
mod expression;
mod files;
pub mod folder;
mod images_svg;
mod issue;
pub mod junit;
mod machine;
pub mod overview;
mod recipe;
mod repro;
mod repro_images;
mod scrubber;
mod template;
pub mod terminal;
mod title;

pub use title::title_once_triaged;
