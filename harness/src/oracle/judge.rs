//! The first verdict on a case as the user gave it.
//!
//! A source has no module until its device and its tools are chosen. So OpenCL C is first given the
//! device's macros. If the module is then invalid or undefined, the front end may be at fault, and
//! the source is translated in other ways before the user is blamed.
//!
//! Every such choice is written into the case that is returned, so later steps and reports have the
//! very module that was judged.

use super::assessment::{Assessment, DecidedBy};
use super::captured::{Goal, recorded_device};
use super::device_macros::WithMacros;
use super::evaluation::Step;
use super::verdicts::{assess_without_outputs, doubted};
use super::{Oracle, device_macros};
use crate::case::{Case, FrontEnd, Language, Strictness, Translator};
use crate::device::{Device, DeviceInfo, DeviceOutcome};
use crate::diagnostic::Diagnostic;
use crate::frontend;
use crate::verdict::Verdict;

/// An assessment, and the case that it is about.
pub struct Judged {
    pub case: Case,
    pub assessment: Assessment,
}

impl Judged {
    /// Gives a verdict that was reached before the case had to be changed.
    pub(super) fn early(case: &Case, assessment: Assessment) -> Self {
        Self {
            case: case.clone(),
            assessment,
        }
    }
}

impl Oracle {
    /// Judges a case by the reference alone.
    pub fn judge_on_reference(&self, case: &Case) -> Judged {
        let Some(recorded) = &case.recorded else {
            return self.judge_with(case.clone(), &mut |case| self.check(case));
        };
        let case = match recorded_device(recorded) {
            Ok(device) => self.with_derived_macros(case, &device),
            Err(rejection) => return Judged::early(case, rejection.into()),
        };
        let check = &mut |case: &Case| self.check_with(case, recorded.sub_group_size);
        self.judge_readings(case, Goal::Defined, check)
    }

    /// Judges a case and a device. A finding counts only if its evidence has nothing `unpromised`.
    pub fn judge(&self, case: &Case, device: &mut dyn Device) -> Judged {
        let WithMacros { case, doubt } = match self.with_macros_of(case, device) {
            Ok(adapted) => adapted,
            Err(assessment) => return Judged::early(case, *assessment),
        };

        let evaluate = &mut |case: &Case| self.evaluate(case, device);
        let mut judged = self.judge_readings(case, Goal::Defined, evaluate);
        if let Some(doubt) = doubt
            && judged.assessment.failure().is_some()
        {
            judged.assessment = doubted(judged.assessment, &doubt);
        }
        judged
    }

    pub(super) fn with_macros_of(&self, case: &Case, device: &mut dyn Device) -> Step<WithMacros> {
        // It was the program that chose the driver's front end, so the user cannot be told to
        // choose another.
        if case.is_compiled_by_driver()
            && case.recorded.is_some()
            && !device.info().compiles_source()
        {
            let case = case.with_code(|code| code.front_end = FrontEnd::Clang);
            return self.with_macros_of(&case, device);
        }
        if case.is_compiled_by_driver() {
            if !device.info().compiles_source() {
                let message = "the device takes no OpenCL C, which `front_end = \"driver\"` needs; \
                               use an OpenCL device, `virtual` or `compile`";
                return Err(
                    assess_without_outputs(DeviceOutcome::Unsupported(message.into())).into(),
                );
            }
            return self
                .probes
                .adopt_macros(case, device, self.settings.timeout);
        }
        Ok(WithMacros {
            case: self.with_derived_macros(case, device.info()),
            doubt: None,
        })
    }

    /// Gives OpenCL C the macros that follow from what the device reports, unless the case has its own.
    pub(super) fn with_derived_macros(&self, case: &Case, device: &DeviceInfo) -> Case {
        if !case.kernel.has_opencl_c() || case.kernel.code.macros.is_some() {
            return case.clone();
        }

        let macros = device_macros::derive(device, case.kernel.code_to_compile().standard());
        let adapted = case.with_code(|code| code.macros = Some(macros));
        // An older recording was made with every feature on offer.
        let fits_recording = |case| self.bind(case).is_ok_and(|bound| bound.recording().is_ok());
        if device.replays() && !fits_recording(&adapted) && fits_recording(case) {
            return case.clone();
        }
        adapted
    }

