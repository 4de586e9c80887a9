//! The random settings of one kernel: its launch, its types and the productions that it uses.

use fastrand::Rng;
use rspirv::spirv::Op;
use zediff_reference::Launch;

use super::builder::pick;
use super::data_type::DataType;
use super::knobs::{Generator, Knob, Version};
use super::launch::{LINEAR_GROUP_SIZES, LaunchRules};
use super::production::{Family, Production};
use super::values::BoundaryValues;
use super::{
    Avoid, aggregates, barriers, blocks, calls, collective, control, floats, images, integers,
    loops, matrices, memory, mixed_floats, pointers, sub_groups, unstructured, vectors,
};
use crate::ir::Scalar;
use crate::signature::{Operation, Signature, Trigger};

const ATOMICS: [Op; 6] = [
    Op::AtomicIAdd,
    Op::AtomicISub,
    Op::AtomicSMin,
    Op::AtomicUMax,
    Op::AtomicXor,
    Op::AtomicOr,
];

pub const FAMILIES: [Family; 20] = [
    integers::BASIC,
    integers::SPECIAL,
    vectors::FAMILY,
    floats::FAMILY,
    control::FAMILY,
    memory::FAMILY,
    collective::FAMILY,
    mixed_floats::FAMILY,
    aggregates::FAMILY,
    pointers::FAMILY,
    loops::FAMILY,
    loops::SPILLS,
    unstructured::FAMILY,
    barriers::FAMILY,
    calls::FAMILY,
    sub_groups::FAMILY,
    sub_groups::NON_UNIFORM,
    blocks::FAMILY,
    matrices::FAMILY,
    images::FAMILY,
];
/// The first version has only this many of the families.
const FAMILIES_OF_FIRST_VERSION: usize = 7;

const USING_SUB_GROUPS: [Knob; 5] = [
    Knob::Collectives,
    Knob::SubGroups,
    Knob::NonUniform,
    Knob::Blocks,
    Knob::Matrices,
];

/// The options that programs give drivers. The common ones stand here more than once.
pub const BUILD_OPTIONS: [&str; 10] = [
    "-cl-opt-disable",
    "-cl-opt-disable",
    "-cl-opt-disable",
    "-cl-intel-256-GRF-per-thread",
    "-cl-intel-256-GRF-per-thread",
    "-cl-intel-enable-auto-large-GRF-mode",
    "-cl-intel-greater-than-4GB-buffer-required",
    "-cl-intel-greater-than-4GB-buffer-required",
    "-cl-mad-enable -cl-denorms-are-zero",
    "-cl-fp32-correctly-rounded-divide-sqrt",
];

/// The settings of one kernel.
pub struct Mix {
    pub generator: Generator,
    pub launch: Launch,
    pub launch_rules: LaunchRules,
    /// In the first version, how many productions the kernel's outermost scope draws.
    pub statements: u32,
    /// In the second version, the number of instructions after which no more are drawn.
    pub instructions: usize,
    /// The knobs of the families that the kernel has.
    pub families: Vec<Knob>,
    /// The productions to draw from, each repeated as often as its weight.
    pub productions: Vec<Production>,
    /// The integer types to draw from.
    pub integers: Vec<Scalar>,
    /// The float types to draw from.
    pub floats: Vec<Scalar>,
    /// The numbers of lanes to draw from.
    pub lanes: Vec<u32>,
    /// The types of the kernel's objects. There are few, so that pointers often have the same type.
    pub object_types: Vec<DataType>,
    /// Among how many recent values an operand is chosen. Many make for register pressure.
    pub operand_window: usize,
    /// The chance, in percent, that a scalar input is the same for all work-items.
    pub uniform_percent: u32,
    /// The one operation on totals that work-items share. Atomics commute only with their own kind.
    pub atomic: Op,
    /// The size that the kernel requires. The first version does so only if it uses sub-groups.
    pub sub_group_size: Option<u32>,
    /// Whether a compiler may fuse a product with a sum.
    pub allows_contraction: bool,
    pub build_options: &'static str,
    /// Whether a branch or a loop stores what it leaves unused, which takes an output each time.
    pub stores_in_scopes: bool,
    /// The operations that the kernel must not contain.
    pub banned: Vec<Operation>,
    /// The combinations of operations that it must not contain.
    pub triggers: Vec<Trigger>,
}

impl Mix {
    pub fn new(random: &mut Rng, generator: &Generator, avoid: &Avoid) -> Self {
        let (families, productions) = draw_productions(random, generator);
        let integers = draw_integers(random);
        let lanes = draw_lanes(random);
        // A stream of its own keeps what is avoided from changing any other setting.
        let mut banned = draw_banned(&mut random.fork(), &avoid.signatures);
        banned.extend(avoid.lone_operations().cloned());

        let mut mix = Self {
            generator: generator.clone(),
            launch: Launch::linear(random.u32(1..4), pick(random, &LINEAR_GROUP_SIZES)),
            launch_rules: LaunchRules {
                dimensions: 1,
                ..LaunchRules::default()
            },
            statements: pick(random, &[10, 20, 30, 30, 50, 80]),
            instructions: 0,
            families,
            productions,
            integers,
            floats: vec![Scalar::Float(pick(
                random,
                &[32, 32, 32, 32, 32, 32, 16, 64],
            ))],
            lanes,
            object_types: Vec::new(),
            operand_window: pick(random, &[2, 3, 6, 100]),
            uniform_percent: pick(random, &[0, 15, 15, 70]),
            atomic: pick(random, &ATOMICS),
            sub_group_size: pick(random, &[None, None, None, Some(8), Some(16), Some(32)]),
            allows_contraction: true,
            build_options: "",
            stores_in_scopes: true,
            banned,
            triggers: avoid.triggers.clone(),
        };
        if generator.version == Version::Two {
            mix.draw_types(random);
            mix.draw_launch(random);
            mix.draw_size_and_options(random);
        }
        if mix.banned.contains(&Operation::SUB_GROUP_SIZE) && !mix.has(Knob::Matrices) {
            mix.sub_group_size = None;
        }
        mix
    }

