//! Makes clang define a device's macros, and offer its extensions and features and no others.
//!
//! Clang's own header defines some of them for every SPIR target. No option can undo that, so a few
//! lines go before the source.

use crate::case::macros::{
    self, Definition, EXTENSIONS_WITH_FEATURE, MATRIX_EXTENSIONS, OPENCL_C_3,
};
use crate::case::{Code, Macros};

const MATRIX_FUNCTIONS: &str = include_str!("matrix_functions.h");
const OPENCL_C_2: u32 = 200;
/// What that version always has. Newer releases of clang hide each unless it is enabled by name.
const FEATURES_OF_OPENCL_C_2: [&str; 11] = [
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_device_enqueue",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_pipes",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    "__opencl_c_work_group_collective_functions",
];

/// Returns the options that offer the extensions and features.
pub fn options(macros: &Macros, code: &Code) -> Vec<String> {
    let mut offered: Vec<&str> = macros.offered().collect();
    for (extension, feature) in EXTENSIONS_WITH_FEATURE {
        offered.retain(|name| *name != feature);
        if macros.is_defined(extension) && code.standard() >= OPENCL_C_3 {
            offered.push(feature);
        }
    }

    let mut enabled = offered.clone();
    if code.standard() == OPENCL_C_2 {
        enabled.extend(FEATURES_OF_OPENCL_C_2);
    }
    let enabled: String = enabled.iter().map(|name| format!(",+{name}")).collect();
    let mut options = vec!["-Xclang".to_owned(), format!("-cl-ext=-all{enabled}")];
    // The header looks at these macros too, and clang does not know them all.
    for name in offered {
        if !is_left_to_user(name, code) {
            options.push(format!("-D{name}"));
        }
    }
    options
}

/// Returns the lines that go before the source. The source's own lines keep their numbers.
pub fn prelude(macros: &Macros, code: &Code) -> String {
    let mut lines = String::new();
    for name in macros::known_features() {
        let is_optional = macros::is_extension(name) || code.standard() >= OPENCL_C_3;
        if is_optional && !macros.is_defined(name) && !is_left_to_user(name, code) {
            lines += &format!("#undef {name}\n");
        }
    }

    for (name, definition) in &macros.0 {
        if is_left_to_user(name, code) {
            continue;
        }
        lines += &match definition {
            Definition::Undefined => format!("#undef {name}\n"),
            Definition::Opaque => format!("#ifndef {name}\n#define {name} {name}\n#endif\n"),
            Definition::Text(text) => format!("#undef {name}\n#define {name} {text}\n"),
        };
    }
    if MATRIX_EXTENSIONS.iter().any(|name| macros.is_defined(name)) {
        lines += MATRIX_FUNCTIONS;
    }
    lines + "#line 1\n"
}

/// Whether one of the case's options names the macro, as `-D`, `-U` or `-cl-ext` may.
fn is_left_to_user(name: &str, code: &Code) -> bool {
    code.compile_options.iter().any(|option| {
        let joined = option.strip_prefix("-D").or(option.strip_prefix("-U"));
        let defined = joined.unwrap_or(option).split(['=', '(']).next();
        defined == Some(name) || (option.starts_with("-cl-ext=") && option.contains(name))
    })
}
