//! Puts a culprit into words, for the terminal, the issue and the title.

use zediff_dumps::{Mechanism, Placement, Stage, Verdict as DumpVerdict};

use super::files::Files;
use super::scrubber::Scrubber;
use crate::culprit::{Culprit, Origin};
use crate::results::{CompilerCheck, Finding, WorkaroundSearch};
use crate::text;
use crate::verdict::Verdict;

/// Says what the culprit does, as the second half of a sentence. Returns `None` if it is not
/// placed.
pub fn clause(culprit: &Culprit, verdict: Verdict) -> Option<String> {
    Some(match culprit {
        Culprit::NotPlaced { .. } => return None,
        Culprit::SimdWidth => "IGC chooses another SIMD width than the kernel requires".to_owned(),
        Culprit::Bisected { pass } => format!("it fails once {} has run", plain(pass)),
        Culprit::Placed { placement, .. } => match verdict {
            Verdict::Crashed if placement.verdicts.is_empty() => {
                format!("it dies in {}", actor(placement))
            }
            Verdict::Hung if placement.verdicts.is_empty() => {
                format!("it stalls in {}", actor(placement))
            }
            Verdict::KernelMissing if placement.operation.is_none() => {
                format!("{} removes it", actor(placement))
            }
            _ => misdeed(placement),
        },
    })
}

/// Names from a dump may come from the user's kernel, so they keep only harmless characters.
fn plain(name: &str) -> String {
    name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"._- ".contains(c),
        "",
    )
}

/// Names the part of IGC that is at fault.
fn actor(placement: &Placement) -> String {
    match (placement.stage, placement.pass.as_deref().map(plain)) {
        (Stage::Reader, _) => "the SPIR-V reader".to_owned(),
        (Stage::Finalizer, Some(pass)) => format!("the finalizer's {pass}"),
        (Stage::Finalizer, None) => "the finalizer".to_owned(),
        (Stage::CodeGeneration, Some(pass)) => pass,
        (_, Some(pass)) => format!("the pass {pass}"),
        (_, None) => "IGC".to_owned(),
    }
}

fn misdeed(placement: &Placement) -> String {
    let actor = actor(placement);
    let Some(operation) = &placement.operation else {
        return format!("the code is right until {actor} has run");
    };
    let operation = format!("`{}`", plain(operation));
    let is_in_library = placement.stage == Stage::Library;
    match &placement.mechanism {
        Some(Mechanism::Undefined) => format!("IGC's library lacks {operation}"),
        Some(Mechanism::Poison { exploited_by }) => {
            let source = if is_in_library {
                format!("IGC's built-in {operation} makes poison")
            } else {
                format!("{actor} lets {operation} make poison")
            };
            format!("{source}, which {} exploits", plain(exploited_by))
        }
        Some(Mechanism::UnwrappedModifier { opcode, .. }) => {
            format!(
                "{actor} folds a change of sign into `{}`, where it does not wrap",
                plain(opcode)
            )
        }
        Some(Mechanism::Folded { operand, opcode }) => {
            let operand = operand.as_deref().map(|name| format!("`{}`", plain(name)));
            let operand = operand.unwrap_or("the negation".to_owned());
            format!("{actor} folds {operand} into `{}`", plain(opcode))
        }
        Some(Mechanism::PartOfVector) => {
            format!("{actor} computes only a part of a vector {operation}")
        }
        Some(Mechanism::InvalidCast) => {
            format!("{actor} writes an invalid {operation} from a vector to a scalar")
        }
        Some(Mechanism::Omitted) => format!("{actor} emits no code for {operation}"),
        _ if is_in_library => format!("IGC's built-in {operation} is wrong"),
        // The instruction itself may be right, and only get a wrong operand.
        _ if placement.stage == Stage::Finalizer && placement.pass.is_none() => {
            format!("the finalizer's code for {operation} is the first to give a wrong value")
        }
        _ if placement.stage == Stage::Optimizer => format!("{actor} rewrites {operation} wrongly"),
        _ => format!("{actor} translates {operation} wrongly"),
    }
}

