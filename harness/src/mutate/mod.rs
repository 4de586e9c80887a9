//! Mutating a given case, so that a campaign can start from real kernels.
//!
//! A mutation knows nothing of what the kernel assumes, so it often makes the case invalid or
//! undefined. The reference runs each mutant, and those that it does not pass are dropped.

mod code;
mod inputs;
mod launch;

use fastrand::Rng;

use crate::case::Case;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::generate::{BUILD_OPTIONS, Ingredients, pick};
use crate::oracle::{Assessment, Judged, Oracle, with_module};
use crate::verdict::{Status, Verdict};

/// How many mutants are tried before the case is given up on. The number is high, so that a
/// long campaign does not lose a good case to a streak of bad luck.
const MAX_TRIES: u64 = 100;
/// How many further sets of inputs are tried for one launch, before it is left out.
const MAX_TRIES_OF_INPUTS: u64 = 12;

/// A named change to a case or to its module. It returns `None` if it finds nothing to change.
struct Mutation<T> {
    name: &'static str,
    apply: fn(&mut T, &mut Rng) -> Option<()>,
}

impl<T> Mutation<T> {
    const fn new(name: &'static str, apply: fn(&mut T, &mut Rng) -> Option<()>) -> Self {
        Self { name, apply }
    }
}

/// The mutations that leave the build as it is.
const OF_DATA: [Mutation<Case>; 5] = [
    Mutation::new("boundary-inputs", inputs::insert_boundary_values),
    Mutation::new("shuffled-inputs", inputs::shuffle),
    Mutation::new("changed-argument", inputs::change_argument),
    Mutation::new("other-group-size", launch::regroup),
    Mutation::new("fewer-groups", launch::drop_groups),
];

const OF_OPTIONS: [Mutation<Case>; 1] = [Mutation::new("build-options", add_build_option)];

/// A mutant that the reference passes, and further cases that share its build.
pub struct Mutant {
    pub cases: Vec<Case>,
    pub ingredients: Ingredients,
}

/// Makes mutants of one case.
pub struct Mutator<'a> {
    oracle: &'a Oracle,
    random: Rng,
    parent: Case,
    /// The reference's verdict on the parent.
    assessment: Assessment,
    ingredients: Ingredients,
}

impl<'a> Mutator<'a> {
    /// Fails if the reference does not pass the parent itself.
    pub fn new(oracle: &'a Oracle, parent: &Case, random: Rng) -> Result<Self, Rejection> {
        let mut parent = parent.clone();
        parent.kernel.recording = None;
        for buffer in &mut parent.buffers {
            buffer.expect = None;
        }
        let Judged {
            mut case,
            assessment,
        } = oracle.judge_on_reference(&parent);
        if assessment.verdict.status() != Status::Clean {
            return Err(Rejection {
                verdict: assessment.verdict,
                diagnostics: assessment.diagnostics,
            });
        }
        case.recorded = None;
        case.links.clear();
        Ok(Self {
            oracle,
            random,
            parent: case,
            assessment,
            ingredients: Ingredients::default(),
        })
    }

    /// Makes a mutant with up to `launches` sets of inputs. `origin` starts its description.
    pub fn mutate(mut self, origin: &str, launches: u32) -> Result<Mutant, Rejection> {
        let Some(first) = self.first_defined(MAX_TRIES, Self::change_anything) else {
            let message = format!("the reference passed none of {MAX_TRIES} mutants of this case");
            return Err(Diagnostic::new(message).with_verdict(Verdict::Unsupported));
        };
        let program = self.oracle.program(&first)?;
        self.ingredients.instructions = program.module.instruction_count();

        self.parent = first.clone();
        let mut cases = vec![first];
        for _ in 1..launches {
            cases.extend(self.first_defined(MAX_TRIES_OF_INPUTS, Self::change_data));
        }
        for case in &mut cases {
            case.description = Some(origin.to_owned());
        }
        Ok(Mutant {
            cases,
            ingredients: self.ingredients,
        })
    }

    /// Tries `change` on copies of the parent until the reference passes the result.
    fn first_defined(
        &mut self,
        tries: u64,
        change: fn(&mut Self, &mut Case) -> Vec<&'static str>,
    ) -> Option<Case> {
        for _ in 0..tries {
            let mut mutant = self.parent.clone();
            let names = change(self, &mut mutant);
            if names.is_empty() {
                continue;
            }
            let assessment = self.oracle.check_variation(&mutant, &self.assessment);
            if assessment.verdict == Verdict::Pass
                && assessment
                    .evidence
                    .is_as_clean_as(&self.assessment.evidence)
            {
                self.ingredients
                    .names
                    .extend(names.into_iter().map(str::to_owned));
                return Some(mutant);
            }
            self.ingredients.dropped_mutants += 1;
        }
        None
    }

    fn change_data(&mut self, case: &mut Case) -> Vec<&'static str> {
        let count = self.random.u32(1..3);
        apply_some(&OF_DATA, count, case, &mut self.random)
    }

    fn change_anything(&mut self, case: &mut Case) -> Vec<&'static str> {
        let mut names = Vec::new();
        if self.random.u32(..100) < 75 {
            names.extend(self.change_code(case).unwrap_or_default());
        }
        if self.random.u32(..100) < 30 {
            names.extend(apply_some(&OF_OPTIONS, 1, case, &mut self.random));
        }
        if names.is_empty() || self.random.bool() {
            names.extend(self.change_data(case));
        }
        names
    }

    fn change_code(&mut self, case: &mut Case) -> Option<Vec<&'static str>> {
        let mut ir = self.oracle.launched_kernels(case)?;
        ir.stop_exporting_kernel_bodies();
        let count = pick(&mut self.random, &[1, 1, 2, 3, 5]);
        let names = apply_some(&code::MUTATIONS, count, &mut ir, &mut self.random);
        for capability in ir.type_capabilities().needed {
            ir.require(capability);
        }
        *case = with_module(case, &ir)?;
        Some(names)
    }
}

/// Draws `count` mutations, and returns the names of those that changed something.
fn apply_some<T>(
    mutations: &[Mutation<T>],
    count: u32,
    subject: &mut T,
    random: &mut Rng,
) -> Vec<&'static str> {
    let mut names = Vec::new();
    for _ in 0..count {
        let mutation = &mutations[random.u32(..mutations.len() as u32) as usize];
        if (mutation.apply)(subject, random).is_some() {
            names.push(mutation.name);
        }
    }
    names
}

/// Chooses one element, unless there are none.
fn choose<T: Copy>(random: &mut Rng, choices: &[T]) -> Option<T> {
    (!choices.is_empty()).then(|| pick(random, choices))
}

fn add_build_option(case: &mut Case, random: &mut Rng) -> Option<()> {
    let option = pick(random, &BUILD_OPTIONS);
    let options = &mut case.kernel.build_options;
    if options.contains(option) {
        return None;
    }
    *options = format!("{options} {option}").trim().to_owned();
    Some(())
}
