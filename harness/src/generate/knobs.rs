//! The generator's versions, and the named chances that shape its kernels.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::text;

/// A version of the generator. Within one, a seed gives the same kernels in every release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Version {
    /// Small kernels, mostly of integer arithmetic
    #[value(name = "1")]
    One,
    /// The shapes of real programs too
    #[default]
    #[value(name = "2")]
    Two,
}

/// A chance that the generator takes. `docs/fuzzing.md` says what each one stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
pub enum Knob {
    // The chance that a kernel may draw from a family of productions.
    IntegerLibrary,
    Vectors,
    Floats,
    Branches,
    Memory,
    Collectives,
    MixedFloats,
    Aggregates,
    Pointers,
    Loops,
    Unstructured,
    Barriers,
    Calls,
    Spills,
    SubGroups,
    NonUniform,
    Blocks,
    Matrices,
    Images,

    // The chance that a kernel has a property.
    Doubles,
    Halves,
    Contraction,
    Large,
    Dimensions,
    GlobalOffset,
    RequiredGroupSize,
    RequiredSubGroupSize,
    BuildOptions,

    // The chance of one choice within a kernel.
    KeepType,
    ReuseOperand,
    ConstantOperand,
    NewInput,
    NoInline,
}

impl Knob {
    fn default_percent(self, version: Version) -> u32 {
        match (self, version) {
            (Self::IntegerLibrary, Version::One) => 90,
            (Self::IntegerLibrary, Version::Two) => 45,
            (Self::Vectors, _) => 35,
            (Self::Floats, _) => 25,
            (Self::Branches, _) => 60,
            (Self::Memory, Version::One) => 40,
            (Self::Memory, Version::Two) => 20,
            (Self::Collectives, Version::One) => 20,
            (Self::Collectives, Version::Two) => 10,
            (Self::MixedFloats, _) => 30,
            (Self::Aggregates, _) => 40,
            (Self::Pointers, _) => 25,
            (Self::Loops, _) => 35,
            (Self::Unstructured, _) => 25,
            (Self::Barriers, _) => 20,
            (Self::Calls, _) => 30,
            (Self::Spills, _) => 4,
            (Self::SubGroups, _) => 15,
            (Self::NonUniform, _) => 5,
            (Self::Blocks, _) => 6,
            (Self::Matrices, _) => 4,
            (Self::Images, _) => 4,
            (Self::Doubles, _) => 35,
            (Self::Halves, _) => 35,
            (Self::Contraction, _) => 30,
            (Self::Large, _) => 2,
            (Self::Dimensions, _) => 25,
            (Self::GlobalOffset, _) => 8,
            (Self::RequiredGroupSize, _) => 12,
            (Self::RequiredSubGroupSize, _) => 15,
            (Self::BuildOptions, _) => 25,
            (Self::KeepType, _) => 70,
            (Self::ReuseOperand, _) => 65,
            (Self::ConstantOperand, _) => 30,
            (Self::NewInput, _) => 10,
            (Self::NoInline, _) => 60,
        }
    }
}

impl fmt::Display for Knob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no knob is skipped");
        f.write_str(value.get_name())
    }
}

/// A knob with the value that the user gives it, as in `calls=80`.
#[derive(Clone, Copy, Debug)]
pub struct KnobSetting {
    knob: Knob,
    percent: u32,
}

impl FromStr for KnobSetting {
    type Err = String;

    fn from_str(setting: &str) -> Result<Self, String> {
        let (name, percent) = setting.split_once('=').unwrap_or((setting, ""));
        let Ok(knob) = Knob::from_str(name.trim(), true) else {
            let names = text::joined(Knob::value_variants(), ", ");
            return Err(format!("there is no such knob; the knobs are {names}"));
        };
        match percent.trim().trim_end_matches('%').parse() {
            Ok(percent @ 0..=100) => Ok(Self { knob, percent }),
            _ => Err(format!("give a chance from 0 to 100, such as {knob}=80")),
        }
    }
}

/// A version of the generator, with the knobs that the user has set.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Generator {
    pub(super) version: Version,
    settings: BTreeMap<Knob, u32>,
}

impl Generator {
    pub fn new(version: Version, settings: &[KnobSetting]) -> Self {
        Self {
            version,
            settings: settings.iter().map(|it| (it.knob, it.percent)).collect(),
        }
    }

    pub(super) fn percent(&self, knob: Knob) -> u32 {
        let given = self.settings.get(&knob).copied();
        given.unwrap_or_else(|| knob.default_percent(self.version))
    }

    /// Returns the options of `zediff fuzz` that choose this generator, each after a space.
    pub(super) fn as_arguments(&self) -> String {
        // The cases of the first version stay as they are, down to their descriptions.
        if self.version == Version::One {
            return String::new();
        }
        let mut arguments = " --generator 2".to_owned();
        for (knob, percent) in &self.settings {
            arguments += &format!(" --knob {knob}={percent}");
        }
        arguments
    }
}
