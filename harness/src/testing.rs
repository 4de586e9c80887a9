//! Support for unit tests: a copying kernel, and a device that runs it with whatever bug a test
//! scripts.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_bytes::ByteBuf;
use zediff_reference::Argument;

use crate::case::{Case, CaseFile};
use crate::device::{
    Api, Attempt, Capabilities, Device, DeviceInfo, DeviceKind, DeviceOutcome, Execution, Job,
    Stage, Vendor,
};
use crate::oracle::{Oracle, Settings};
use crate::source::SourceFile;

pub fn oracle() -> Oracle {
    Oracle::new(Settings {
        timeout: Duration::from_secs(60),
        step_limit: None,
        threads: 1,
        trace: None,
    })
}

/// Makes a case in which each work-item copies one element from `src` to `dest`. The arguments are
/// the TOML of the launch and of those two buffers.
pub fn copy_case(launch: &str, dest: &str, src: &str) -> Case {
    let text = format!(
        "[kernel]\nfile = 'early_exit.spvasm'\n\
         args = ['dest', 'src', {{ i64 = 1 }}, {{ i64 = 'items' }}]\n\
         [launch]\n{launch}\n[buffers.dest]\ntype = 'i32'\n{dest}\n\
         [buffers.src]\ntype = 'i32'\n{src}"
    );
    case(text)
}

/// Parses a case whose paths start from the folder of shipped kernels.
pub fn case(text: String) -> Case {
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cases/kernels");
    CaseFile::parse(&SourceFile::new("case.toml", text), &kernels)
        .and_then(|file| file.case)
        .unwrap()
}

/// Runs a [`copy_case`] as a correct device would, except that each value passes through `store`
/// together with its work-item's global id.
pub fn copy(job: &Job, store: impl Fn(usize, i32) -> i32) -> Box<Execution> {
    let mut buffers: Vec<_> = job
        .buffers
        .iter()
        .map(|buffer| ByteBuf::from(buffer.bytes))
        .collect();
    let call = &job.calls[0];
    let [rounds, len] = [2, 3].map(|index| match &call.arguments[index] {
        Argument::Value { bytes, .. } => u64::from_le_bytes(bytes[..].try_into().unwrap()),
        other => panic!("{other:?} is no integer"),
    });
    let len = len.min(rounds * call.launch.items());
    let (elements, _) = job.buffers[1].bytes.as_chunks();
    for (index, &element) in elements.iter().enumerate().take(len as usize) {
        let stored = store(index, i32::from_le_bytes(element));
        buffers[0][4 * index..][..4].copy_from_slice(&stored.to_le_bytes());
    }
    Box::new(Execution {
        buffers,
        ..Execution::default()
    })
}

/// A device that answers each job with what `script` returns.
pub struct Scripted<F> {
    info: DeviceInfo,
    script: F,
    /// The stage of each job that it was given.
    pub stages: Vec<Stage>,
}

impl<F: FnMut(&Job) -> DeviceOutcome> Scripted<F> {
    pub fn new(script: F) -> Self {
        let capabilities = Capabilities {
            spirv_version: (1, 2),
            f16: true,
            f64: true,
            int64_atomics: true,
            float_atomics: true,
            global_offset: true,
            max_items_per_group: u32::MAX,
            max_group_size: [u32::MAX; 3],
            max_groups: [u32::MAX; 3],
            max_local_bytes: u32::MAX,
            max_buffer_bytes: u64::MAX,
            max_argument_bytes: u32::MAX,
            sub_group_sizes: vec![16],
            ..Capabilities::default()
        };

        Self {
            info: DeviceInfo {
                name: "scripted".to_owned(),
                vendor: Vendor::Other,
                api: Api::LevelZero,
                id: "scripted".to_owned(),
                description: "a test's script".to_owned(),
                versions: Vec::new(),
                kind: DeviceKind::Emulated,
                emulated: None,
                capabilities,
            },
            script,
            stages: Vec::new(),
        }
    }
}

impl<F: FnMut(&Job) -> DeviceOutcome + Send> Device for Scripted<F> {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn run(&mut self, job: &Job) -> Attempt {
        self.stages.push(job.stage);
        Attempt {
            outcome: (self.script)(job),
            unrepeated_failure: None,
        }
    }
}

/// Whether the test must be skipped for lack of clang. A skip is printed, and under CI it is a
/// failure.
pub fn lacks_front_end() -> bool {
    let lacks = ["clang-15", "llvm-spirv-15"]
        .iter()
        .any(|tool| Command::new(tool).arg("--version").output().is_err());
    if lacks {
        skip("clang-15 or llvm-spirv-15");
    }
    lacks
}

/// Says that a test is skipped for lack of a tool. Under CI, it fails the test instead.
pub fn skip(tool: &str) {
    assert!(
        std::env::var_os("CI").is_none(),
        "CI may not skip, and lacks {tool}"
    );
    // Unlike `eprintln!`, this gets past the test runner's capture.
    writeln!(std::io::stderr(), "skipped a test for lack of {tool}").unwrap();
}
