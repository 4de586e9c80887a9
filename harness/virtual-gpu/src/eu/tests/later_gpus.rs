//! The rules that came after Tiger Lake.

use proptest::prelude::*;

use super::*;
use crate::memory::{Block, Mapping};

const KEEP_DENORMALS: &str = "(W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 0x4C0:uw";
const BASE: u32 = 0x1000;

fn run(listing: &str, inputs: &[u64]) -> Run {
    let dwords: Vec<u32> = inputs
        .iter()
        .flat_map(|&input| [input as u32, (input >> 32) as u32])
        .collect();
    try_run_on(
        GpuTarget::Bmg,
        listing,
        &dwords,
        16,
        &MemorySpaces::default(),
    )
    .unwrap()
}

/// Runs one channel, with `memory` at [`BASE`] in flat memory.
fn run_with_memory(
    target: GpuTarget,
    listing: &str,
    inputs: &[u32],
    memory: &Block,
) -> Result<Run, ExecutionError> {
    let mut spaces = MemorySpaces::default();
    spaces.flat.map(Mapping::resident(BASE.into(), memory));
    try_run_on(target, listing, inputs, 1, &spaces)
}

fn counting_dwords(count: u32) -> Block {
    let bytes: Vec<u8> = (0..count).flat_map(u32::to_le_bytes).collect();
    let block = Block::zeroed(bytes.len()).unwrap();
    block.surface().write(&bytes);
    block
}

impl Run {
    fn qword(&self, register: usize) -> u64 {
        let [low, high] = self.dwords(register);
        u64::from(low) | (u64::from(high) << 32)
    }
}

#[test]
fn a_boolean_function_looks_each_bit_up_in_its_table() {
    let listing = "bfn.0xD8 (1|M0) r9.0<1>:ud r1.0<0;0>:ud r1.2<0;0>:ud r1.4<0>:ud";
    assert_eq!(run(listing, &[0xAA, 0xCC, 0xF0]).dwords(9), [0xD8]);
}

#[test]
fn a_predicate_on_any_channel_looks_at_the_instructions_own() {
    let moved = |flags: u32| {
        let listing = format!(
            "(W) mov (1|M0) f3.0<1>:ud {flags:#x}:ud
             (W&f3.0.any) sel (8|M0) r9.0<1>:d r1.0<0;1,0>:d 0:w"
        );
        run(&listing, &[7]).dwords(9)
    };
    assert_eq!(moved(0x80), [7, 7]);
    assert_eq!(moved(0x100), [0, 0]);
}

#[test]
fn a_result_that_rests_on_an_inferred_rule_is_noted() {
    let shift = "shr (1|M0) r9.0<1>:ud r1.0<0;1,0>:uq r1.2<0;1,0>:ud";
    let select = "sel (1|M0) (eq)f0.0 r9.0<1>:df r1.0<0;1,0>:df r1.1<0;1,0>:df";
    let negate = "mov (1|M0) r9.0<1>:q -r1.0<0;1,0>:d";
    let nan = f64::NAN.to_bits();
    for (rule, listing, certain, inferred, result) in [
        (
            InferredRule::ShiftCount,
            shift,
            [5 << 32, 31],
            [5 << 32, 32],
            5,
        ),
        (
            InferredRule::SelectWithNaN,
            select,
            [0, 0],
            [0, nan],
            nan as u32,
        ),
        (
            InferredRule::DwordNegation,
            negate,
            [1, 0],
            [1 << 31, 0],
            1 << 31,
        ),
    ] {
        assert_eq!(run(listing, &certain).observations.first_use(rule), None);
        let run = run(listing, &inferred);
        assert_eq!(run.observations.first_use(rule), Some(0));
        assert_eq!(run.dwords(9), [result]);
    }
}

