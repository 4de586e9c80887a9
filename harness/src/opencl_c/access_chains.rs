//! Printing access chains.
//!
//! In C even making a pointer outside its object is undefined. So only a chain that promises to
//! stay in bounds is printed with pointers, and any other with integers.

use super::Printed;
use super::printer::{Printer, operand, refuse, result};
use super::types::as_operand;
use crate::ir::{Id, Instruction, InstructionExt, Op};

/// What one index of a chain selects. The types are given by their ids.
#[derive(Clone, Copy)]
enum Step {
    /// Another whole pointee, before or after the one at the base.
    Pointee {
        index: Id,
    },
    Member {
        of_struct: Id,
        member: u64,
    },
    Element {
        ty: Id,
        index: Id,
    },
    Lane {
        ty: Id,
        index: Id,
    },
}

impl Printer<'_> {
    pub fn access_chain(&mut self, chain: &Instruction) -> Printed {
        let base = operand(chain, 0)?;
        let pointer = self.value(base)?;
        let result_type = self.value_type(result(chain)?)?;
        let steps = self.steps(chain)?;
        if steps.is_empty() {
            return Ok(pointer);
        }
        if matches!(
            chain.op(),
            Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain
        ) {
            return self.chain_in_bounds(pointer, &steps, &result_type);
        }

        let mut address = format!("(ulong){pointer}");
        for step in steps {
            address += &format!(" + {}", self.step_bytes(base, step)?);
        }
        Ok(format!("({result_type})({address})"))
    }

    /// Follows a chain's indices through the type that its base points to.
    fn steps(&self, chain: &Instruction) -> Printed<Vec<Step>> {
        let mut steps = Vec::new();
        let mut indices = chain.ids().skip(1);
        if matches!(chain.op(), Op::PtrAccessChain | Op::InBoundsPtrAccessChain)
            && let Some(index) = indices.next()
            && self.types.constant(index) != Some(0)
        {
            steps.push(Step::Pointee { index });
        }

        let mut ty = self.pointee(operand(chain, 0)?)?;
        for index in indices {
            let container = self.definition(ty)?;
            match (container.op(), self.types.constant(index)) {
                (Op::TypeStruct, Some(member)) => {
                    steps.push(Step::Member {
                        of_struct: ty,
                        member,
                    });
                    ty = operand(container, member as usize)?;
                }
                (Op::TypeArray, _) => {
                    ty = operand(container, 0)?;
                    steps.push(Step::Element { ty, index });
                }
                (Op::TypeVector, _) => {
                    ty = operand(container, 0)?;
                    steps.push(Step::Lane { ty, index });
                }
                _ => return refuse("such an access chain"),
            }
        }
        Ok(steps)
    }

    fn chain_in_bounds(&mut self, pointer: String, steps: &[Step], result_type: &str) -> Printed {
        let mut lvalue = match pointer.strip_prefix('&') {
            Some(variable) => variable.to_owned(),
            None => format!("(*{})", as_operand(&pointer)),
        };
        for &step in steps {
            match step {
                Step::Pointee { index } => {
                    let moved = format!("{pointer} + {}", self.signed_value(index)?);
                    if steps.len() == 1 {
                        return Ok(moved);
                    }
                    lvalue = format!("(*({moved}))");
                }
                Step::Member { member, .. } => lvalue += &format!(".m{member}"),
                Step::Element { index, .. } => {
                    lvalue += &format!(".e[{}]", self.signed_value(index)?);
                }
                // A lane has no address in C, so it is reached from that of its vector.
                Step::Lane { index, .. } => {
                    let lane = self.signed_value(index)?;
                    return Ok(format!("({result_type})&{lvalue} + {lane}"));
                }
            }
        }
        Ok(format!("({result_type})&{lvalue}"))
    }

    /// Prints how many bytes one step of the chain from `base` adds to the address.
    fn step_bytes(&mut self, base: Id, step: Step) -> Printed {
        let (index, size) = match step {
            Step::Member { of_struct, member } => {
                let ty = self.memory_type(of_struct)?;
                return Ok(format!("__builtin_offsetof({ty}, m{member})"));
            }
            // The pointer's type can name a half without the extension.
            Step::Pointee { index } => (index, format!("sizeof *({})0", self.value_type(base)?)),
            Step::Element { ty, index } | Step::Lane { ty, index } => {
                (index, format!("sizeof({})", self.memory_type(ty)?))
            }
        };
        Ok(format!("(ulong){} * {size}", self.signed_value(index)?))
    }
}
