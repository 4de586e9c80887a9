//! From a case's kernel, in whichever language, to a SPIR-V module.
//!
//! - `program` loads and links a module, and `cache` shares it between cases.
//! - `llvm` chooses the tools, which `tool` finds and starts. `clang` compiles OpenCL C, `legalise`
//!   rewrites the IR that translators get wrong, and `translator` turns it into SPIR-V.
//! - `preprocessor` tells which macros a source depends on.
//! - `failure` gives the verdict on a tool that failed, and `release` recognises input that is too
//!   new for it.
//! - `reduce` shrinks IR on which a translator crashes.

mod cache;
mod clang;
mod failure;
mod legalise;
mod llvm;
pub mod preprocessor;
mod program;
mod reduce;
mod release;
mod tool;
mod translator;

pub use cache::Programs;
pub use llvm::first_translator;
pub use program::Program;
pub use reduce::{llvm_reduce, llvm_text, test_candidate};