#[test]
fn the_start_of_a_division_gives_a_special_result_at_once() {
    let listing = "math.invm (1|M0) (eo)f2.0 r9.mme0:df r1.nomme:df r2.nomme:df
        mov (1|M0) r10.0<1>:ud f2.0<0;1,0>:uw";
    let start = |a: f64, b: f64| {
        let mut inputs = [0; 9];
        (inputs[0], inputs[8]) = (a.to_bits(), b.to_bits());
        let run = run(listing, &inputs);
        let is_inferred = run
            .observations
            .first_use(InferredRule::MacroPrecision)
            .is_some();
        (f64::from_bits(run.qword(9)), run.dwords(10), is_inferred)
    };
    assert_eq!(start(-3.0, 0.0), (f64::NEG_INFINITY, [1], false));
    assert_eq!(start(3.0, 4.0), (0.25, [0], true));
}

#[test]
fn only_from_xe2_on_does_a_message_add_an_offset() {
    let memory = counting_dwords(16);
    let load = "(W) send.ugm (1|M0) r9 r1 null:0 0xFFFFC000 0x02109580";
    let loaded = |target| {
        run_with_memory(target, load, &[BASE + 12, 0], &memory)
            .unwrap()
            .dwords(9)
    };
    assert_eq!(loaded(GpuTarget::Pvc), [3, 4]);
    assert_eq!(loaded(GpuTarget::Bmg), [2, 3]);
}

#[test]
fn a_gathered_payload_takes_its_registers_in_the_order_of_the_list() {
    let memory = counting_dwords(4);
    let mut inputs = [0; 48];
    (inputs[0], inputs[32]) = (77, BASE + 4);
    let listing = "(W) mov (1|M0) s0.2<1>:ud 0x010203:ud
        send.ugm (16|M0) null r[s0.8] null:0 0x0 0x06000584";
    run_with_memory(GpuTarget::Ptl, listing, &inputs, &memory).unwrap();
    assert_eq!(memory.surface().load(4, 4), 77);
}

#[test]
fn a_block_that_hangs_over_its_matrix_is_filled_with_zeros() {
    // Two rows of 16 dwords, of which a block of 2 by 2 takes the last column.
    let memory = counting_dwords(32);
    let header = [BASE, 0, 63, 1, 63, 15, 0, 0x0101];
    let loaded = |descriptor| {
        let listing = format!("(W) send.ugm (1|M0) r9 r1 null:0 0x0 {descriptor}");
        run_with_memory(GpuTarget::Pvc, &listing, &header, &memory)
            .unwrap()
            .dwords(9)
    };
    assert_eq!(loaded("0x02100403"), [15, 0, 31, 0]);
    assert_eq!(loaded("0x02108403"), [15, 31, 0, 0]);
}

#[test]
fn what_later_gpus_have_and_the_emulator_lacks_is_named() {
    for (listing, feature) in [
        (
            "dpasw.8x8 (8|M0) r9:d null:d r1:b r20:b",
            "the instruction dpasw.8x8",
        ),
        (
            "dpas.8x8 (16|M0) r9:f null:f r1:bf8 r20:bf8",
            "dpas on the type :bf8",
        ),
        ("(W) sync.bar 0x1", "named barriers"),
        (
            "cbit (1|M0) r9.0<1>:ud r1.0<0;1,0>:uq",
            "cbit on 64-bit integers",
        ),
        (
            "send.dc1 (16|M0) r9 r1 null:0 0x0 0x04205EFE",
            "the message 0x04205efe to DataCache1",
        ),
    ] {
        let error = try_run_on(GpuTarget::Pvc, listing, &[], 16, &MemorySpaces::default()).err();
        assert_eq!(error, Some(ExecutionError::Unmodelled(feature.to_owned())));
    }
}

#[test]
fn a_type_that_the_gpu_lacks_is_not_run() {
    let runs = |target, ty| {
        let listing = format!("add (1|M0) r9.0<1>:{ty} r1.0<0;1,0>:{ty} r1.1<0;1,0>:{ty}");
        try_run_on(target, &listing, &[], 1, &MemorySpaces::default()).is_ok()
    };
    let targets = [
        GpuTarget::Tgllp,
        GpuTarget::Dg2,
        GpuTarget::Mtl,
        GpuTarget::Pvc,
    ];
    assert_eq!(
        targets.map(|target| runs(target, "q")),
        [false, false, false, true]
    );
    assert_eq!(
        targets.map(|target| runs(target, "df")),
        [false, false, true, true]
    );
}

