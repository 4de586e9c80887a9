//! Checks that the settings which are chosen for speed never change a result.

use proptest::prelude::*;
use proptest::sample::Index;
use zediff_reference::{Call, Kernel, Launch, Options};

use crate::build::{IN, OUT};
use crate::{build, kernels, pointer_to, seeded, tools};

const BUFFER_BYTES: usize = 4096;

/// Runs a kernel, and returns as text all that a user can see of the run.
fn visible_result(kernel: &Kernel, launch: Launch, input: &[u8], options: &Options) -> String {
    let arguments = [OUT, IN].map(pointer_to);
    let call = Call {
        kernel,
        launch,
        arguments: &arguments[..kernel.parameters().len()],
    };
    let buffers = build::buffers(&[0; BUFFER_BYTES], input);
    match zediff_reference::run(&[call], &buffers, options) {
        Ok(outcome) => {
            let contents = [OUT, IN].map(|buffer| outcome.buffer(buffer));
            format!("{outcome:?} {contents:?} {}", outcome.printed())
        }
        Err(diagnosis) => diagnosis.to_string(),
    }
}

/// Returns every valid kernel of the kernel tests, with the name of its test.
fn valid_kernels() -> Vec<(String, Kernel)> {
    let has_front_end = tools::are_installed(&tools::FRONT_END);
    let mut valid = Vec::new();
    for test in kernels::tests() {
        if test.has("opencl") && !has_front_end {
            continue;
        }
        for variant in test.variants() {
            if let Ok(module) = variant.module
                && let Ok(kernel) = module.kernel("k", &[])
            {
                valid.push((test.name.clone(), kernel));
            }
        }
    }
    valid
}

/// Returns an input buffer that repeats `words`.
fn repeat_words(words: &[u32]) -> Vec<u8> {
    let bytes = words.iter().cycle().flat_map(|word| word.to_le_bytes());
    bytes.take(BUFFER_BYTES).collect()
}

#[test]
fn batch_width_thread_count_and_instruction_set_change_no_result_or_diagnosis() {
    let kernels = valid_kernels();
    let mut plain = Options::default();
    plain.step_limit = 20_000;
    plain.tuning.lanes = 1;
    plain.tuning.vectors = false;

    let launches = (1..12_u32, 1..40_u32).prop_map(|(groups, size)| Launch::linear(groups, size));
    let tunings = (1..600_u64, 1..4_usize, any::<bool>());
    proptest!(seeded(4000), |(
        choice: Index,
        launch in launches,
        words in prop::array::uniform8(0..9_u32),
        tuning in tunings
    )| {
        let (name, kernel) = choice.get(&kernels);
        let (lanes, threads, vectors) = tuning;
        let mut tuned = plain.clone();
        tuned.tuning.lanes = lanes;
        tuned.tuning.vectors = vectors;
        tuned.threads = threads;

        let input = repeat_words(&words);
        let run = |options| visible_result(kernel, launch, &input, options);
        prop_assert_eq!(run(&tuned), run(&plain), "{}", name);
    });
}