    pub(super) fn judge_with(
        &self,
        case: Case,
        assess: &mut dyn FnMut(&Case) -> Assessment,
    ) -> Judged {
        let language = case.kernel.code.language;
        let translation = match self.program(&case) {
            Ok(program) => program.translation.clone(),
            Err(rejection) => {
                let assessment = rejection.into();
                return self.after_refusal(Judged { case, assessment });
            }
        };
        if translation.is_some()
            && !case.is_compiled_by_driver()
            && let Some(assessment) = self.check_image_signs(&case)
        {
            return Judged { case, assessment };
        }

        let assessment = assess(&case);
        let mut judged = Judged { case, assessment };
        let Some(translation) = translation.filter(|_| may_be_mistranslated(&judged.assessment))
        else {
            return judged;
        };

        if language == Language::OpenClC && !judged.case.is_compiled_by_driver() {
            judged = self.without_optimiser(judged, assess);
        } else if language != Language::OpenClC {
            judged = self.with_guarded_intrinsics(judged, &translation.notes, assess);
        }
        if translation.is_too_old && judged.case.kernel.code.translator.is_none() {
            let case = with_translator(&judged.case, translation.translator.other());
            if self.program(&case).is_ok() {
                let assessment = assess(&case);
                return Judged { case, assessment };
            }
        }
        self.ask_other_translator(judged, translation.translator, &translation.tool)
    }

    /// Looks at the unoptimised source, which has the lines for a diagnosis, and which may be defined
    /// although what the optimiser made of it is not.
    fn without_optimiser(
        &self,
        mut first: Judged,
        assess: &mut dyn FnMut(&Case) -> Assessment,
    ) -> Judged {
        let verdict = first.assessment.verdict;
        let literal = first
            .case
            .with_code(|code| code.strictness = Strictness::Literal);
        let of_source = self.check_with(&literal, first.assessment.evidence.sub_group_size);
        match (verdict, of_source.verdict) {
            (Verdict::Undefined, Verdict::Undefined)
            | (Verdict::InvalidKernel, Verdict::InvalidKernel) => {
                first.assessment = of_source;
                return first;
            }
            (Verdict::Unexpected, Verdict::Undefined) => {
                first.assessment.diagnostics.extend(of_source.diagnostics);
                first.assessment.evidence.translations_may_differ = true;
                return first;
            }
            (Verdict::Unexpected, Verdict::Unexpected) => return first,
            (Verdict::Undefined | Verdict::Unexpected, second)
                if of_source.evidence.reference.is_none() =>
            {
                tracing::debug!(%second, "the unoptimised source has no result either");
                return first;
            }
            _ => {}
        }

        let case = first.case.with_code(|code| code.skip_optimiser());
        let mut assessment = assess(&case);
        if assessment.verdict == verdict {
            return first;
        }
        let diagnostic = first.assessment.diagnostics.first();
        let reason = diagnostic.map_or("", |found| &found.message);
        assessment.evidence.notes.push(format!(
            "the kernel was translated unoptimised, because what the optimiser and the translator \
             make of it is `{verdict}`: {reason}"
        ));
        Judged { case, assessment }
    }

    /// Translates IR again with its intrinsics guarded. `notes` are those of the first translation, and
    /// differ from the new ones only if the IR has such an intrinsic.
    fn with_guarded_intrinsics(
        &self,
        first: Judged,
        notes: &[String],
        assess: &mut dyn FnMut(&Case) -> Assessment,
    ) -> Judged {
        let case = first
            .case
            .with_code(|code| code.strictness = Strictness::Guarded);
        let is_changed = self.program(&case).is_ok_and(|program| {
            let translation = program.translation.as_ref();
            translation.is_some_and(|translation| translation.notes != notes)
        });
        if !is_changed {
            return first;
        }
        let assessment = assess(&case);
        Judged { case, assessment }
    }