proptest! {
    #![proptest_config(crate::testing::deterministic_config())]

    #[test]
    fn mach_gives_the_high_dword_and_macl_the_low(a: u32, b: u32) {
        let start = "mul (1|M0) acc0.0<1>:ud r1.0<0;1,0>:ud r1.4<0;1,0>:uw";
        let listing = format!(
            "{start}\n macl (1|M0) r9.0<1>:ud r1.0<0;1,0>:ud r1.2<0;1,0>:ud
             {start}\n mach (1|M0) r9.1<1>:ud r1.0<0;1,0>:ud r1.2<0;1,0>:ud"
        );
        let (a, b) = (u64::from(a), u64::from(b));
        prop_assert_eq!(run(&listing, &[a, b]).qword(9), a * b);
    }

    #[test]
    fn wrapping_qwords_agree_with_exact_arithmetic(
        op in "add|mul|and|or|xor|shl|shr|asr",
        types in prop::array::uniform3("u?[wdqq]"),
        inputs: [u64; 2],
    ) {
        let [to, a, b] = types;
        let result = |cond_modifier| {
            let operands = format!("r9.0<1>:{to} r1.0<0;1,0>:{a} r1.1<0;1,0>:{b}");
            run(&format!("{op} (1|M0) {cond_modifier} {operands}"), &inputs).qword(9)
        };
        // A conditional modifier keeps an instruction off the wrapping paths.
        prop_assert_eq!(result(""), result("(eq)f0.0"));
    }

    #[test]
    fn doubles_are_fused_and_converted_as_on_the_host(a: f64, b: f64, c: f64, long: i64) {
        let listing = format!(
            "{KEEP_DENORMALS}
             mad (1|M0) r9.0<1>:df r1.0<0;0>:df r1.1<0;0>:df r1.2<0>:df
             mov (1|M0) r10.0<1>:f r1.0<0;1,0>:df
             mov (1|M0) r11.0<1>:q r1.0<0;1,0>:df
             mov (1|M0) r12.0<1>:f r1.3<0;1,0>:q"
        );
        let run = run(&listing, &[a.to_bits(), b.to_bits(), c.to_bits(), long as u64]);
        prop_assert_eq!(run.qword(9), b.mul_add(c, a).to_bits());
        prop_assert_eq!(run.dwords(10), [(a as f32).to_bits()]);
        prop_assert_eq!(run.qword(11), a as i64 as u64);
        prop_assert_eq!(run.dwords(12), [(long as f32).to_bits()]);
    }

    #[test]
    fn damaged_code_is_refused_or_runs_without_a_panic(
        line in 0..6_usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[0-9A-Fa-z(|<;,:.\\[ -]"), 1..3),
    ) {
        let mut listing = [
            "(W&f3.1.all) rol (16|M16) (lt)f2.1 r126.0<1>:uq -r[a0.1,4]<1;1,0>:q 0x21:uq",
            "madm (16|M0) r126.mme7:df -r3.mme0:df r5.nomme:df acc6.mme1:df",
            "dpas.8x8 (16|M0) r120:f r120:bf r112:tf32 r120.0:tf32",
            "send.ugm (32|M0) r124 r[s0.56]:4 null:0 0x80000000:a0.2 0x48400792",
            "(W) send.ugm (1|M0) r127 r1 null:0 0x0 0x03F00283",
            "(W) send.ugm (1|M0) null r1 r126:2 0x0 0x0200F784",
        ][line].to_owned();
        for (position, replacement) in edits {
            let at = position.index(listing.len());
            listing.replace_range(at..=at, &replacement);
        }
        if let Ok(program) = Program::parse(&format!("{listing}\n{END}"), hardware(GpuTarget::Ptl)) {
            let mut thread = Thread::new(&program, Scratch::default());
            thread.start([0; 8], &[], 32);
            let result = thread.run(100, &MemorySpaces::default(), &mut Observations::default());
            prop_assert!(result.is_err() || thread.status != Status::Running);
        }
    }
}
