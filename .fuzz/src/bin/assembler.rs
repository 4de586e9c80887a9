//! Fuzzes the SPIR-V assembler.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(module) = zediff_reference::Module::from_assembly(text) {
        zediff_reference_fuzz::exercise(&module);
    }
});
