//! What a wrong result rests on, where the specifications alone do not settle it. A maintainer
//! should learn that from the report, and not by looking it up.

use rspirv::spirv::OpenclStd100Op;
use zediff_reference::Module;

use crate::ir::Ir;

/// Returns a sentence for each function of the module whose expected value needs one.
pub fn grounds(module: &Module) -> Vec<&'static str> {
    let ir = Ir::of(module);
    let mut sentences = Vec::new();
    for instruction in ir.code() {
        let sentence = match ir.library_call(instruction) {
            Some(OpenclStd100Op::s_mul24 | OpenclStd100Op::s_mad24) => {
                "The specifications do not say what a signed overflow in `mul24` or `mad24` gives. \
                 OpenCL-CTS expects it to wrap, and the expected values rest on that."
            }
            Some(OpenclStd100Op::lgamma_r) => {
                "The sign from `lgamma_r` is expected to be that of the gamma function. The \
                 accuracy of `lgamma_r` as a whole is implementation-defined, and OpenCL-CTS \
                 accepts any sign."
            }
            _ => continue,
        };
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences
}