/// Returns the facts about a finding's culprit and its workaround, each after its label.
pub fn fields(finding: &Finding) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    if let Some(culprit) = &finding.culprit {
        fields.push(("culprit", place(culprit)));
        if let Some(placement) = culprit.placement() {
            let language = if placement.stage == Stage::Finalizer {
                "vISA"
            } else {
                "IR"
            };
            fields.extend(placement.instruction.clone().map(|text| (language, text)));
            fields.extend(evidence(placement).map(|text| ("evidence", text)));
        }
        fields.extend(
            culprit
                .origin()
                .map(|origin| ("from", describe_origin(origin))),
        );
    }
    fields.extend(workaround(&finding.workaround).map(|text| ("workaround", text)));
    if !finding.compilers.is_empty() {
        fields.push((
            "compilers",
            text::joined(finding.compilers.iter().map(compiler), "\n"),
        ));
    }
    fields
}

fn place(culprit: &Culprit) -> String {
    let stage = culprit.stage();
    match (culprit, culprit.pass()) {
        (Culprit::NotPlaced { reason }, _) => format!("not placed: {reason}"),
        (Culprit::Bisected { pass }, _) => format!(
            "{pass}, by bisection of the runtime's passes; it may only expose the fault of another"
        ),
        (_, Some(pass)) => format!("{stage}, in {pass}"),
        (_, None) => stage.to_string(),
    }
}

/// Says what running the dumps has shown, if they were run.
fn evidence(placement: &Placement) -> Option<String> {
    let (_, last) = placement.verdicts.last()?;
    let is_confirmed = *last == DumpVerdict::Wrong || placement.stage != Stage::Finalizer;
    Some(if is_confirmed {
        "the compiler's own dumps compute a wrong result too, with no GPU and no emulator"
            .to_owned()
    } else {
        "the vISA computes the right result, so this rests on the run of the machine code"
            .to_owned()
    })
}

fn describe_origin(origin: &Origin) -> String {
    match origin {
        Origin::Instruction { line, text, .. } => format!("kernel.spvasm:{line}: {text}"),
        Origin::SourceLine(line) => format!("line {line} of the kernel's source"),
    }
}

fn workaround(search: &WorkaroundSearch) -> Option<String> {
    Some(match search {
        WorkaroundSearch::NotTried => return None,
        WorkaroundSearch::Unfinished => "none was found before the time ran out".to_owned(),
        WorkaroundSearch::NoneFound => "none was found".to_owned(),
        WorkaroundSearch::Found(workaround) => {
            format!("the case as given passes with {workaround}")
        }
    })
}

fn compiler(check: &CompilerCheck) -> String {
    let CompilerCheck {
        compiler, verdict, ..
    } = check;
    match check.has_fault {
        Some(true) => format!("{compiler} has the fault"),
        Some(false) => format!("{compiler} does not have it"),
        None => format!("{compiler} cannot tell, because its verdict is {verdict}"),
    }
}

/// Returns the wrong machine instructions among their neighbours, with `>` before each wrong one.
pub fn machine_code(finding: &Finding) -> Option<String> {
    let excerpt = finding
        .culprit
        .as_ref()?
        .placement()?
        .machine_code
        .as_ref()?;
    Some(excerpt.marked_lines().join("\n"))
}

/// Returns the names of the files for the code before and after the culprit.
pub fn file_names(stage: Stage) -> [&'static str; 2] {
    match stage {
        Stage::CodeGeneration => ["before.ll", "after.visaasm"],
        Stage::Finalizer => ["before.visaasm", "after.asm"],
        _ => ["before.ll", "after.ll"],
    }
}

/// Adds the code before and after the culprit, and the verdict on each dump.
pub fn add_files(files: &mut Files, finding: &Finding, scrubber: &Scrubber) {
    let Some(placement) = finding.culprit.as_ref().and_then(Culprit::placement) else {
        return;
    };
    let codes = [&placement.before, &placement.after];
    for (name, code) in file_names(placement.stage).into_iter().zip(codes) {
        if let Some(code) = code {
            files.add(name, scrubber.scrub_paths(code));
        }
    }

    let mut lines = String::new();
    for (pass, verdict) in &placement.verdicts {
        lines += &match verdict {
            DumpVerdict::Right => format!("right    {pass}\n"),
            DumpVerdict::Unknown(what) => {
                format!("not run  {pass}: zediff does not model {what}\n")
            }
            _ => format!("wrong    {pass}\n"),
        };
    }
    if !lines.is_empty() {
        files.add("passes.txt", scrubber.scrub_paths(&lines));
    }
}
