//! The kinds of undefined behaviour in spite of which a kernel can be launched and compared.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
pub enum Allowance {
    Race,
    Restrict,
}

impl Allowance {
    pub const NAMES: [(&str, Self); 2] = [("race", Self::Race), ("restrict", Self::Restrict)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}
