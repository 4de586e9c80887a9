//! Phrases that appear both on the terminal and in the files of a report.

use crate::device::{DeviceInfo, DeviceKind};
use crate::diagnostic::Diagnostic;
use crate::element::ElementType;
use crate::text;

/// An integer of at least this magnitude is shown in hexadecimal too.
const MIN_HEX_MAGNITUDE: i128 = 1 << 16;

/// Shows the value of one element. What is wrong with a large integer is often plain to see in its
/// bits, so those are shown too.
pub fn value(ty: ElementType, bits: u64) -> String {
    let shown = ty.show(bits);
    if ty.is_float() || ty.integer(bits).abs() < MIN_HEX_MAGNITUDE {
        return shown;
    }
    let digits = 2 * ty.size();
    format!("{shown} (0x{bits:0digits$x})")
}

/// Shows the value of one element in a single form.
pub fn briefly(ty: ElementType, bits: u64) -> String {
    if ty.is_float() || ty.integer(bits).abs() < MIN_HEX_MAGNITUDE {
        ty.show(bits)
    } else {
        format!("{bits:#x}")
    }
}

/// Shows a range of values, with its ends rounded to the element's type.
pub fn range(ty: ElementType, (low, high): (f64, f64)) -> String {
    let [low, high] = [low, high].map(|end| {
        if ty.is_float() {
            ty.show(ty.round(end))
        } else {
            ty.show(ty.wrap(end as i128))
        }
    });
    format!("{low} to {high}")
}

/// Says what runs the kernels on this device.
pub fn device_kind(device: &DeviceInfo) -> &'static str {
    match device.kind {
        DeviceKind::Real => "a real driver",
        DeviceKind::Emulated => "emulated",
        DeviceKind::Compiler => "a compiler alone; nothing runs",
        DeviceKind::Replayed => "recorded machine code on an emulator",
        DeviceKind::Recorded => "results that were saved from a program",
    }
}

/// Lists the messages of the diagnostics, without their places and remedies.
pub fn messages(diagnostics: &[Diagnostic]) -> String {
    let messages = diagnostics.iter().map(|diagnostic| &diagnostic.message);
    text::joined(messages, "\n")
}
