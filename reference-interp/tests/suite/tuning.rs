//! What is chosen for speed never shows in a result.

use proptest::prelude::*;
use proptest::sample::Index;
use zediff_reference::{Address, Argument, Buffer, Call, Kernel, Launch, Options};

use crate::{kernels, seeded, tools};

/// All that a user can see of a run.
fn seen(kernel: &Kernel, launch: Launch, input: &[u8], options: &Options) -> String {
    let arguments = &[0, 1].map(|buffer| Argument::Pointer(Address { buffer, offset: 0 }))
        [..kernel.parameters().len()];
    let buffers = [
        Buffer {
            name: "out",
            bytes: &[0; 4096],
        },
        Buffer {
            name: "in",
            bytes: input,
        },
    ];
    match zediff_reference::run(
        &[Call {
            kernel,
            launch,
            arguments,
        }],
        &buffers,
        options,
    ) {
        Ok(outcome) => format!(
            "{outcome:?} {:?} {}",
            [0, 1].map(|buffer| outcome.buffer(buffer)),
            outcome.printed()
        ),
        Err(diagnosis) => diagnosis.to_string(),
    }
}

#[test]
fn batch_width_thread_count_and_instruction_set_change_no_result_or_diagnosis() {
    let (tests, has_front_end) = (kernels::tests(), tools::have(&tools::FRONT_END));
    let modules = tests
        .iter()
        .filter(|test| has_front_end || test.get("opencl").is_none())
        .flat_map(|test| {
            test.modules()
                .into_iter()
                .map(|(_, module)| (&test.name, module))
        });
    let kernels: Vec<_> = modules
        .filter_map(|(name, module)| Some((name, module.ok()?.kernel("k", &[]).ok()?)))
        .collect();
    let mut plain = Options::default();
    (plain.step_limit, plain.tuning.lanes, plain.tuning.vectors) = (20_000, 1, false);
    let launches = (1..12_u32, 1..40_u32).prop_map(|(groups, size)| Launch::linear(groups, size));
    let tunings = (1..600_u64, 1..4_usize, any::<bool>());
    proptest!(seeded(4000), |(choice: Index, launch in launches, words in prop::array::uniform8(0..9_u32), tuning in tunings)| {
        let (name, kernel) = choice.get(&kernels);
        let input: Vec<_> = words.iter().cycle().take(1024).flat_map(|word| word.to_le_bytes()).collect();
        let mut tuned = plain.clone();
        (tuned.tuning.lanes, tuned.threads, tuned.tuning.vectors) = tuning;
        prop_assert_eq!(seen(kernel, launch, &input, &tuned), seen(kernel, launch, &input, &plain), "{}", name);
    });
}
