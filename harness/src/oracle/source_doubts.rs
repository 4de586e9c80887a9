//! What must hold before a driver that compiled the source itself is accused.
//!
//! The reference has only run what clang made of the source. So clang's work is repeated in other
//! ways, each of which can show that the source leaves the driver more room than that module does.

use zediff_reference::{Address, Allowed, Outcome};

use super::assessment::{Assessment, DecidedBy};
use super::prepared::PreparedCase;
use super::{Oracle, addresses, compare};
use crate::case::{Case, FrontEnd, Strictness, Translator};
use crate::device::{Execution, Stage};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::frontend::preprocessor::{self, Names};
use crate::text;
use crate::verdict::Verdict;

const QUOTING: &str = "each driver reads quotes and backslashes in options in its own way";

/// A failure of a driver on a source.
pub struct SourceFailure<'a> {
    pub oracle: &'a Oracle,
    pub prepared: &'a PreparedCase<'a>,
    pub outcome: Option<&'a Outcome>,
    pub sub_group_size: Option<u32>,
    pub find_allowed: &'a dyn Fn() -> Result<Allowed, Rejection>,
}

impl SourceFailure<'_> {
    /// Returns a reason not to count this failure against the driver, if there is one.
    pub fn find_doubt(&self, failure: &Assessment) -> Option<String> {
        match (failure.verdict, failure.decided_by) {
            (Verdict::BuildFailed, _) => self.doubt_about_refusal(),
            (Verdict::Hung, DecidedBy::Device(Stage::Build)) => {
                let has_others = self.prepared.bound.has_other_entry_points();
                has_others.then(|| "the source's other kernels may have taken the time".to_owned())
            }
            (_, DecidedBy::Device(Stage::Run)) => self.doubt_about_launch(),
            _ => None,
        }
    }

    fn case(&self) -> &Case {
        self.prepared.bound.case
    }

    /// A driver may refuse whatever is not plain OpenCL C.
    fn doubt_about_refusal(&self) -> Option<String> {
        let kernel = &self.case().kernel;
        let options = kernel.options_for_source(false);
        if options.contains(['"', '\'', '\\']) {
            return Some(QUOTING.to_owned());
        }
        if options.contains("-Werror") {
            return Some("with -Werror it may refuse a source for any warning".to_owned());
        }

        let timeout = self.oracle.settings.timeout;
        let source = self.prepared.bound.program.source.as_ref()?;
        let built_ins = Names::in_source(&kernel.code_to_compile(), source, timeout).built_ins;
        if !built_ins.is_empty() {
            return Some(format!(
                "OpenCL C does not have {}",
                text::quoted(built_ins)
            ));
        }

        let portable = self
            .case()
            .with_code(|code| code.strictness = Strictness::Portable);
        let rejection = self.oracle.program(&portable).err()?;
        let reason = first_reason(&rejection.diagnostics);
        Some(format!(
            "the source is not certain to be valid OpenCL C: {reason}"
        ))
    }

    fn doubt_about_launch(&self) -> Option<String> {
        if self.prepared.bound.build_options.contains('\\') {
            return Some(QUOTING.to_owned());
        }

        let bound = &self.prepared.bound;
        let translator = bound.program.translation.as_ref().map(|it| it.translator);
        if bound.kernel().needs().images && translator == Some(Translator::Llc) {
            return Some(
                "llc drops the signs of a source's image functions, so the reference could not \
                 check them; install llvm-spirv"
                    .to_owned(),
            );
        }

        let code = self.case().kernel.code_to_compile();
        let source = preprocessor::preprocess(&code, self.oracle.settings.timeout);
        let source = source.unwrap_or_default();
        if let Some(value) = preprocessor::find_implementation_defined(&source) {
            return Some(format!("each compiler has its own value for `{value}`"));
        }

        let checked = self
            .case()
            .with_code(|code| code.strictness = Strictness::Checked);
        let outcome = match self.run(&checked) {
            Ok(outcome) => outcome,
            Err(reason) => {
                return Some(format!(
                    "the source may have undefined behaviour, such as an index outside an inner \
                     array: {reason}"
                ));
            }
        };
        // The reference cannot tell a union from a cast, and unions are mostly private variables.
        let puns_by_cast = outcome.puns_private_memory() && !source.contains("union");
        if outcome.puns_shared_memory() || puns_by_cast {
            return Some(
                "the source accesses memory as two types, against C's rules of aliasing".to_owned(),
            );
        }

        let optimised = self
            .case()
            .with_code(|code| code.front_end = FrontEnd::Clang);
        match self.run(&optimised) {
            Ok(outcome) if self.has_same_result(&outcome) => None,
            Ok(_) => Some(
                "the reference gives another result once clang has optimised the source".to_owned(),
            ),
            Err(reason) => Some(format!(
                "the reference has no result once clang has optimised the source: {reason}"
            )),
        }
    }

    fn run(&self, case: &Case) -> Result<Outcome, String> {
        let assessment = self.oracle.check_with(case, self.sub_group_size);
        let reason = first_reason(&assessment.diagnostics);
        assessment.evidence.reference.ok_or(reason)
    }

    /// Whether the unoptimised source allows the result of another run of the reference.
    fn has_same_result(&self, other: &Outcome) -> bool {
        let Some(outcome) = self.outcome else {
            return false;
        };
        let mut execution = Execution::default();
        for buffer in 0..self.prepared.inputs.len() {
            let bytes = self.prepared.output(other, buffer);
            execution.buffers.push(bytes.to_vec().into());
            let start = other.address_bits(Address { buffer, offset: 0 });
            execution.addresses.extend(start);
        }
        addresses::translate(self.prepared, outcome, &mut execution);

        let comparison =
            compare::with_device(self.prepared, outcome, &execution, self.find_allowed);
        let prints_alike = outcome.printout().leeway().is_some()
            || outcome.printout().by_work_item() == other.printout().by_work_item();
        prints_alike && comparison.is_ok_and(|comparison| comparison.wrong.is_empty())
    }
}

fn first_reason(diagnostics: &[Diagnostic]) -> String {
    diagnostics
        .first()
        .map(ToString::to_string)
        .unwrap_or_default()
}
