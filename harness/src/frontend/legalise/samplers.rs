//! Orders the functions that take samplers as llvm-spirv needs them.

/// Moves each function that takes a sampler, and is no kernel, to the end of the module.
///
/// llvm-spirv 15 dies on such a function if it keeps the sampler in a variable, as unoptimised code
/// does, and stands before a kernel that takes one too.
pub fn with_kernels_first(assembly: &str) -> String {
    let mut kept = String::new();
    let mut moved = String::new();
    let mut is_moving = false;
    for line in assembly.lines() {
        if line.starts_with("define ") {
            is_moving = line.contains("%opencl.sampler_t") && !line.contains(" spir_kernel ");
        }
        let part = if is_moving { &mut moved } else { &mut kept };
        part.push_str(line);
        part.push('\n');
        if line == "}" {
            is_moving = false;
        }
    }
    kept + &moved
}
