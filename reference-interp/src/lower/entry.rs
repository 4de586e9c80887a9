//! Lowers an entry point: its execution modes, the functions that it calls, and the prologue that
//! fetches its arguments and calls it.

use std::mem;

use rspirv::spirv::{Capability, ExecutionMode, Op as Opcode};
use rustc_hash::FxHashSet;

use super::built_ins::built_in_named;
use super::last_uses::mark_last_uses;
use super::provenance::has_restrict_calls;
use super::types::Kind;
use super::{
    Declarations, Diagnostics, Inst, LowerResult, Lowerer, Purpose, forbidden_with_remedy, invalid,
    unsupported,
};
use crate::program::{self, Exit, Op, Program};
use crate::signature::{Needs, Parameter};
use crate::spirv::{self, EntryPoint, IndexedModule, Operand, Operands};

/// From this version of SPIR-V on, an entry point must list every program-scope variable it uses.
const FIRST_VERSION_WITH_FULL_INTERFACE: (u8, u8) = (1, 4);

/// The result of lowering an entry point. The program is of use only if no error was recorded.
pub(crate) struct LoweredKernel {
    pub program: Program,
    /// The kernel's parameters, or `None` if one of them cannot be described.
    pub parameters: Option<Vec<Parameter>>,
    pub needs: Needs,
    pub diagnostics: Diagnostics,
}

/// Lowers an entry point and every function that it calls.
pub(crate) fn lower_kernel(
    module: IndexedModule,
    declarations: &Declarations,
    entry: &EntryPoint,
    purpose: Purpose,
) -> LoweredKernel {
    let mut lowerer = Lowerer::new(module, declarations, purpose);
    let parameters = match module.index.function(entry.function) {
        Some(function) if function.has_body() => lowerer.lower_entry_point(entry, function),
        _ => None,
    };
    LoweredKernel {
        program: lowerer.builder.program,
        parameters,
        needs: lowerer.needs,
        diagnostics: lowerer.diagnostics,
    }
}

impl<'a> Lowerer<'a> {
    fn lower_entry_point(
        &mut self,
        entry: &EntryPoint,
        function: &'a spirv::Function,
    ) -> Option<Vec<Parameter>> {
        if let Some(modes) = self.module.index.execution_modes.get(&function.id) {
            for &site in modes {
                self.lower_or_record(site, Self::read_execution_mode);
            }
        }
        self.lower_or_record(function.site(), |_, inst| match inst.ty.kind {
            Kind::Void => Ok(()),
            _ => Err(forbidden_with_remedy(
                "an entry point returns void",
                "store the result through a pointer parameter",
            )),
        });

        // Function 0 is the prologue. Lowering each of the others can queue further callees.
        let entry_id = self.function_id(function.id);
        let mut functions = vec![program::Function::default()];
        while let Some(&id) = self.callees.get(functions.len() - 1)
            && let Some(callee) = self.module.index.function(id)
        {
            functions.push(self.lower_function(callee));
        }

        // The prologue comes last, since only now is it known which built-ins it must store.
        self.builder.steps.clear();
        let finds_pointers = self.builder.program.effects.finds_pointers;
        let mut address_map = self.declarations.address_map.clone();
        let mut arguments = Vec::new();
        let mut parameters = Vec::new();
        for &site in &function.parameters {
            let parameter = self.lower_or_record(site, |this, inst| {
                this.fetch_argument(inst, &mut address_map, &mut arguments)
            });
            parameters.push(parameter);
        }
        self.lower_or_record(function.site(), |this, _| this.store_built_ins());
        self.builder.push(Op::Call {
            function: entry_id,
            arguments,
            results: Vec::new(),
        });
        functions[0].blocks.push(program::Block {
            steps: mem::take(&mut self.builder.steps),
            exit: Exit::Return(Vec::new()),
            site: function.site(),
            cost: 0,
        });

        let program = &mut self.builder.program;
        program.functions = functions;
        // The prologue's loads of the arguments do not count.
        program.effects.finds_pointers = finds_pointers;
        program.effects.has_restrict_calls = has_restrict_calls(program);
        program.pointer_bits = self.declarations.pointer_bits;
        program.free_addresses = address_map.next();
        mark_last_uses(program);

        self.record_module_needs();
        self.check_interface(entry);
        parameters.into_iter().collect()
    }

    fn read_execution_mode(&mut self, inst: &Inst) -> LowerResult<()> {
        let Some(Operand::ExecutionMode(mode)) = inst.operands.get(1) else {
            return Ok(());
        };
        match mode {
            ExecutionMode::LocalSize | ExecutionMode::LocalSizeId => {
                self.needs.group_size = Some([
                    self.mode_operand(inst, 2)?,
                    self.mode_operand(inst, 3)?,
                    self.mode_operand(inst, 4)?,
                ]);
            }
            ExecutionMode::SubgroupSize => {
                self.needs.sub_group_size = Some(self.mode_operand(inst, 2)?);
            }
            ExecutionMode::ContractionOff => self.allows_contraction = false,
            ExecutionMode::DenormFlushToZero
            | ExecutionMode::RoundingModeRTZ
            | ExecutionMode::RoundingModeRTPINTEL
            | ExecutionMode::RoundingModeRTNINTEL
            | ExecutionMode::FloatingPointModeALTINTEL
            | ExecutionMode::FPFastMathDefault => {
                return Err(unsupported(format!("the execution mode {mode:?}")));
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns an operand of an execution mode, which is a literal or the id of a constant.
    fn mode_operand(&self, inst: &Inst, position: usize) -> LowerResult<u32> {
        let value = match inst.operands.id(position) {
            Some(id) => self.declarations.int_constant(id),
            None => inst.operands.literal(position),
        };
        value
            .and_then(|value| u32::try_from(value).ok())
            .ok_or_else(|| invalid("its operands are integer constants"))
    }

    /// Records what a device needs to build the module at all, whichever kernel is run.
    fn record_module_needs(&mut self) {
        let IndexedModule { code, index } = self.module;
        self.needs.imports = index
            .functions
            .iter()
            .filter_map(|function| self.module.decorations_of(function.id).import_name())
            .filter(|name| built_in_named(name).is_none())
            .map(str::to_owned)
            .collect();
        self.needs.f64 = index.declarations.iter().any(|&site| {
            let instruction = code.at(site);
            instruction.class.opcode == Opcode::TypeFloat
                && instruction.operands.literal(0) == Some(64)
        });
        self.needs.images = index.declarations.iter().any(|&site| {
            let opcode = code.at(site).class.opcode;
            matches!(opcode, Opcode::TypeImage | Opcode::TypeSampler)
        });
        self.needs.spirv_version = code.version;
        self.needs.physical32 = self.declarations.pointer_bits == 32;
        self.needs.extensions = index.extensions.clone();

        if self.needs.f16 && !self.module.has_capability(Capability::Float16) {
            self.diagnostics.tolerate(
                "the kernel computes with half values, but the module declares only Float16Buffer",
            );
        }
    }

    /// Warns if the kernel uses a program-scope variable that its OpEntryPoint should list.
    fn check_interface(&mut self, entry: &EntryPoint) {
        if self.module.code.version < FIRST_VERSION_WITH_FULL_INTERFACE {
            return;
        }
        let listed: FxHashSet<_> = self.module.code.at(entry.site).operands.ids().collect();
        let is_unlisted_variable =
            |&id| self.module.opcode_of(id) == Some(Opcode::Variable) && !listed.contains(&id);
        if self.globals.keys().any(is_unlisted_variable) {
            self.diagnostics
                .tolerate("a program-scope variable is missing from the entry point's interface");
        }
    }
}
