//! The names of intrinsics and of built-in functions, which also encode their types.

/// Cuts an intrinsic's name before its types, so that `llvm.fshl.i32` becomes `llvm.fshl`.
pub fn without_types(name: &str) -> &str {
    if !name.starts_with("llvm.") {
        return name;
    }
    let is_type = |part: &str| {
        let digits = part.trim_start_matches(['i', 'f', 'v', 'p', 'b']);
        digits.len() < part.len() && digits.starts_with(|c: char| c.is_ascii_digit())
    };
    let mut dots = name.match_indices('.').map(|(index, _)| index);
    let end = dots.find(|&dot| is_type(&name[dot + 1..]));
    &name[..end.unwrap_or(name.len())]
}

/// Leaves out the prefix that all the intrinsics of LLVM, or of IGC, have.
pub fn without_prefix(operation: &str) -> &str {
    ["llvm.genx.GenISA.", "llvm.", "__builtin_IB_"]
        .iter()
        .find_map(|prefix| operation.strip_prefix(prefix))
        .unwrap_or(operation)
}

/// Returns what SPIR-V calls the instruction that a function of IGC's library stands for, such as
/// `s_mul_hi` or `ConvertFToU`.
pub fn built_in(function: &str) -> Option<&str> {
    let name = unmangled(function).unwrap_or(function);
    let name = name.strip_prefix("__builtin").unwrap_or(name);
    let name = name.trim_start_matches('_').strip_prefix("spirv_")?;
    let Some(name) = name.strip_prefix("ocl_").or(name.strip_prefix("OpenCL_")) else {
        let opcode = name.strip_prefix("Op").unwrap_or(name);
        return opcode.split('_').next();
    };

    // IGC 1 appends the types, as in `rotate_i32_i32`, and both releases may append `_R` and one.
    let is_type = |part: &str| {
        let digits = part.trim_start_matches(['i', 'f', 'v', 'p']);
        part.starts_with('R') || digits.starts_with(|c: char| c.is_ascii_digit())
    };
    let mut underscores = name.match_indices('_').map(|(index, _)| index);
    let end = underscores.find(|&underscore| is_type(&name[underscore + 1..]));
    Some(&name[..end.unwrap_or(name.len())])
}

/// Reads the name in `_Z`, a length, the name itself, and the types of the parameters.
fn unmangled(function: &str) -> Option<&str> {
    let rest = function.strip_prefix("_Z")?;
    let digits = rest.find(|c: char| !c.is_ascii_digit())?;
    rest[digits..].get(..rest[..digits].parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_releases_give_a_built_in_the_same_name() {
        for (function, name) in [
            ("__builtin_spirv_OpenCL_s_mul_hi_i16_i16", "s_mul_hi"),
            ("_Z20__spirv_ocl_s_mul_hiss", "s_mul_hi"),
            ("__builtin_spirv_OpenCL_s_mul24_v4i32_v4i32", "s_mul24"),
            ("__builtin_spirv_OpConvertFToU_Sat_i64_f16", "ConvertFToU"),
            ("_Z30__spirv_ConvertFToU_Rulong_satDh", "ConvertFToU"),
        ] {
            assert_eq!(built_in(function), Some(name));
        }
        assert_eq!(built_in("_Z6helperi"), None);
    }

    #[test]
    fn an_intrinsic_loses_only_its_types() {
        assert_eq!(without_types("llvm.fshl.v2i32"), "llvm.fshl");
        assert_eq!(without_types("llvm.memcpy.p0.p1.i64"), "llvm.memcpy");
        let conversion = "llvm.genx.GenISA.itof.rtp";
        assert_eq!(without_types(&format!("{conversion}.f32.i32")), conversion);
    }
}
