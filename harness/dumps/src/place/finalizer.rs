//! Finds the instruction that the finalizer translates wrongly, and the pass that does it.
//!
//! A machine instruction is guilty if it gives another value than its vISA instruction, and that
//! value alone, put into the run of the vISA, leads to the device's wrong result. The finalizer's
//! own dumps cannot be run, since their temporaries have no names. So a pass is named only if the
//! instruction has the right operands, and that pass alone has changed what it does with them.

use std::collections::BTreeSet;
use std::io;

use super::machine_code::{self, Excerpt};
use super::runs::{Emitted, JUNK, Runs};
use super::symptom::Verdict;
use super::{Placement, Stage};
use crate::dumps::{self, Dumps};
use crate::integer::truncate;
use crate::visa::{self, Access, Substitute};

/// The vISA is run again with at most this many values from the machine code.
const MAX_TRIES: usize = 200;

/// The arithmetic that one machine instruction did for the traced work-item.
pub struct MachineStep {
    /// The instruction's index in its kernel.
    pub index: usize,
    /// The instruction as a disassembler prints it.
    pub text: String,
    /// The bits and the width of each element that it read from a register.
    pub sources: Vec<(u64, u32)>,
    /// The bits and the width of each element that it wrote.
    pub results: Vec<(u64, u32)>,
}

/// A vISA instruction that has the right operands in the machine code, and the wrong result.
#[derive(Clone, Debug)]
pub struct Mistranslated {
    number: u32,
    /// The start of the names of its kernel's dumps.
    stem: String,
    kernel: String,
}

pub fn place(runs: &Runs, emitted: &Emitted) -> Placement {
    let mut placement = Placement::new(Stage::Finalizer, None);
    placement.before = Some(emitted.files.visa.concat());
    placement.after = Some(emitted.files.assembly.clone());

    let steps = (runs.symptom.run_machine_code)().unwrap_or_default();
    let (_, accesses) = runs.run_visa(emitted, visa::Rules::with_junk(JUNK[0]));
    let Some((number, step)) = first_wrong(runs, emitted, &steps, &accesses.writes) else {
        return placement;
    };
    let program = &emitted.programs[emitted.programs.len() - 1];
    if let Some(instruction) = program.numbered(number..number + 1).next() {
        placement.operation = Some(instruction.opcode.clone());
        placement.instruction = Some(instruction.text.clone());
    }
    placement.machine_code = Excerpt::of(&emitted.files.assembly, number..number + 1);
    placement.site = super::code_generation::site_of_number(runs, emitted, number);

    let own_reads = accesses
        .reads
        .iter()
        .filter(|read| read.instruction == number);
    if step
        .sources
        .iter()
        .all(|&source| own_reads.clone().any(|read| is_same(read, source)))
    {
        placement.mistranslated = Some(Mistranslated {
            number,
            stem: emitted.files.stem.clone(),
            kernel: runs.kernel().to_owned(),
        });
    }
    placement
}

/// The finalizer may compute a value in a wider or a narrower type.
fn is_same(access: &Access, (bits, width): (u64, u32)) -> bool {
    truncate(access.bits ^ u128::from(bits), access.width.min(width)) == 0
}

