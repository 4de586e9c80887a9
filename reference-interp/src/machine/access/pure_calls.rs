//! Functions that are marked Const or Pure, in the interval run.
//!
//! A compiler may move, merge or drop the calls of such a function, so whatever it writes outside
//! its own variables is open, and so is whatever it reads there if that memory changes. Only a
//! Const function promises not to read, but LLVM's translators have long swapped the two marks.
//! They mark defined source Const that way, so none of this can count as undefined behaviour.

use crate::machine::{Allocation, Machine};
use crate::program::FunctionId;

/// A call of a function that is marked Const or Pure.
pub(in crate::machine) struct PureCall {
    /// The addresses of the variables of that function, and of those that it has called.
    own_variables: Vec<u64>,
}

impl Machine<'_, '_> {
    /// Starts the body of a marked function. It comes after the copies of ByVal arguments.
    #[inline(never)]
    pub(in crate::machine) fn begin_pure_call(&mut self, id: FunctionId) {
        if self.is_interval_run() {
            let own_variables = self.task.program.functions[id.0].variables.clone();
            self.pure_call = Some(PureCall { own_variables });
        }
    }

    /// Whether an access to this allocation is one that the compiler may assume not to happen.
    #[inline(always)]
    pub(super) fn breaks_purity(&self, allocation: &Allocation) -> bool {
        let Some(call) = &self.pure_call else {
            return false;
        };
        allocation.writable
            && !allocation.is_unchanging
            && !call.own_variables.contains(&allocation.address)
    }
}

impl PureCall {
    /// The state within a further call, of a function with these variables.
    pub(in crate::machine) fn with_variables(&self, variables: &[u64]) -> Self {
        Self {
            own_variables: [&self.own_variables, variables].concat(),
        }
    }
}
