//! Places a build that dies, hangs, fails or drops its kernel.

use super::code_generation::EMIT_PASS;
use super::{Mechanism, NotPlaced, Placement, Stage, not_placed};
use crate::dumps::{self, Dumps, READER};
use crate::llvm::{Module, names};

/// Finds the pass in which a build died or hung. IGC must have dumped the IR before each pass too,
/// as `PrintBefore=all` makes it do.
pub fn place_crash(dumps: &Dumps) -> Result<Placement, NotPlaced> {
    let passes = dumps.passes();
    let Some(last) = passes.last() else {
        // IGC dumps the module that it is given, and then the IR that the reader makes of it.
        let was_given = dumps.ending_in(".spv").next().is_some();
        if was_given && dumps.ending_in(".ll").next().is_none() {
            return Ok(Placement::new(Stage::Reader, Some(READER)));
        }
        return not_placed("the build ended before the first pass");
    };
    if !last.is_before {
        let pass = last.pass;
        return not_placed(format_args!(
            "the build ended between {pass} and the next pass"
        ));
    }

    // The finalizer runs inside EmitPass. It dumps its input at once, and its output at the end.
    let mut visa = dumps.ending_in(".visaasm").rev();
    let unfinished = visa.find(|path| {
        let is_kernel = dumps::read(path).is_ok_and(|text| text.contains("\n.kernel \""));
        is_kernel && !path.with_extension("asm").exists()
    });
    let has_machine_code = dumps.ending_in(".asm").next().is_some();
    let (mut placement, input) = match (last.pass, unfinished) {
        (EMIT_PASS, Some(visa)) if !has_machine_code => {
            (Placement::new(Stage::Finalizer, None), dumps::read(visa)?)
        }
        (EMIT_PASS, Some(_)) => {
            return not_placed("the build ended in EmitPass or in the finalizer that it calls");
        }
        (pass, _) => {
            let stage = if pass == EMIT_PASS {
                Stage::CodeGeneration
            } else {
                Stage::Optimizer
            };
            let listing = Module::new(&dumps::read(last.path)?).listing();
            (Placement::new(stage, Some(pass)), listing)
        }
    };
    placement.before = Some(input);
    Ok(placement)
}

/// Places a build that fails for lack of a built-in, or that drops the kernel with this name.
pub fn place_missing_code(dumps: &Dumps, kernel: &str) -> Result<Placement, NotPlaced> {
    let snapshots = dumps.snapshots()?;
    let modules = Vec::from_iter(snapshots.iter().map(|it| Module::new(&it.text)));
    let Some(last) = modules.last() else {
        return not_placed("the compiler dumped no IR");
    };

    if !last.defines(kernel)
        && let Some(index) = modules.iter().rposition(|module| module.defines(kernel))
    {
        let mut placement = Placement::new(Stage::Optimizer, Some(&snapshots[index + 1].pass));
        placement.before = Some(modules[index].listing());
        placement.after = Some(modules[index + 1].listing());
        return Ok(placement);
    }

    let listing = last.listing();
    let passes = dumps.passes();
    let import = passes
        .iter()
        .find(|file| IMPORT_PASSES.contains(&file.pass));
    for function in &last.declared {
        if let (Some(built_in), Some(import)) = (names::built_in(function), import)
            && let Some(call) = listing.lines().find(|line| line.contains(function))
        {
            let mut placement = Placement::new(Stage::Library, Some(import.pass));
            placement.operation = Some(built_in.to_owned());
            placement.instruction = Some(call.trim().to_owned());
            placement.mechanism = Some(Mechanism::Undefined);
            placement.after = Some(listing.clone());
            return Ok(placement);
        }
    }
    not_placed("the last dump still has the kernel, and all that it calls")
}

/// The pass that links the library in, as IGC 1 and IGC 2 name it.
const IMPORT_PASSES: [&str; 2] = ["BIImport", "igcbuiltinimport"];
