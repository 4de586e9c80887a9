//! Short listings, each on one rule of the hardware.

use proptest::prelude::*;

use super::*;
use crate::isa::REGISTER_BYTES;
use crate::memory::{Block, Mapping, junk};

const END: &str = "(W) send.ts (8|M0) null r127 null 0x0 0x02000010 {EOT}";

struct Run {
    registers: Registers,
    seen: Observations,
}

impl Run {
    fn dwords<const N: usize>(&self, register: usize) -> [u32; N] {
        std::array::from_fn(|index| self.registers.dword(register * REGISTER_BYTES + 4 * index))
    }
}

/// Runs a thread of `channels` whose registers from r1 hold `inputs`.
fn try_run(listing: &str, inputs: &[u32], channels: u32, spaces: &Spaces) -> Result<Run, Fault> {
    let program = Program::parse(&format!("{listing}\n{END}")).unwrap();
    let (mut thread, mut seen) = (Thread::new(&program), Observations::default());
    thread.start(
        [0; 8],
        &inputs
            .iter()
            .flat_map(|input| input.to_le_bytes())
            .collect::<Vec<_>>(),
        channels,
    );
    thread.run(1000, spaces, &mut seen)?;
    assert_eq!(thread.status, Status::Ended);
    Ok(Run {
        registers: thread.registers,
        seen,
    })
}

fn run(listing: &str, inputs: &[u32]) -> Run {
    try_run(listing, inputs, 16, &Spaces::default()).unwrap()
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
    let run = try_run(listing, &COUNTING, 10, &Spaces::default()).unwrap();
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
fn channels_leave_a_loop_one_by_one_and_join_behind_it() {
    let listing = "mov (8|M0) r9.0<1>:d 0:w
        L1:
            cmp (8|M0) (eq)f0.0 null<1>:d r1.0<8;8,1>:d 0:w
            (f0.0) break (8|M0) L2 L2
            add (8|M0) r9.0<1>:d r9.0<8;8,1>:d r1.0<8;8,1>:d
            add (8|M0) r1.0<1>:d r1.0<8;8,1>:d -1:w
        L2:
            while (8|M0) L1
            add (8|M0) r9.0<1>:d r9.0<8;8,1>:d 100:w";
    let run = try_run(listing, &COUNTING, 8, &Spaces::default()).unwrap();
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
    let work =
        "mul (1|M0) r9.0<1>:f r1.0<0;1,0>:f 0x40000000:f\n mov (1|M0) r9.1<1>:f r1.0<0;1,0>:f";
    assert_eq!(run(work, &[3]).dwords(9), [0, 3]);
    assert_eq!(
        run(
            &format!("(W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 0x80:uw\n{work}"),
            &[3]
        )
        .dwords(9),
        [6, 3]
    );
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
        run(
            &format!("dp4a (1|M0) r9.0<1>:d r1.0<0;0>:d r1.1<0;0>:{ty} r1.2<0>:ud"),
            &[5, 0xFF02, 0x0304],
        )
    };
    assert_eq!(
        [dot("d").dwords(9), dot("ud").dwords(9)],
        [[5 + 8 - 3], [5 + 8 + 765]]
    );
}

#[test]
fn a_result_that_rests_on_the_inferred_rule_is_marked() {
    let negate = |byte| run("mov (1|M0) r9.0<1>:d -r1.0<0;1,0>:b", &[byte]);
    assert_eq!(
        (negate(0x81).dwords(9), negate(0x81).seen.narrow_negation),
        ([127], None)
    );
    assert_eq!(
        (negate(0x80).dwords(9), negate(0x80).seen.narrow_negation),
        ([128], Some(0))
    );
}