    /// Asks the other translator about IR that one has died on, or refused as invalid.
    fn after_refusal(&self, mut judged: Judged) -> Judged {
        if judged.assessment.verdict == Verdict::FrontendCrashed {
            self.recommend_other_translator(&mut judged);
            return judged;
        }

        let code = &judged.case.kernel.code;
        let is_llvm = matches!(
            code.language,
            Language::LlvmAssembly | Language::LlvmBitcode
        );
        // A remedy or a place in the source means that the error is known to be the user's.
        let diagnostics = &judged.assessment.diagnostics;
        let is_understood = diagnostics
            .iter()
            .any(|found| found.remedy.is_some() || found.span.is_some());
        if !is_llvm || is_understood || judged.assessment.verdict != Verdict::InvalidKernel {
            return judged;
        }
        let first = frontend::first_translator(code, self.settings.timeout);
        self.ask_other_translator(judged, first, first.name())
    }

    fn recommend_other_translator(&self, judged: &mut Judged) {
        let code = &judged.case.kernel.code;
        let other = frontend::first_translator(code, self.settings.timeout).other();
        if let Some(diagnostic) = judged.assessment.diagnostics.first_mut()
            && diagnostic.remedy.is_none()
            && self.bind(&with_translator(&judged.case, other)).is_ok()
        {
            diagnostic.remedy = Some(advice_to_use(other));
        }
    }

    /// Blames the `first` translator if the other one makes a module that passes.
    fn ask_other_translator(&self, mut judged: Judged, first: Translator, tool: &str) -> Judged {
        let assessment = &mut judged.assessment;
        let verdict = assessment.verdict;
        let blames_user = may_be_mistranslated(assessment) && verdict != Verdict::FrontendCrashed;
        if !blames_user || assessment.evidence.translations_may_differ {
            return judged;
        }

        let mut other = with_translator(&judged.case, first.other());
        other.kernel.code.value.strictness = Strictness::Literal;
        let second = self.check_with(&other, assessment.evidence.sub_group_size);
        // A device may round floats otherwise, and so may a translator.
        let is_inexact = assessment
            .mismatches
            .iter()
            .any(|mismatch| mismatch.ty.is_float())
            && !self.rules_out_expectation(&judged.case, assessment);
        if second.verdict == Verdict::Pass && !is_inexact {
            let problem = match verdict {
                Verdict::Undefined => "a module with undefined behaviour",
                Verdict::Unexpected => "a module with the wrong result",
                _ => "no valid module",
            };
            let message = format!(
                "{tool} made {problem}, working on a source from which {} makes one that passes",
                first.other().name()
            );
            let remedy = advice_to_use(first.other());
            assessment
                .diagnostics
                .insert(0, Diagnostic::new(message).remedy(remedy));
            assessment.verdict = Verdict::FrontendCrashed;
        } else if verdict == Verdict::Unexpected && second.verdict != Verdict::Unexpected {
            let note =
                format!("the reference ran what {tool} made of the source, which may be wrong");
            assessment.evidence.notes.push(note);
        }
        judged
    }
}

/// Whether this is a verdict that a wrong translation can cause.
fn may_be_mistranslated(assessment: &Assessment) -> bool {
    use Verdict::{FrontendCrashed, InvalidKernel, Undefined, Unexpected};
    assessment.decided_by == DecidedBy::Case
        && matches!(
            assessment.verdict,
            Undefined | Unexpected | InvalidKernel | FrontendCrashed
        )
}

fn advice_to_use(translator: Translator) -> String {
    format!("set `translator = \"{}\"`", translator.name())
}

/// The options of one translator mean nothing to another.
fn with_translator(case: &Case, translator: Translator) -> Case {
    case.with_code(|code| {
        code.translator = Some(translator);
        code.translator_options.clear();
    })
}
