//! The random settings of one kernel: its launch, its types and the productions that it uses.

use fastrand::Rng;
use rspirv::spirv::Op;
use zediff_reference::Launch;

use super::builder::{Production, pick};
use super::{Avoid, collective, control, floats, integers, memory, vectors};
use crate::ir::Scalar;
use crate::signature::{Operation, Signature, Trigger};

/// Most of these leave a hardware thread partly filled.
const GROUP_SIZES: [u32; 12] = [3, 7, 8, 9, 15, 16, 17, 24, 31, 33, 40, MAX_GROUP_SIZE];
pub const MAX_GROUP_SIZE: u32 = 64;

const ATOMICS: [Op; 6] = [
    Op::AtomicIAdd,
    Op::AtomicISub,
    Op::AtomicSMin,
    Op::AtomicUMax,
    Op::AtomicXor,
    Op::AtomicOr,
];

/// Productions that a kernel has or lacks together.
pub struct Family {
    /// The chance, in percent, that a kernel has the family.
    pub percent: u32,
    /// Each production, after its weight.
    pub productions: &'static [(u32, Production)],
}

const FAMILIES: [Family; 7] = [
    integers::BASIC,
    integers::SPECIAL,
    vectors::FAMILY,
    floats::FAMILY,
    control::FAMILY,
    memory::FAMILY,
    collective::FAMILY,
];

/// The settings of one kernel.
pub struct Mix {
    pub launch: Launch,
    /// How many productions the kernel's outermost scope draws.
    pub statements: u32,
    /// The productions to draw from, each repeated as often as its weight.
    pub productions: Vec<Production>,
    /// The integer types to draw from.
    pub integers: Vec<Scalar>,
    pub float: Scalar,
    /// The numbers of lanes to draw from.
    pub lanes: Vec<u32>,
    /// Among how many recent values an operand is chosen. Many make for register pressure.
    pub operand_window: usize,
    /// The chance, in percent, that a scalar input is the same for all work-items.
    pub uniform_percent: u32,
    /// The one atomic operation of the kernel. Atomics commute only with their own kind.
    pub atomic: Op,
    /// The size that the kernel requires, if it uses sub-groups.
    pub sub_group_size: Option<u32>,
    /// Whether a branch or a loop stores what it leaves unused, which takes an output each time.
    pub stores_in_scopes: bool,
    /// The operations that the kernel must not contain.
    pub banned: Vec<Operation>,
    /// The combinations of operations that it must not contain.
    pub triggers: Vec<Trigger>,
}

impl Mix {
    pub fn new(random: &mut Rng, avoid: &Avoid) -> Self {
        let productions = draw_productions(random);
        let integers = draw_integers(random);
        let lanes = draw_lanes(random);
        // A stream of its own keeps what is avoided from changing any other setting.
        let mut banned = draw_banned(&mut random.fork(), &avoid.signatures);
        banned.extend(avoid.lone_operations().cloned());

        let mut mix = Self {
            launch: Launch::linear(random.u32(1..4), pick(random, &GROUP_SIZES)),
            statements: pick(random, &[10, 20, 30, 30, 50, 80]),
            productions,
            integers,
            float: Scalar::Float(pick(random, &[32, 32, 32, 32, 32, 32, 16, 64])),
            lanes,
            operand_window: pick(random, &[2, 3, 6, 100]),
            uniform_percent: pick(random, &[0, 15, 15, 70]),
            atomic: pick(random, &ATOMICS),
            sub_group_size: pick(random, &[None, None, None, Some(8), Some(16), Some(32)]),
            stores_in_scopes: true,
            banned,
            triggers: avoid.triggers.clone(),
        };
        if mix.banned.contains(&Operation::SUB_GROUP_SIZE) {
            mix.sub_group_size = None;
        }
        mix
    }
}

/// Chooses the families, and scales the weight of each of their productions at random.
fn draw_productions(random: &mut Rng) -> Vec<Production> {
    let mut productions = Vec::new();
    for family in FAMILIES {
        if random.u32(..100) >= family.percent {
            continue;
        }
        // A family that every kernel has loses no production, so the list is never empty.
        let factors: &[u32] = match family.percent {
            100 => &[1, 1, 2],
            _ => &[0, 1, 1, 3],
        };
        for &(weight, production) in family.productions {
            for _ in 0..weight * pick(random, factors) {
                productions.push(production);
            }
        }
    }
    productions
}

fn draw_integers(random: &mut Rng) -> Vec<Scalar> {
    let mut integers = Vec::new();
    for width in [8, 16, 32, 64] {
        if random.bool() {
            integers.push(Scalar::Int(width));
        }
    }
    integers.push(Scalar::Int(pick(random, &[8, 16, 32, 32, 64, 64])));
    integers
}

fn draw_lanes(random: &mut Rng) -> Vec<u32> {
    let mut lanes = vec![1];
    if random.u32(..3) == 0 {
        lanes.push(pick(random, &[2, 3, 4]));
        lanes.push(pick(random, &[2, 4, 4, 8, 8, 16]));
    }
    lanes
}

/// Chooses one operation of each signature. Without it, the kernel cannot have that signature.
fn draw_banned(random: &mut Rng, avoid: &[Signature]) -> Vec<Operation> {
    let mut banned = Vec::new();
    for signature in avoid {
        let operations: Vec<&Operation> = signature.operations().iter().collect();
        if !operations.is_empty() {
            banned.push(pick(random, &operations).clone());
        }
    }
    banned
}
