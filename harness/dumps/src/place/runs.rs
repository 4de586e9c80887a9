//! Runs the dumps of one build on a failing case.

use std::io;

use super::symptom::{Symptom, Verdict};
use crate::build::Build;
use crate::dumps::{Dumps, Generated, Snapshot};
use crate::llvm::{self, Module, Trace, names};
use crate::memory::Memory;
use crate::stop::{Result, Stop};
use crate::visa::{self, Accesses, Program};
use crate::workload::Workload;

/// Each dump runs once with each of these in every undefined byte. A result that depends on such a
/// byte is then wrong in at least one run.
pub const JUNK: [u8; 2] = [0x5a, 0xa5];

pub struct Runs<'a> {
    build: &'a Build,
    workload: &'a Workload,
    pub symptom: &'a Symptom<'a>,
    pub snapshots: &'a [Snapshot],
    pub modules: Vec<Module<'a>>,
    /// The index of the first snapshot that has IGC's library in it.
    pub import: Option<usize>,
    /// The index of the first such snapshot that runs. Earlier ones borrow its functions.
    library: Option<usize>,
}

/// The vISA of each launch's kernel, and the files for the last of them.
pub struct Emitted {
    pub programs: Vec<Program>,
    pub files: Generated,
}

impl<'a> Runs<'a> {
    pub fn new(
        snapshots: &'a [Snapshot],
        build: &'a Build,
        workload: &'a Workload,
        symptom: &'a Symptom,
    ) -> Self {
        let modules = Vec::from_iter(snapshots.iter().map(|it| Module::new(&it.text)));
        let has_library = |module: &Module| {
            let mut functions = module.function_names();
            functions.any(|name| names::built_in(name).is_some())
        };
        let mut runs = Self {
            build,
            workload,
            symptom,
            snapshots,
            import: modules.iter().position(has_library),
            modules,
            library: None,
        };
        if let Some(import) = runs.import {
            let mut later = import..snapshots.len();
            runs.library = later.find(|&index| {
                let (run, _) = runs.run_ir(index, false, JUNK[0]);
                !matches!(run, Err(Stop::Unmodelled(_)))
            });
            runs.library.get_or_insert(import);
        }
        runs
    }

    /// Returns the name of the kernel that is launched last.
    pub fn kernel(&self) -> &str {
        self.workload
            .launches
            .last()
            .map_or("", |launch| &launch.entry)
    }

    pub fn last(&self) -> usize {
        self.snapshots.len() - 1
    }

    pub fn run_ir(&self, index: usize, makes_poison: bool, junk: u8) -> (Result<Memory>, Trace) {
        let mut modules = vec![&self.modules[index]];
        if let Some(library) = self.library.filter(|&library| library > index) {
            modules.push(&self.modules[library]);
        }
        let rules = llvm::Rules { makes_poison, junk };
        llvm::run(
            &modules,
            self.build,
            self.workload,
            rules,
            self.symptom.work_item,
        )
    }

    pub fn run_visa(&self, emitted: &Emitted, rules: visa::Rules) -> (Result<Memory>, Accesses) {
        let module = &self.modules[self.last()];
        let work_item = self.symptom.work_item;
        visa::run(
            &emitted.programs,
            module,
            self.build,
            self.workload,
            rules,
            work_item,
        )
    }

    /// Runs IR as hardware would, with each kind of junk.
    pub fn ir_results(&self, index: usize) -> [Result<Memory>; 2] {
        JUNK.map(|junk| self.run_ir(index, false, junk).0)
    }

    pub fn visa_results(&self, emitted: &Emitted, wraps_modifiers: bool) -> [Result<Memory>; 2] {
        JUNK.map(|junk| {
            let rules = visa::Rules {
                wraps_modifiers,
                ..visa::Rules::with_junk(junk)
            };
            self.run_visa(emitted, rules).0
        })
    }

    pub fn judge(&self, [first, second]: &[Result<Memory>; 2]) -> Verdict {
        match self.symptom.judge(first) {
            Verdict::Right => self.symptom.judge(second),
            other => other,
        }
    }

    /// Returns each compilation of the kernels at the SIMD widths that the build has kept.
    pub fn emitted(&self, dumps: &Dumps) -> io::Result<Vec<Emitted>> {
        let mut by_launch = Vec::new();
        for launch in &self.workload.launches {
            let Ok(kernel) = self.build.ze_info.kernel(&launch.entry) else {
                return Ok(Vec::new());
            };
            by_launch.push(dumps.generated(&launch.entry, kernel.execution_env.simd_size)?);
        }

        let mut emitted = Vec::new();
        for files in by_launch.pop().unwrap_or_default() {
            let earlier = by_launch.iter().map(|compilations| compilations.first());
            let all: Option<Vec<&Generated>> = earlier.chain([Some(&files)]).collect();
            if let Some(all) = all {
                let parse = |it: &Generated| Program::parse(&it.visa, register_bytes(&it.assembly));
                let programs = all.into_iter().map(parse).collect();
                emitted.push(Emitted { programs, files });
            }
        }
        Ok(emitted)
    }
}

/// Reads the size of a register from the declaration of r0, which comes first.
fn register_bytes(assembly: &str) -> usize {
    let declaration = assembly
        .lines()
        .find(|line| line.starts_with("//.declare "));
    if declaration.is_some_and(|line| line.contains(" size=64 ")) {
        64
    } else {
        32
    }
}
