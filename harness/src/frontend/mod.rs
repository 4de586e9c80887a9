//! From a case's kernel, in whichever language, to a SPIR-V module.
//!
//! - `program` loads and links a module, and `cache` shares it between cases.
//! - `llvm` runs clang, the assembler and the translator, which `tool` finds and starts.
//! - `failure` gives the verdict on a tool that failed, and `release` recognises input that is too
//!   new for it.
//! - `reduce` shrinks IR on which a translator crashes.

mod cache;
mod failure;
mod llvm;
mod program;
mod reduce;
mod release;
mod tool;

pub use cache::Programs;
pub use program::Program;
pub use reduce::{llvm_reduce, llvm_text, test_candidate};
