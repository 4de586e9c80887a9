//! The knobs of one kernel.

use fastrand::Rng;
use rspirv::spirv::Op;
use zediff_reference::Launch;

use super::builder::Builder;
use super::{floats, integers, statements, vectors};
use crate::ir::Scalar;
use crate::signature::{Operation, Signature};

/// Adds some code, or gives up.
pub type Production = fn(&mut Builder) -> Option<()>;

/// Most leave a hardware thread partly filled.
const GROUP_SIZES: [u32; 12] = [3, 7, 8, 9, 15, 16, 17, 24, 31, 33, 40, MAX_GROUP_SIZE];
pub const MAX_GROUP_SIZE: u32 = 64;

pub struct Mix {
    pub launch: Launch,
    pub statements: u32,
    /// Each as often as its weight.
    pub productions: Vec<Production>,
    pub integers: Vec<Scalar>,
    pub float: Scalar,
    pub lanes: Vec<u32>,
    /// How far back an operand is looked for. Far makes for register pressure.
    pub reach: u32,
    /// Of a hundred inputs, how many are the same for all work-items.
    pub uniform: u32,
    /// Atomics commute only with their own kind.
    pub atomic: Op,
    pub sub_group_size: Option<u32>,
    /// Names as signatures have them.
    pub banned: Vec<Operation>,
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.u32(..choices.len() as u32) as usize]
}

impl Mix {
    pub fn new(random: &mut Rng, avoid: &[Signature]) -> Self {
        // With the chance in a hundred that a kernel has the family at all.
        let families: [(&[(u32, Production)], u32); 7] = [
            (&integers::PLAIN, 100),
            (&integers::SPECIAL, 90),
            (&vectors::PRODUCTIONS, 35),
            (&floats::PRODUCTIONS, 25),
            (&statements::CONTROL, 60),
            (&statements::MEMORY, 40),
            (&statements::COLLECTIVE, 20),
        ];
        let mut productions = Vec::new();
        for (family, chance) in families {
            let is_present = random.u32(..100) < chance;
            for &(weight, production) in family.iter().filter(|_| is_present) {
                let boost = if chance == 100 {
                    pick(random, &[1, 1, 2])
                } else {
                    pick(random, &[0, 1, 1, 3])
                };
                productions.extend((0..weight * boost).map(|_| production));
            }
        }
        let mut integers: Vec<_> = [8, 16, 32, 64]
            .into_iter()
            .filter(|_| random.bool())
            .map(Scalar::Int)
            .collect();
        integers.push(Scalar::Int(pick(random, &[8, 16, 32, 32, 64, 64])));
        let lanes = match random.u32(..3) {
            0 => vec![
                1,
                pick(random, &[2, 3, 4]),
                pick(random, &[2, 4, 4, 8, 8, 16]),
            ],
            _ => vec![1],
        };
        // Its own stream, so that what is avoided changes no other knob.
        let mut other = random.fork();
        let causes = avoid
            .iter()
            .map(Signature::operations)
            .filter(|operations| !operations.is_empty());
        let banned: Vec<_> = causes
            .map(|operations| pick(&mut other, &Vec::from_iter(operations)).clone())
            .collect();
        Self {
            launch: Launch::linear(random.u32(1..4), pick(random, &GROUP_SIZES)),
            statements: pick(random, &[10, 20, 30, 30, 50, 80]),
            productions,
            integers,
            float: Scalar::Float(pick(random, &[32, 32, 32, 32, 32, 32, 16, 64])),
            lanes,
            reach: pick(random, &[2, 3, 6, 100]),
            uniform: pick(random, &[0, 15, 15, 70]),
            atomic: pick(
                random,
                &[
                    Op::AtomicIAdd,
                    Op::AtomicISub,
                    Op::AtomicSMin,
                    Op::AtomicUMax,
                    Op::AtomicXor,
                    Op::AtomicOr,
                ],
            ),
            sub_group_size: pick(random, &[None, None, None, Some(8), Some(16), Some(32)])
                .filter(|_| !banned.contains(&Operation::SUB_GROUP_SIZE)),
            banned,
        }
    }
}
