//! Constants, and the places of a module's variables, which get their memory on first use.

use std::collections::HashMap;
use std::rc::Rc;

use super::instruction::{Function, Operand, Source, Variable};
use super::module::Module;
use super::value::Value;
use super::{Rules, address_space, arithmetic};
use crate::memory::{self, Memory};
use crate::stop::{OrUnmodelled, Result, unmodelled};

const ALIGNMENT: u64 = 128;
/// This is room for a `long` for each work-item of the largest group, twice over.
const LOCAL_POOL_BYTES: u64 = 16 << 10;
/// A larger variable is not modelled, because every byte of it takes several of the host's.
const MAX_VARIABLE_BYTES: u64 = 4 << 20;

/// The variables of one run.
pub struct Variables<'m> {
    /// The dump, and then any later one that has the functions which this one only declares.
    modules: &'m [&'m Module<'m>],
    pub(super) rules: Rules,
    addresses: HashMap<String, u64>,
    next_global: u64,
    local_pool: Option<u64>,
    /// The first free offset in work-group memory.
    pub(super) next_local: u64,
}

impl<'m> Variables<'m> {
    pub fn new(modules: &'m [&'m Module<'m>], rules: Rules) -> Self {
        Self {
            modules,
            rules,
            addresses: HashMap::new(),
            next_global: memory::VARIABLES,
            local_pool: None,
            next_local: 0,
        }
    }

    pub(super) fn function(&self, name: &str) -> Result<Option<Rc<Function>>> {
        for module in self.modules {
            if let Some(function) = module.function(name)? {
                return Ok(Some(function));
            }
        }
        Ok(None)
    }

    /// Reserves memory that nothing else in the run has.
    pub(super) fn allocate(&mut self, bytes: u64) -> Result<u64> {
        take(&mut self.next_global, bytes)
    }

    /// Returns the offset of the work-group memory that the library's own functions share.
    pub(super) fn local_pool(&mut self) -> Result<u64> {
        if let Some(offset) = self.local_pool {
            return Ok(offset);
        }
        let offset = take(&mut self.next_local, LOCAL_POOL_BYTES)?;
        Ok(*self.local_pool.insert(offset))
    }

    pub fn address_of(&mut self, name: &str, memory: &mut Memory) -> Result<u64> {
        if let Some(&address) = self.addresses.get(name) {
            return Ok(address);
        }
        let variable = self.definition(name)?;
        let is_local = variable.address_space == address_space::LOCAL;
        let address = match (&variable.initializer, is_local) {
            (Some(_), true) => take(&mut self.next_local, variable.ty.size())?,
            (Some(_), false) => self.allocate(variable.ty.size())?,
            // The blocks of local arguments count from this variable.
            (None, true) => 0,
            (None, false) => return unmodelled(format_args!("the external variable {name}")),
        };
        self.addresses.insert(name.to_owned(), address);

        if let Some(initializer) = variable.initializer.filter(|_| !is_local) {
            let value = self.evaluate(&initializer, memory, &|_| None)?;
            value.store(&variable.ty, memory, address);
        }
        Ok(address)
    }

    /// Prefers a variable that has an initializer to one that is external.
    fn definition(&self, name: &str) -> Result<Variable> {
        let mut found = None;
        for module in self.modules {
            match module.variable(name)? {
                Some(variable) if variable.initializer.is_some() => return Ok(variable),
                other => found = found.or(other),
            }
        }
        found.or_unmodelled(format_args!("the address of {name}"))
    }

    /// `local` gives the value with a name, unless its instruction has not run.
    pub(super) fn evaluate(
        &mut self,
        operand: &Operand,
        memory: &mut Memory,
        local: &dyn Fn(&str) -> Option<Value>,
    ) -> Result<Value> {
        Ok(match &operand.source {
            // A pass may put a use before its definition. Hardware then reads a stale register.
            Source::Local(name) => local(name).unwrap_or_else(|| self.rules.undef(&operand.ty)),
            Source::Global(name) => Value::Bits(self.address_of(name, memory)?.into()),
            Source::Constant(value) => value.clone(),
            Source::Undef => self.rules.undef(&operand.ty),
            Source::Poison => self.rules.poison(&operand.ty),
            Source::Parts(parts) => Value::Parts(self.evaluate_all(parts, memory, local)?),
            Source::Expression(expression) => {
                let values = self.evaluate_all(&expression.operands, memory, local)?;
                arithmetic::evaluate(expression, &values, self.rules)?
            }
        })
    }

    pub(super) fn evaluate_all(
        &mut self,
        operands: &[Operand],
        memory: &mut Memory,
        local: &dyn Fn(&str) -> Option<Value>,
    ) -> Result<Vec<Value>> {
        operands
            .iter()
            .map(|operand| self.evaluate(operand, memory, local))
            .collect()
    }
}

fn take(next: &mut u64, bytes: u64) -> Result<u64> {
    if bytes > MAX_VARIABLE_BYTES {
        return unmodelled(format_args!("a variable of {bytes} bytes"));
    }
    let address = *next;
    *next += bytes.max(1).next_multiple_of(ALIGNMENT);
    Ok(address)
}
