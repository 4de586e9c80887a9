//! Checks that the settings which are chosen for speed never change a result.

use proptest::prelude::*;
use proptest::sample::Index;
use zediff_reference::{Argument, Call, Kernel, Launch, Options};

use crate::build::{IN, OUT};
use crate::{build, kernels, seeded, tools};

const BUFFER_BYTES: usize = 4096;

/// Runs a kernel, and returns as text all that a user can see of the run.
fn visible_result(call: Call, input: &[u8], options: &Options) -> String {
    let buffers = build::buffers(&[0; BUFFER_BYTES], input);
    match zediff_reference::run(&[call], &buffers, options) {
        Ok(outcome) => {
            let contents = [OUT, IN].map(|buffer| outcome.buffer(buffer));
            format!("{outcome:?} {contents:?} {}", outcome.printed())
        }
        Err(diagnosis) => diagnosis.to_string(),
    }
}

/// Returns every valid kernel of the kernel tests, with the name of its test and its arguments.
fn valid_kernels() -> Vec<(String, Kernel, Vec<Argument>)> {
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
                let arguments = test.arguments(&kernel).into_iter().map(enlarged).collect();
                valid.push((test.name.clone(), kernel, arguments));
            }
        }
    }
    valid
}

/// Gives an image the size of the buffers here.
fn enlarged(mut argument: Argument) -> Argument {
    if let Argument::Image(image) = &mut argument {
        let pixels = (BUFFER_BYTES / image.format.pixel_size()) as u32;
        image.size = match image.ty.kind.axes() {
            1 => [pixels, 1, 1],
            2 => [pixels / 4, 4, 1],
            _ => [pixels / 4, 2, 2],
        };
    }
    argument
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
        let (name, kernel, arguments) = choice.get(&kernels);
        let (lanes, threads, vectors) = tuning;
        let mut tuned = plain.clone();
        tuned.tuning.lanes = lanes;
        tuned.tuning.vectors = vectors;
        tuned.threads = threads;

        let input = repeat_words(&words);
        let run = |options| visible_result(Call { kernel, launch, arguments }, &input, options);
        prop_assert_eq!(run(&tuned), run(&plain), "{}", name);
    });
}
