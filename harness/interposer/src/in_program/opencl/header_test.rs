//! Holds `api` against OpenCL's headers.

use super::api::{CONSTANTS, FUNCTIONS, SLOTS};
use crate::in_program::headers::Headers;

const PRELUDE: &str = "#define CL_TARGET_OPENCL_VERSION 300\n\
                       #include <stddef.h>\n\
                       #include <CL/cl_layer.h>\n";

#[test]
fn every_item_agrees_with_the_installed_headers() {
    let Some(headers) = Headers::open(PRELUDE) else {
        return;
    };
    let mut claims = vec![format!("sizeof(cl_icd_dispatch) >= {SLOTS} * 8")];
    for (name, value) in CONSTANTS {
        // Debian 12's headers are older than this extension.
        if *name == "CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT" && !headers.have_macro(name) {
            continue;
        }
        claims.push(format!("(long long)({name}) == {value}"));
    }
    for (name, slot) in FUNCTIONS {
        claims.push(format!("offsetof(cl_icd_dispatch, {name}) == {slot} * 8"));
    }
    headers.assert_all(&claims);
}
