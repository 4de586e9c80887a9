//! The rules that every GPU shares with Tiger Lake, and those that only it has.

use proptest::prelude::*;

use super::*;
use crate::eu::thread::UnmappedStore;
use crate::memory::{Block, Mapping, junk};

fn try_run(
    listing: &str,
    inputs: &[u32],
    channels: u32,
    spaces: &MemorySpaces,
) -> Result<Run, ExecutionError> {
    try_run_on(GpuTarget::Tgllp, listing, inputs, channels, spaces)
}

fn run(listing: &str, inputs: &[u32]) -> Run {
    try_run(listing, inputs, 16, &MemorySpaces::default()).unwrap()
}

const COUNTING: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

#[test]
fn regions_pick_elements_and_all_are_read_before_any_is_written() {
    assert_eq!(
        run("mov (8|M0) r1.0<1>:ud r1.1<4;4,0>:ud", &COUNTING).dwords(1),
        [1, 1, 1, 1, 5, 5, 5, 5]
    );
    assert_eq!(
        run("mov (4|M0) r1.1<1>:ud r1.0<4;4,1>:ud", &COUNTING).dwords(1),
        [0, 0, 1, 2, 3, 5, 6, 7]
    );
    assert_eq!(
        run("add (2|M0) r9.0<1>:ud r1.1<0;1,0>:ud 0x400:uv", &COUNTING).dwords(9),
        [1, 5]
    );
    let indirect =
        "(W) mov (1|M0) a0.0<1>:ud 0x00240038:ud\n mov (2|M0) r9.0<1>:ud r[a0.0]<1,0>:ud";
    assert_eq!(run(indirect, &COUNTING).dwords(9), [6, 1]);
}

#[test]
fn the_channel_offset_shifts_the_mask_and_not_the_operands() {
    let listing =
        "mov (4|M8) r9.0<1>:ud r1.0<4;4,1>:ud\n (W) mov (4|M8) r10.0<1>:ud r1.0<4;4,1>:ud";
    let run = try_run(listing, &COUNTING, 10, &MemorySpaces::default()).unwrap();
    assert_eq!(run.dwords(9), [0, 1, junk(9 * 8 + 2), junk(9 * 8 + 3)]);
    assert_eq!(run.dwords(10), [0, 1, 2, 3]);
}

#[test]
fn a_scalar_multiply_overwrites_the_carry_of_channel_eight() {
    let carries = "addc (8|M8) r9.0<1>:ud r1.0<8;8,1>:ud 0xFFFFFFFC:ud {AccWrEn}";
    let multiply = "(W) mul (1|M0) acc0.0<1>:ud r1.7<0;1,0>:ud 6:uw";
    let save = "mov (8|M8) r10.0<1>:ud acc0.0<8;8,1>:ud";
    assert_eq!(
        run(&[carries, save, multiply].join("\n"), &COUNTING).dwords(10),
        [0, 0, 0, 0, 1, 1, 1, 1]
    );
    assert_eq!(
        run(&[carries, multiply, save].join("\n"), &COUNTING).dwords(10),
        [42, 0, 0, 0, 1, 1, 1, 1]
    );
}

#[test]
fn a_predicated_comparison_leaves_other_flags_alone() {
    let listing = "cmp (8|M0) (lt)f0.0 null<1>:d r1.0<8;8,1>:d 4:w
            (f0.0) cmp (8|M0) (gt)f0.0 null<1>:d r1.0<8;8,1>:d 1:w
            (f0.0) sel (8|M0) r9.0<1>:d r1.0<8;8,1>:d 9:w";
    assert_eq!(run(listing, &COUNTING).dwords(9), [9, 9, 2, 3, 9, 9, 9, 9]);
}

