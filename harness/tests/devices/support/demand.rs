//! Cases that say in their first lines what they must give.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use zediff_virtual_gpu::GpuTarget;

use super::{Runtime, Zediff, assert_contains};

const DEVICES: [&str; 6] = ["check", "virtual", "compile", "intel-cpu", "pocl7", "pocl3"];

/// What a case must give. Its first line is `# must: VERDICT[|VERDICT] on DEVICE [DEVICE...]`. Each
/// line `# says: TEXT` adds a text that the message or a warning must hold.
pub struct Demand {
    pub case: PathBuf,
    verdicts: Vec<String>,
    mentions: Vec<String>,
}

impl Demand {
    /// The names that a demand has for the CPU runtimes.
    pub const RUNTIMES: [(&str, Runtime); 3] = [
        ("intel-cpu", Runtime::IntelCpu),
        ("pocl7", Runtime::NewPocl),
        ("pocl3", Runtime::DebianPocl),
    ];

    pub fn to_pass(case: PathBuf) -> Self {
        Self {
            case,
            verdicts: vec!["pass".to_owned()],
            mentions: Vec::new(),
        }
    }

    /// Reads the demands of those cases in a folder that name this device.
    pub fn read_all(folder: &Path, device: &str) -> Vec<Self> {
        let mut demands = Vec::new();
        for entry in fs::read_dir(folder).unwrap() {
            let case = entry.unwrap().path();
            if case.is_dir() {
                continue;
            }
            let text = fs::read_to_string(&case).unwrap();
            let first = text.lines().next().unwrap().strip_prefix("# must: ");
            let (verdicts, devices) = first.unwrap().split_once(" on ").unwrap();
            let is_known = |name| DEVICES.contains(&name) || GpuTarget::from_name(name).is_some();
            assert!(devices.split(' ').all(is_known));

            if devices.split(' ').any(|name| name == device) {
                let mentions = text
                    .lines()
                    .filter_map(|line| line.strip_prefix("# says: "));
                demands.push(Self {
                    case,
                    verdicts: verdicts.split('|').map(str::to_owned).collect(),
                    mentions: mentions.map(str::to_owned).collect(),
                });
            }
        }
        demands
    }

    /// Runs all the cases in one command, and checks each result.
    pub fn assert_all(demands: &[Self], zediff: Zediff) {
        assert!(!demands.is_empty());
        let cases = demands.iter().map(|demand| &demand.case);
        let results = zediff.args(cases).run().all;
        for demand in demands {
            let is_of_case = |result: &&Value| result["case"].as_str() == demand.case.to_str();
            demand.assert_met(results.iter().find(is_of_case).unwrap());
        }
    }

    fn assert_met(&self, result: &Value) {
        let verdicts = &self.verdicts;
        let is_allowed = verdicts
            .iter()
            .any(|verdict| result["verdict"] == **verdict);
        assert!(is_allowed, "expected {verdicts:?}: {result:#}");

        let said = format!("{} {}", result["message"], result["warnings"]);
        for mention in &self.mentions {
            assert_contains(&said, mention);
        }
    }
}
