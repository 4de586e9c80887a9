//! What a device promised to accept, and what a case uses beyond that.
//!
//! A device is blamed only for a case that it had to get right. So the tables list what is
//! promised, and anything that they do not name excuses a failure. They can therefore err only by
//! excusing too much.
//!
//! - `environment` is the form of a table. `level_zero` and `opencl` fill it in for a device.
//! - `check` holds a module against a table. It finds what each instruction needs in
//!   `requirements`, and has the rules on operands in `operands` and `built_ins`.
//! - `validity` has the rules of SPIR-V that hold on every device. `bools` finds a module that
//!   depends on the layout of a bool, which no device promises.
//! - `rewrite` removes from a module what it can of the rest, so that a real bug is not excused
//!   just because the module also has a hint. `declarations` then renews what the module declares.
//! - `needed` lists the optional features that a module relies on.

mod bools;
mod built_ins;
mod check;
mod declarations;
mod environment;
mod level_zero;
mod needed;
mod opencl;
mod operands;
mod requirements;
mod rewrite;
#[cfg(test)]
mod tests;
mod unpromised;
mod validity;

use std::collections::HashSet;

use rspirv::spirv::{ExecutionMode, Scope};
use zediff_reference::{Launch, Module, Needs};

use self::environment::Environment;
pub use self::needed::NeededFeatures;
pub use self::unpromised::Unpromised;
use crate::case::macros::{BLOCKS_2D, MATRIX_PRODUCTS};
use crate::device::{Api, DeviceInfo};
use crate::ir::{InstructionExt, Ir, Op};

/// A CPU runtime keeps the private memory of a whole group on one thread's stack, whose size no
/// specification states. This much is a quarter of Linux's default.
const MAX_CERTAIN_STACK_BYTES: u64 = 2 << 20;

/// How a device failed. Some things excuse only some failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The driver declined to build the kernel.
    Refusal,
    /// The build crashed or hung.
    InBuild,
    InLaunch,
}

/// What a device promised, as far as that bears on one kind of failure.
pub struct Promise<'a> {
    device: &'a DeviceInfo,
    failure: Failure,
    /// This is `None` if the device is not given SPIR-V.
    environment: Option<Environment>,
}

impl<'a> Promise<'a> {
    pub fn of(device: &'a DeviceInfo, failure: Failure) -> Self {
        let capabilities = &device.capabilities;
        let environment = match (device.api, &capabilities.opencl) {
            _ if device.replays() => None,
            (Api::OpenClC, _) => None,
            (_, Some(features)) => Some(opencl::environment(capabilities, features)),
            (_, None) => Some(level_zero::environment(capabilities)),
        };
        Self {
            device,
            failure,
            environment,
        }
    }

    /// Lists what these launches of a module's kernels use, and the device did not promise.
    pub fn find_unpromised(
        &self,
        module: &Module,
        launches: &[(&Needs, Launch)],
    ) -> Vec<Unpromised> {
        // A recording has been compiled already, by a driver that cannot be asked.
        if self.device.replays() {
            return Vec::new();
        }

        let ir = Ir::of(module);
        let mut found = Vec::new();
        if let Some(environment) = &self.environment {
            found = check::find_unpromised(&ir, environment);
            for misplaced in validity::find_misplaced(&ir) {
                found.push(Unpromised::BrokenRule(misplaced.words));
            }
        }
        let broken_rules = validity::find_broken_rules(&ir);
        found.extend(broken_rules.into_iter().map(Unpromised::BrokenRule));
        if bools::has_observable_layout(&ir) {
            found.push(Unpromised::BoolLayout);
        }
        for (needs, launch) in launches {
            found.extend(self.find_in_launch(needs, launch));
        }

        let mut seen = HashSet::new();
        found.retain(|unpromised| seen.insert(unpromised.clone()));
        found
    }

    /// Does as [`Self::find_unpromised`] for a device that got the source, and not the module.
    pub fn find_unpromised_in_source(&self, launches: &[(&Needs, Launch)]) -> Vec<Unpromised> {
        let promise = Self {
            environment: None,
            ..*self
        };
        let found = launches
            .iter()
            .map(|(needs, launch)| promise.find_in_launch(needs, launch));
        found.flatten().collect()
    }

    fn find_in_launch(&self, needs: &Needs, launch: &Launch) -> Vec<Unpromised> {
        let mut found = Vec::new();
        if needs.irreducible_flow {
            found.push(Unpromised::IrreducibleFlow);
        }
        found.extend(
            needs
                .unlisted_forms
                .iter()
                .cloned()
                .map(Unpromised::Feature),
        );
        let capabilities = &self.device.capabilities;
        if needs.matrix_columns.is_some() && !capabilities.has_extension(MATRIX_PRODUCTS) {
            found.push(Unpromised::Feature("products of matrices".to_owned()));
        }
        if needs.images && capabilities.images.is_none() {
            found.push(Unpromised::Feature("images".to_owned()));
        }
        if needs.blocks_2d && !capabilities.has_extension(BLOCKS_2D) {
            found.push(Unpromised::Feature("2-D blocks".to_owned()));
        }
        if let Some(size) = needs.sub_group_size
            && self.failure == Failure::Refusal
        {
            found.push(Unpromised::RequiredSubGroupSize(size));
        }

        // The emulator fills sub-groups in the same order as the reference. A real device may not.
        let [_, rows, layers] = launch.group_size;
        let has_several_rows = rows > 1 || layers > 1;
        let is_real_launch = self.failure == Failure::InLaunch && self.device.is_real();
        if needs.sub_groups && has_several_rows && is_real_launch {
            found.push(Unpromised::SubGroupLayout);
        }

        let private_bytes = needs.private_bytes.saturating_mul(launch.items_per_group());
        if is_real_launch && self.device.is_cpu() && private_bytes > MAX_CERTAIN_STACK_BYTES {
            found.push(Unpromised::Stack(private_bytes));
        }

        if let Some(environment) = &self.environment {
            if needs.sub_groups && !environment.barrier_scopes.contains(&Scope::Subgroup) {
                found.push(Unpromised::Feature("sub-groups".to_owned()));
            }
            let broken_rules = needs.tolerance.iter().cloned();
            found.extend(broken_rules.map(Unpromised::ToleratedRule));
        }
        found
    }

    /// Brings a module as near to the promise as it can get without losing any of its work.
    /// `unpromised` is what was found in it.
    pub fn rewrite(&self, ir: &mut Ir, unpromised: &[Unpromised]) {
        if self.failure == Failure::Refusal {
            let required_size = ExecutionMode::SubgroupSize.into();
            ir.globals.retain(|global| {
                global.op() != Op::ExecutionMode || global.operands[1] != required_size
            });
        }
        let Some(environment) = &self.environment else {
            return;
        };

        let is_tolerated = |found: &Unpromised| matches!(found, Unpromised::ToleratedRule(_));
        if unpromised.iter().any(is_tolerated) {
            rewrite::put_blocks_in_order(ir);
        }
        rewrite::remove_hints(ir, environment);
        rewrite::replace_newer_instructions(ir, environment);
        if environment.has_only_input_built_ins {
            built_ins::move_to_input(ir);
        }
        declarations::renew(ir, environment);
        // This comes last, because where a decoration may stand depends on the version.
        rewrite::remove_misplaced(ir);
    }
}