fn first_wrong<'s>(
    runs: &Runs,
    emitted: &Emitted,
    steps: &'s [MachineStep],
    writes: &[Access],
) -> Option<(u32, &'s MachineStep)> {
    let lines = machine_code::instructions(&emitted.files.assembly);
    let mut other_values = Vec::new();
    let mut has_right_value = BTreeSet::new();
    for step in steps {
        let line = lines
            .get(step.index)
            .filter(|line| line.is_written_as(&step.text));
        let Some(number) = line.and_then(|line| line.number) else {
            continue;
        };
        let expected = Vec::from_iter(writes.iter().filter(|write| write.instruction == number));
        for &result in &step.results {
            if expected.iter().any(|write| is_same(write, result)) {
                has_right_value.insert(number);
            } else if expected.iter().any(|write| write.width == result.1) {
                other_values.push((number, step, result));
            }
        }
    }

    let mut tried = BTreeSet::new();
    for (number, step, result) in other_values {
        if tried.len() >= MAX_TRIES || !tried.insert((number, result)) {
            continue;
        }
        let substitute = Substitute {
            instruction: number,
            bits: result.0.into(),
        };
        let results = JUNK.map(|junk| {
            let mut rules = visa::Rules::with_junk(junk);
            rules.substitute = Some(substitute);
            runs.run_visa(emitted, rules).0
        });
        // Where the machine code also computes the right value, this one may be an intermediate
        // result. As a substitute that often leads to junk, so only an exact match is evidence.
        let explains = if has_right_value.contains(&number) {
            runs.symptom.is_repeated_by(&results)
        } else {
            runs.symptom.is_explained_by(&results)
        };
        if results[0].is_ok() && runs.judge(&results) == Verdict::Wrong && explains {
            return Some((number, step));
        }
    }
    None
}

impl Mistranslated {
    /// Names the pass, from the dumps of a build of the same module with `-dumpPassesAll`.
    pub fn pass_in(&self, dumps: &Dumps) -> io::Result<Option<String>> {
        let mut snapshots = Vec::new();
        for (pass, path) in dumps.finalizer_passes(&self.stem, &self.kernel) {
            snapshots.push((pass, dumps::read(path)?));
        }
        // Many passes change types soundly, so those count only if nothing else has changed.
        for with_types in [false, true] {
            let forms = snapshots
                .iter()
                .map(|(pass, text)| (pass, forms(text, self.number, with_types)));
            let forms = Vec::from_iter(forms);
            let changes = forms.windows(2).filter(|pair| pair[0].1 != pair[1].1);
            match &Vec::from_iter(changes)[..] {
                [] => {}
                [only] => return Ok(Some((*only[1].0).to_owned())),
                _ => break,
            }
        }
        Ok(None)
    }
}

/// What one of the finalizer's instructions does, whatever its registers and its channels.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Form<'t> {
    opcode: &'t str,
    condition: Option<&'t str>,
    /// For each operand, its modifier and perhaps its type. Their order changes soundly.
    operands: BTreeSet<(&'t str, &'t str)>,
    /// The number of the last instruction before it that sets the rounding mode.
    float_mode: Option<&'t str>,
}

/// Reads lines such as `(W) sel (1)  (ge)P01.0  V41(0,0)<1>:f  -r3.3<0;1,0>:f  0x0:f // $3:&2:`.
fn forms(text: &str, number: u32, with_types: bool) -> BTreeSet<Form<'_>> {
    let mut forms = BTreeSet::new();
    let mut float_mode = None;
    for line in text.lines() {
        let Some((code, comment)) = line.split_once("// $") else {
            continue;
        };
        let own_number = comment.split(':').next();
        let mut words = code
            .split_whitespace()
            .skip_while(|word| word.starts_with('('));
        let opcode = words.next().unwrap_or_default();
        if code.contains(" cr0.0") {
            float_mode = own_number;
        }
        if own_number.and_then(|it| it.parse().ok()) != Some(number)
            || opcode.starts_with("intrinsic")
        {
            continue;
        }

        let mut form = Form {
            opcode: opcode.trim_start_matches("pseudo_"),
            condition: None,
            operands: BTreeSet::new(),
            float_mode: float_mode.filter(|_| code.contains('f')),
        };
        for word in words.skip(1) {
            let modifier = ["-(abs)", "(abs)", "-", "~"]
                .into_iter()
                .find(|it| word.starts_with(it));
            match word.rsplit_once(':') {
                Some((value, _)) if value.contains("0x") => {}
                Some((_, ty)) => {
                    form.operands
                        .insert((modifier.unwrap_or(""), if with_types { ty } else { "" }));
                }
                None => {
                    form.condition = form
                        .condition
                        .or(word.strip_prefix('(').and_then(|it| it.split(')').next()))
                }
            }
        }
        forms.insert(form);
    }
    forms
}