#[test]
fn a_flat_store_lands_or_is_noted_or_is_refused() {
    let block = Block::zeroed(8).unwrap();
    let store = |address, resident| {
        let mut spaces = Spaces::default();
        spaces.flat.map(Mapping {
            address: 0x1000,
            surface: block.whole(),
            resident,
        });
        let mut inputs = [0; 24];
        (inputs[0], inputs[16]) = (address, 77);
        try_run(
            "send.dc1 (8|M0) null r1 r3 0x40 0x040681FF",
            &inputs,
            1,
            &spaces,
        )
        .map(|run| run.seen.unmapped_store)
    };
    assert_eq!(store(0x1004, false), Err(Fault::NotResident(0x1004)));
    assert_eq!(store(0x1008, true), Ok(Some((0x1008, 0))));
    assert_eq!(block.whole().load(4, 4), 0);
    assert_eq!(store(0x1004, true), Ok(None));
    assert_eq!(block.whole().load(4, 4), 77);
}

#[test]
fn what_is_not_modelled_is_named_if_it_is_reached() {
    let unknown = "add3 (8|M0) r9.0<1>:d r1.0<8;1>:d r1.0<8;1>:d r1.0<1>:d";
    let fault = try_run(unknown, &[], 8, &Spaces::default()).err();
    assert_eq!(
        fault,
        Some(Fault::Unmodelled("the instruction add3".to_owned()))
    );
    assert!(
        try_run(
            &format!("(W) jmpi L1\n{unknown}\nL1:"),
            &[],
            8,
            &Spaces::default()
        )
        .is_ok()
    );
}

proptest! {
    #![proptest_config(crate::testing::quick())]

    #[test]
    fn mul_and_mach_give_the_whole_product(a: u32, b: u32, signed: bool) {
        let ty = if signed { "d" } else { "ud" };
        let listing = format!(
            "mul (1|M0) acc0.0<1>:{ty} r1.0<0;1,0>:{ty} r1.2<0;1,0>:uw
             mach (1|M0) r9.1<1>:{ty} r1.0<0;1,0>:{ty} r1.1<0;1,0>:{ty} {{AccWrEn}}
             mov (1|M0) r9.0<1>:{ty} acc0.0<0;1,0>:{ty}"
        );
        let product = if signed { (i64::from(a as i32) * i64::from(b as i32)) as u64 } else { u64::from(a) * u64::from(b) };
        prop_assert_eq!(run(&listing, &[a, b]).dwords(9), [product as u32, (product >> 32) as u32]);
    }

    #[test]
    fn the_short_cut_gives_what_the_long_way_gives(
        op in "add|mul|and|or|xor|shl|shr", types in prop::array::uniform3("u?[bwd]"), inputs: [u32; 2],
    ) {
        let [to, a, b] = types;
        let result = |flag| run(&format!("{op} (1|M0) {flag} r9.0<1>:{to} r1.0<0;1,0>:{a} r1.1<0;1,0>:{b}"), &inputs).dwords::<1>(9);
        prop_assert_eq!(result(""), result("(eq)f0.0"));
    }

    #[test]
    fn damaged_code_is_refused_or_runs_without_a_panic(
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[0-9a-z(|<;,:.\\[ -]"), 1..4),
    ) {
        let mut listing = format!(
            "(W&f0.0.any16h) mach (16|M16) r32.0<1>:ud r[a0.1,4]<8;8,1>:ud -(abs)r3.4<0;1,0>:w {{AccWrEn}}
             mad (8|M0) (lt)f1.1 (sat)acc0.0<1>:f r126.0<8;1>:f r3.0<0;0>:hf 0x3C00:hf
             send.dc1 (16|M0) r126 r27 null 0x0 0x04205EFE
             call (8|M0) r127.7 L1\nL1:\n (f0.1) goto (32|M0) L2 L2\nL2:\n{END}"
        );
        for (place, replacement) in edits {
            let at = place.index(listing.len());
            listing.replace_range(at..=at, &replacement);
        }
        if let Ok(program) = Program::parse(&listing) {
            let mut thread = Thread::new(&program);
            thread.start([0; 8], &[], 32);
            let ended = thread.run(100, &Spaces::default(), &mut Observations::default());
            prop_assert!(ended.is_err() || thread.status != Status::Running || thread.steps == 100);
        }
    }
}
