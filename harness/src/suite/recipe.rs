//! How a campaign's kernel is made, so that any process can make it again.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_with::{As, FromInto};

use super::CasePath;
use crate::case::{Case, CaseFile};
use crate::diagnostic::Rejection;
use crate::generate::{self, Avoid, Generator, Ingredients};
use crate::mutate::{Mutant, Mutator};
use crate::oracle::Oracle;

/// All that a kernel depends on, but for its number.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub seed: u64,
    pub source: KernelSource,
    /// How many launches, each with inputs of its own, share the kernel's build.
    pub launches: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum KernelSource {
    Generator(Generator, Avoid),
    /// The case to mutate.
    Parent(#[serde(with = "As::<FromInto<OsString>>")] PathBuf),
}

/// One kernel of a campaign.
pub struct FuzzKernel {
    /// There is at least one case, and all have the same code and options.
    pub cases: Vec<Case>,
    pub ingredients: Ingredients,
}

impl Recipe {
    pub fn make(&self, number: u64, oracle: &Oracle) -> Result<FuzzKernel, Rejection> {
        let seed = self.seed;
        match &self.source {
            KernelSource::Generator(generator, avoid) => {
                let mut generated = generator
                    .generate(seed, number, avoid)
                    .unwrap_or_else(|error| error.raise());
                let mut cases = vec![generated.case.clone()];
                for _ in 1..self.launches {
                    cases.push(generated.vary());
                }
                Ok(FuzzKernel {
                    cases,
                    ingredients: generated.ingredients,
                })
            }
            KernelSource::Parent(path) => {
                let parent = CaseFile::read(path).case?;
                let mutator = Mutator::new(oracle, &parent, generate::random_for(seed, number))?;
                let name = path.display();
                let origin =
                    format!("Kernel {number} of `zediff fuzz --seed {seed}`, a mutant of {name}");
                let Mutant { cases, ingredients } = mutator.mutate(&origin, self.launches)?;
                Ok(FuzzKernel { cases, ingredients })
            }
        }
    }

    /// Returns what stands for the path of a kernel's case.
    pub fn path(&self, number: u64) -> CasePath {
        let name = format!("fuzz-{}-{number}", self.seed);
        CasePath {
            path: name.clone().into(),
            is_named: false,
            report_name: name,
        }
    }

    /// Returns what the kernel was made to avoid.
    pub fn avoided(&self) -> Option<&Avoid> {
        match &self.source {
            KernelSource::Generator(_, avoid) => Some(avoid),
            KernelSource::Parent(_) => None,
        }
    }
}
