#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    zediff_reference::Module::from_assembly(text)
        .iter()
        .for_each(zediff_reference_fuzz::examine);
});
