//! Parses and shows scalars as the data files write them. A type is a name such as `i32` or `f16`.

/// Returns the size of a type in bytes.
pub fn size(ty: &str) -> usize {
    if ty == "bool" {
        1
    } else {
        ty[1..].parse::<usize>().unwrap() / 8
    }
}

/// Returns the bits of a number. After `#` or `0x` they are given in hexadecimal, even for a float.
pub fn parse(ty: &str, text: &str) -> u64 {
    let Some(bits) = try_parse(ty, text) else {
        panic!("`{text}` is no {ty}");
    };
    let mask = u64::MAX >> (64 - 8 * size(ty));
    bits & mask
}

fn try_parse(ty: &str, text: &str) -> Option<u64> {
    if let Some(hex) = text.strip_prefix('#').or(text.strip_prefix("0x")) {
        return u64::from_str_radix(hex, 16).ok();
    }
    Some(match ty {
        "f16" => half::f16::from_f64(text.parse().ok()?).to_bits().into(),
        "f32" => text.parse::<f32>().ok()?.to_bits().into(),
        "f64" => text.parse::<f64>().ok()?.to_bits(),
        _ => text.parse::<i128>().ok()? as u64,
    })
}

/// Returns a number as it lies in memory.
pub fn bytes(ty: &str, text: &str) -> Vec<u8> {
    parse(ty, text).to_le_bytes()[..size(ty)].to_vec()
}

/// Reads up to 8 little-endian bytes.
pub fn bits_from_bytes(bytes: &[u8]) -> u64 {
    let mut padded = [0; 8];
    padded[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(padded)
}

pub fn show(ty: &str, bytes: &[u8]) -> String {
    let bits = bits_from_bytes(bytes);
    match ty {
        "f16" => format!("{:?}", half::f16::from_bits(bits as u16)),
        "f32" => format!("{:?}", f32::from_bits(bits as u32)),
        "f64" => format!("{:?}", f64::from_bits(bits)),
        _ => bits.to_string(),
    }
}

/// Whether `actual` holds the number `text`. `nan` matches any NaN, and `_` matches anything.
pub fn matches(ty: &str, text: &str, actual: &[u8]) -> bool {
    text == "_" || show(ty, &bytes(ty, text)) == show(ty, actual)
}
