//! What a summary says of a program that `zediff run` ran, and of a result's place in it.

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramInfo {
    /// Its exit status, or 128 and its signal. This is `None` while it runs.
    pub status: Option<i32>,
    /// All its launches, whether or not they were selected.
    pub launches: u64,
    /// The launches with a result other than `unsupported`.
    pub checked: u64,
    /// The launches whose every result is `unsupported`.
    #[serde(skip_serializing_if = "is_zero")]
    pub not_modelled: u64,
    /// The launches that have no result, as when they were not selected.
    #[serde(skip_serializing_if = "is_zero")]
    pub skipped: u64,
    /// The launches that `--save` wrote.
    #[serde(skip_serializing_if = "is_zero")]
    pub saved: u64,
    /// It was given the virtual GPU, opened Level Zero, and then launched only through OpenCL.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fell_back: bool,
    /// What was wrong with its calls to the virtual GPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl ProgramInfo {
    pub fn has_failed(&self) -> bool {
        self.status.is_some_and(|status| status != 0)
    }

    /// Makes `skipped` the rest of the launches.
    pub fn count_skipped(&mut self) {
        let with_result = self.checked + self.not_modelled;
        self.skipped = self.launches.saturating_sub(with_result);
    }

    /// Describes the run, as in "ended with status 0; 8 launches, 7 checked, 1 skipped, 0 not
    /// modelled".
    pub fn describe(&self) -> String {
        let state = match self.status {
            Some(status) => format!("ended with status {status}"),
            None => "has not ended".to_owned(),
        };
        let launches = text::counted(self.launches, "launch");
        let mut description = format!(
            "{state}; {launches}, {} checked, {} skipped, {} not modelled",
            self.checked, self.skipped, self.not_modelled
        );
        if self.saved > 0 {
            description += &format!(", {} saved", self.saved);
        }
        description
    }
}

/// A result's place in the run of a program. An ordinary case has none of these.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InProgram {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<LaunchEntry>,
    /// The number of a failed build.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<u64>,
    /// The first launch of the kernel that got this verdict on this device, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchEntry {
    pub number: u64,
    /// The kernel's name, demangled.
    pub kernel: String,
    pub api: LaunchApi,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum LaunchApi {
    #[serde(rename = "opencl")]
    OpenCl,
    #[serde(rename = "level-zero")]
    LevelZero,
}

impl InProgram {
    /// Returns the name by which a baseline knows the result. All builds share the empty one.
    pub fn kernel(&self) -> Option<&str> {
        match (&self.launch, self.build) {
            (Some(launch), _) => Some(&launch.kernel),
            (None, Some(_)) => Some(""),
            (None, None) => None,
        }
    }
}