#[test]
fn channels_leave_a_loop_one_by_one_and_join_after_it() {
    let listing = "mov (8|M0) r9.0<1>:d 0:w
        L1:
            cmp (8|M0) (eq)f0.0 null<1>:d r1.0<8;8,1>:d 0:w
            (f0.0) break (8|M0) L2 L2
            add (8|M0) r9.0<1>:d r9.0<8;8,1>:d r1.0<8;8,1>:d
            add (8|M0) r1.0<1>:d r1.0<8;8,1>:d -1:w
        L2:
            while (8|M0) L1
            add (8|M0) r9.0<1>:d r9.0<8;8,1>:d 100:w";
    let run = try_run(listing, &COUNTING, 8, &MemorySpaces::default()).unwrap();
    assert_eq!(run.dwords(9), [100, 101, 103, 106, 110, 115, 121, 128]);
}

#[test]
fn a_branch_that_no_channel_takes_skips_even_unmasked_instructions() {
    let listing = "cmp (16|M0) (gt)f0.0 null<1>:d r1.0<0;1,0>:d 0:w
        (f0.0) if (16|M0) L1 L1
        (W) mov (1|M0) r1.1<1>:d 7:w
        L1:
        endif (16|M0) L2
        L2:";
    assert_eq!(run(listing, &[0, 0]).dwords(1), [0, 0]);
    assert_eq!(run(listing, &[1, 0]).dwords(1), [1, 7]);
}

#[test]
fn the_control_register_decides_on_denormals_and_a_move_copies_bits() {
    let listing =
        "mul (1|M0) r9.0<1>:f r1.0<0;1,0>:f 0x40000000:f\n mov (1|M0) r9.1<1>:f r1.0<0;1,0>:f";
    assert_eq!(run(listing, &[3]).dwords(9), [0, 3]);
    let keeping_denormals = format!("(W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 0x80:uw\n{listing}");
    assert_eq!(run(&keeping_denormals, &[3]).dwords(9), [6, 3]);
}

#[test]
fn a_float_becomes_an_integer_by_truncating_and_clamping() {
    let floats = [-2.9, 1e20, -1e20, f32::NAN].map(f32::to_bits);
    let integers = [-2, i32::MAX, i32::MIN, 0].map(i32::cast_unsigned);
    assert_eq!(
        run("mov (4|M0) r9.0<1>:d r1.0<4;4,1>:f", &floats).dwords(9),
        integers
    );
}

#[test]
fn a_dot_product_takes_each_sources_bytes_by_its_own_sign() {
    let dot = |ty| {
        let listing = format!("dp4a (1|M0) r9.0<1>:d r1.0<0;0>:d r1.1<0;0>:{ty} r1.2<0>:ud");
        run(&listing, &[5, 0xFF02, 0x0304])
    };
    assert_eq!(dot("d").dwords(9), [5 + 8 - 3]);
    assert_eq!(dot("ud").dwords(9), [5 + 8 + 765]);
}

#[test]
fn negating_a_byte_beyond_its_range_is_observed() {
    let negate = |byte| run("mov (1|M0) r9.0<1>:d -r1.0<0;1,0>:b", &[byte]);

    let within_range = negate(0x81);
    assert_eq!(within_range.dwords(9), [127]);
    assert_eq!(
        within_range
            .observations
            .first_use(InferredRule::NarrowNegation),
        None
    );

    let beyond_range = negate(0x80);
    assert_eq!(beyond_range.dwords(9), [128]);
    assert_eq!(
        beyond_range
            .observations
            .first_use(InferredRule::NarrowNegation),
        Some(0)
    );
}

#[test]
fn a_flat_store_needs_a_resident_allocation() {
    let block = Block::zeroed(8).unwrap();
    let store = |address, resident| {
        let mut spaces = MemorySpaces::default();
        spaces.flat.map(Mapping {
            address: 0x1000,
            surface: block.surface(),
            resident,
        });
        let mut inputs = [0; 24];
        // Channel 0 takes its address from r1 and its data from r3.
        inputs[0] = address;
        inputs[16] = 77;
        try_run(
            "send.dc1 (8|M0) null r1 r3 0x40 0x040681FF",
            &inputs,
            1,
            &spaces,
        )
        .map(|run| run.observations.unmapped_store)
    };
    assert_eq!(
        store(0x1004, false),
        Err(ExecutionError::NotResident(0x1004))
    );
    let unmapped = UnmappedStore {
        address: 0x1008,
        instruction: 0,
    };
    assert_eq!(store(0x1008, true), Ok(Some(unmapped)));
    assert_eq!(block.surface().load(4, 4), 0);
    assert_eq!(store(0x1004, true), Ok(None));
    assert_eq!(block.surface().load(4, 4), 77);
}

