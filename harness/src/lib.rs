//! Differential testing of GPU compilers against a SPIR-V reference interpreter.

pub mod device;