    /// Whether the kernel has the family with this knob.
    pub fn has(&self, family: Knob) -> bool {
        self.families.contains(&family)
    }

    pub fn has_floats(&self) -> bool {
        self.has(Knob::Floats) || self.has(Knob::MixedFloats)
    }

    /// Whether the kernel may have code that several work-items must reach together.
    pub fn needs_convergence(&self) -> bool {
        self.launch_rules.uses_sub_groups || self.has(Knob::Barriers)
    }

    pub fn values(&self) -> BoundaryValues {
        BoundaryValues {
            avoids_minimum: self.banned.contains(&Operation::MINIMUM),
        }
    }

    fn chance_of(&self, random: &mut Rng, knob: Knob) -> bool {
        random.u32(..100) < self.generator.percent(knob)
    }

    fn draw_types(&mut self, random: &mut Rng) {
        self.floats = vec![Scalar::Float(32)];
        for (knob, bits) in [(Knob::Halves, 16), (Knob::Doubles, 64)] {
            if self.chance_of(random, knob) {
                self.floats.extend([Scalar::Float(bits); 2]);
            }
        }
        self.allows_contraction = !self.has_floats() || self.chance_of(random, Knob::Contraction);

        let mut scalars = self.integers.clone();
        for _ in 0..random.u32(1..4) {
            self.object_types
                .push(DataType::draw(random, &scalars, &self.lanes));
            // The first type has only integers, so that it can lie in a buffer.
            if self.has_floats() {
                scalars.push(pick(random, &self.floats));
            }
        }
    }

    fn draw_launch(&mut self, random: &mut Rng) {
        let mut rules = LaunchRules {
            dimensions: 1,
            allows_offset: self.chance_of(random, Knob::GlobalOffset),
            uses_sub_groups: USING_SUB_GROUPS.iter().any(|&family| self.has(family)),
            needs_full_sub_groups: self.has(Knob::Blocks) || self.has(Knob::Matrices),
            required_group_size: None,
        };
        if self.chance_of(random, Knob::Dimensions) {
            rules.dimensions = pick(random, &[2, 2, 3]);
        }
        self.launch = rules.draw(random);
        if self.chance_of(random, Knob::RequiredGroupSize) {
            rules.required_group_size = Some(self.launch.group_size);
        }
        self.launch_rules = rules;

        // Few GPUs have sub-groups of 8, and many devices take no required size at all.
        let sizes: &[Option<u32>] = if self.has(Knob::Matrices) {
            &[Some(8), Some(16), Some(16), Some(16)]
        } else if rules.uses_sub_groups {
            &[
                None,
                None,
                None,
                Some(8),
                Some(16),
                Some(16),
                Some(32),
                Some(32),
            ]
        } else if self.chance_of(random, Knob::RequiredSubGroupSize) {
            &[Some(8), Some(16), Some(16), Some(32), Some(32)]
        } else {
            &[None]
        };
        self.sub_group_size = pick(random, sizes);
    }

    fn draw_size_and_options(&mut self, random: &mut Rng) {
        self.instructions = pick(random, &[50, 100, 100, 150, 250, 400]);
        if self.chance_of(random, Knob::Large) {
            self.instructions = pick(random, &[1500, 2000, 3000]);
            self.operand_window = 200;
        }
        if self.chance_of(random, Knob::BuildOptions) {
            self.build_options = pick(random, &BUILD_OPTIONS);
        }
        self.stores_in_scopes = random.bool();
    }
}

/// Chooses the families, and scales the weight of each of their productions at random.
fn draw_productions(random: &mut Rng, generator: &Generator) -> (Vec<Knob>, Vec<Production>) {
    let families = match generator.version {
        Version::One => &FAMILIES[..FAMILIES_OF_FIRST_VERSION],
        Version::Two => &FAMILIES[..],
    };
    let mut chosen = Vec::new();
    let mut productions = Vec::new();
    for family in families {
        let percent = family.knob.map_or(100, |knob| generator.percent(knob));
        if random.u32(..100) >= percent {
            continue;
        }
        chosen.extend(family.knob);
        // A family that every kernel has loses no production, so the list is never empty.
        let factors: &[u32] = match percent {
            100 => &[1, 1, 2],
            _ => &[0, 1, 1, 3],
        };
        for &production in family.productions {
            for _ in 0..production.weight * pick(random, factors) {
                productions.push(production);
            }
        }
    }
    (chosen, productions)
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
