//! Fuzzes the binary reader.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(module) = zediff_reference::Module::from_binary(bytes) {
        zediff_reference_fuzz::exercise(&module);
    }
});
