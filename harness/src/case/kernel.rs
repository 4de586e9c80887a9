//! Which kernel a case runs, and finding its entry point in a module.

use std::collections::BTreeSet;

use zediff_reference::Module;

use super::{Allowance, Code, Text};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::Spanned;
use crate::text;
use crate::verdict::Verdict;

/// A library can have tens of thousands of entry points, so a message lists only this many.
const MAX_LISTED_CHOICES: usize = 50;

/// Which code runs, and how it is built.
#[derive(Clone, Debug)]
pub struct KernelSpec {
    pub code: Spanned<Code>,
    /// Part of the entry point's name. It may be left out if the module has only one.
    pub entry: Option<Spanned<String>>,
    /// The options for the driver's compiler.
    pub build_options: String,
    /// The undefined behaviour in spite of which the kernel is launched.
    pub allow: BTreeSet<Allowance>,
    pub spec_constants: Vec<Spanned<SpecConstant>>,
    /// Machine code that was made from this kernel, for the device `replay`.
    pub recording: Option<Spanned<Text>>,
}

/// The value that a case gives a specialization constant.
#[derive(Clone, Copy, Debug)]
pub struct SpecConstant {
    /// The constant's SpecId.
    pub id: u32,
    pub ty: ElementType,
    pub bits: u64,
}

impl KernelSpec {
    /// Returns the full name of the entry point that the case means.
    pub fn entry_point<'m>(&self, module: &'m Module) -> Result<&'m str, Rejection> {
        self.entry_named(self.entry.as_ref(), module)
    }

    /// Finds an entry point by its name or by any unique part of it, mangled or not.
    pub fn entry_named<'m>(
        &self,
        entry: Option<&Spanned<String>>,
        module: &'m Module,
    ) -> Result<&'m str, Rejection> {
        let all = module.entry_points();
        if all.is_empty() {
            let remedy = "mark a function as one: `kernel` in OpenCL C, `spir_kernel` in LLVM IR, \
                          OpEntryPoint in SPIR-V";
            return Err(
                Diagnostic::at(&self.code.span, "the module has no entry point")
                    .remedy(remedy)
                    .with_verdict(Verdict::InvalidKernel),
            );
        }

        let wanted = entry.map_or("", |entry| entry.as_str());
        let matching = names_containing(&all, wanted);
        if let Some(exact) = matching.iter().find(|&&name| name == wanted) {
            return Ok(exact);
        }
        if let [only] = matching[..] {
            return Ok(only);
        }

        let choices = if matching.is_empty() { &all } else { &matching };
        let count = choices.len();
        let message = if entry.is_none() {
            format!("the module has {count} entry points, and the case chooses none")
        } else if matching.is_empty() {
            format!("the module has no entry point `{wanted}`")
        } else {
            format!("`{wanted}` is part of {count} entry points' names")
        };
        let span = entry.map_or(&self.code.span, |entry| &entry.span);
        Err(Diagnostic::at(span, message)
            .remedy(list_choices(choices))
            .into())
    }
}

/// Returns the names that contain `part`. Demangled names are tried only if there are none.
fn names_containing<'m>(names: &[&'m str], part: &str) -> Vec<&'m str> {
    let names = names.iter().copied();
    let matching: Vec<_> = names.clone().filter(|name| name.contains(part)).collect();
    if !matching.is_empty() {
        return matching;
    }
    names
        .filter(|name| text::demangled(name).contains(part))
        .collect()
}

fn list_choices(names: &[&str]) -> String {
    let listed = text::quoted(names.iter().take(MAX_LISTED_CHOICES));
    let mut remedy = format!("set `entry` to one of {listed}");
    if names.len() > MAX_LISTED_CHOICES {
        remedy += &format!(" and {} more", names.len() - MAX_LISTED_CHOICES);
    }
    remedy
}
