//! Finds a source that reads or writes an image's integers with the wrong sign.
//!
//! Only SPIR-V 1.4 tells `read_imagei` from `read_imageui`, and many devices take no such module.
//! So the module that is judged has lost the signs, and they are looked up in another translation.

use zediff_reference::Argument;

use super::Oracle;
use super::assessment::Assessment;
use crate::case::{Case, Strictness};
use crate::element::NumberKind;
use crate::image::integer_sign;
use crate::ir::{ImageUse, Ir};
use crate::verdict::Verdict;

impl Oracle {
    /// Returns the verdict `undefined` on a source, if it has an access with the wrong sign and no
    /// result once the signs are kept.
    pub(super) fn check_image_signs(&self, case: &Case) -> Option<Assessment> {
        if case
            .images()
            .all(|image| integer_sign(image.format).is_none())
        {
            return None;
        }
        let literal = case.with_code(|code| code.strictness = Strictness::Literal);
        if !self.has_wrong_sign(&literal) {
            return None;
        }
        // The access may be one that never runs.
        Some(self.check(&literal)).filter(|found| found.verdict == Verdict::Undefined)
    }

    fn has_wrong_sign(&self, case: &Case) -> bool {
        let Ok(bound) = self.bind(case) else {
            return false;
        };
        let ir = Ir::of(&bound.program.module);
        for call in &bound.calls {
            for (position, usage) in ImageUse::by_parameter(&ir, call.kernel.name()) {
                if let Some(Argument::Image(image)) = call.arguments.get(position)
                    && let Some(is_signed) = usage.is_signed
                    && let Some(sign) = integer_sign(image.format)
                    && is_signed != (sign == NumberKind::Signed)
                {
                    return true;
                }
            }
        }
        false
    }
}
