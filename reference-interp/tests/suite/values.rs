//! Scalars as the data files write them.

pub fn size(ty: &str) -> usize {
    if ty == "bool" {
        1
    } else {
        ty[1..].parse::<usize>().unwrap() / 8
    }
}

/// The bits of a number of the type `ty`, such as `i32` or `f16`. `#` gives a float's bits in hexadecimal.
pub fn parse(ty: &str, text: &str) -> u64 {
    let bits = match (
        ty,
        text.strip_prefix('#').or_else(|| text.strip_prefix("0x")),
    ) {
        (_, Some(hex)) => u64::from_str_radix(hex, 16).ok(),
        ("f16", _) => text
            .parse()
            .ok()
            .map(|value| half::f16::from_f64(value).to_bits().into()),
        ("f32", _) => text.parse::<f32>().ok().map(|value| value.to_bits().into()),
        ("f64", _) => text.parse::<f64>().ok().map(f64::to_bits),
        _ => text.parse::<i128>().ok().map(|value| value as u64),
    };
    bits.unwrap_or_else(|| panic!("`{text}` is no {ty}")) & u64::MAX >> (64 - 8 * size(ty))
}

pub fn bytes(ty: &str, text: &str) -> Vec<u8> {
    parse(ty, text).to_le_bytes()[..size(ty)].to_vec()
}

pub fn show(ty: &str, bytes: &[u8]) -> String {
    let bits = bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match ty {
        "f16" => format!("{:?}", half::f16::from_bits(bits as u16)),
        "f32" => format!("{:?}", f32::from_bits(bits as u32)),
        "f64" => format!("{:?}", f64::from_bits(bits)),
        _ => bits.to_string(),
    }
}

/// Whether `bytes` hold the number `text`. Any NaN is `nan`, and `_` is anything.
pub fn matches(ty: &str, text: &str, actual: &[u8]) -> bool {
    text == "_" || show(ty, &bytes(ty, text)) == show(ty, actual)
}
