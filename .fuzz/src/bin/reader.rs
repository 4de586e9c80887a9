#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    zediff_reference::Module::from_binary(bytes)
        .iter()
        .for_each(zediff_reference_fuzz::examine);
});