#[test]
fn what_is_not_modelled_is_named_if_it_is_reached() {
    let unknown = "srnd (8|M0) r9.0<1>:hf r1.0<8;8,1>:f r1.0<8;8,1>:f";
    let error = try_run(unknown, &[], 8, &MemorySpaces::default()).err();
    assert_eq!(
        error,
        Some(ExecutionError::Unmodelled(
            "the instruction srnd".to_owned()
        ))
    );

    let skipped = format!("(W) jmpi L1\n{unknown}\nL1:");
    assert!(try_run(&skipped, &[], 8, &MemorySpaces::default()).is_ok());
}

proptest! {
    #![proptest_config(crate::testing::deterministic_config())]

    #[test]
    fn mul_and_mach_give_the_whole_product(a: u32, b: u32, signed: bool) {
        let ty = if signed { "d" } else { "ud" };
        let listing = format!(
            "mul (1|M0) acc0.0<1>:{ty} r1.0<0;1,0>:{ty} r1.2<0;1,0>:uw
             mach (1|M0) r9.1<1>:{ty} r1.0<0;1,0>:{ty} r1.1<0;1,0>:{ty} {{AccWrEn}}
             mov (1|M0) r9.0<1>:{ty} acc0.0<0;1,0>:{ty}"
        );
        let product = if signed {
            (i64::from(a as i32) * i64::from(b as i32)) as u64
        } else {
            u64::from(a) * u64::from(b)
        };
        let expected = [product as u32, (product >> 32) as u32];
        prop_assert_eq!(run(&listing, &[a, b]).dwords(9), expected);
    }

    #[test]
    fn the_integer_fast_path_agrees_with_the_general_path(
        op in "add|mul|and|or|xor|shl|shr|asr",
        types in prop::array::uniform3("u?[bwd]"),
        inputs: [u32; 2],
    ) {
        let [to, a, b] = types;
        let result = |cond_modifier| {
            let operands = format!("r9.0<1>:{to} r1.0<0;1,0>:{a} r1.1<0;1,0>:{b}");
            run(&format!("{op} (1|M0) {cond_modifier} {operands}"), &inputs).dwords::<1>(9)
        };
        // A conditional modifier keeps an instruction off the fast path.
        prop_assert_eq!(result(""), result("(eq)f0.0"));
    }

    #[test]
    fn damaged_code_is_refused_or_runs_without_a_panic(
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), "[0-9a-z(|<;,:.\\[ -]"),
            1..4,
        ),
    ) {
        let mut listing = format!(
            "(W&f0.0.any16h) mach (16|M16) r32.0<1>:ud r[a0.1,4]<8;8,1>:ud \
                 -(abs)r3.4<0;1,0>:w {{AccWrEn}}
             mad (8|M0) (lt)f1.1 (sat)acc0.0<1>:f r126.0<8;1>:f r3.0<0;0>:hf 0x3C00:hf
             send.dc1 (16|M0) r126 r27 null 0x0 0x04205EFE
             call (8|M0) r127.7 L1\nL1:\n (f0.1) goto (32|M0) L2 L2\nL2:\n{END}"
        );
        for (position, replacement) in edits {
            let at = position.index(listing.len());
            listing.replace_range(at..=at, &replacement);
        }
        if let Ok(program) = Program::parse(&listing, hardware(GpuTarget::Tgllp)) {
            let mut thread = Thread::new(&program, Scratch::default());
            thread.start([0; 8], &[], 32);
            let result = thread.run(100, &MemorySpaces::default(), &mut Observations::default());
            let has_stopped = result.is_err() || thread.status != Status::Running;
            prop_assert!(has_stopped || thread.steps == 100);
        }
    }
}
