//! What a run of the command gives back, and assertions on it.

use std::process::Command;

use regex_lite::Regex;
use serde_json::Value;

/// A command that has ended.
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The exit status of a run, and the results in its JSON summary.
#[derive(Debug, PartialEq)]
pub struct Results {
    pub status: i32,
    pub all: Vec<Value>,
}

impl Run {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts the exit status, and that each of `mentions` was printed on one of the two streams.
    #[track_caller]
    pub fn assert_exit(&self, status: i32, mentions: &[&str]) {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{printed}");
        for part in mentions {
            assert_contains(&printed, part);
        }
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in {text}");
}

/// Asserts the verdict of a result, and that its message contains each of `mentions`.
#[track_caller]
pub fn assert_result(result: &Value, verdict: &str, mentions: &[&str]) {
    assert_eq!(result["verdict"], verdict, "{result:#}");
    for part in mentions {
        let message = result["message"].as_str().unwrap();
        assert!(message.contains(part), "no `{part}` in {result:#}");
    }
}

/// Returns the folder of a result's report, relative to the folder of the run.
#[track_caller]
pub fn report_folder(result: &Value) -> &str {
    result["report"].as_str().unwrap()
}

/// Takes the Linux distribution out of a report's file, which is then the same on any machine.
pub fn without_distribution(text: &str) -> String {
    let distribution = Regex::new("Distribution\n\n.*").unwrap();
    distribution.replace(text, "Distribution").into_owned()
}
