//! Takes the buffers out of memory after an exact run, and checks them for undefined values.

use std::borrow::Cow;
use std::mem;
use std::ops::Range;

use super::Run;
use crate::launch::Argument;
use crate::machine::{Halt, Memory, UndefinedBehaviour};
use crate::outcome::{Diagnosis, Output};
use crate::uncertainty::{ByteState, Shadow};

/// A buffer seen as an array of what one pointer parameter points to.
struct ArrayView<'a> {
    /// The offset of one element in the buffer.
    start: usize,
    element_size: usize,
    /// The padding within each element.
    padding: &'a [Range<usize>],
}

impl ArrayView<'_> {
    fn is_padding(&self, offset: usize) -> bool {
        let distance = offset as i64 - self.start as i64;
        let Some(position) = distance.checked_rem_euclid(self.element_size as i64) else {
            return false;
        };
        let position = position as usize;
        self.padding.iter().any(|gap| gap.contains(&position))
    }
}

impl Run<'_> {
    pub(super) fn take_outputs(&self, mut memory: Memory) -> Result<Vec<Output>, Diagnosis> {
        let mut outputs = Vec::new();
        for index in 0..memory.allocations.len() {
            let buffer = &mut memory.allocations[index];
            if !buffer.is_buffer() {
                continue;
            }

            let views = self.array_views(outputs.len());
            if let Some(offset) = first_undefined_byte(&buffer.shadow, &views) {
                return Err(self.diagnose_output(&memory, index, offset));
            }

            let bytes = match &mut buffer.bytes {
                Cow::Owned(bytes) => Some(mem::take(bytes)),
                Cow::Borrowed(_) => None,
            };
            outputs.push(Output {
                bytes,
                shadow: mem::take(&mut buffer.shadow),
                writers: mem::take(&mut buffer.writers),
            });
        }
        Ok(outputs)
    }

    /// One view for each pointer argument, of any call, that points into the buffer.
    fn array_views(&self, buffer: usize) -> Vec<ArrayView<'_>> {
        let mut views = Vec::new();
        for (call, program) in self.calls.iter().zip(&self.programs) {
            for (argument, block) in call.arguments.iter().zip(&program.arguments) {
                if let Argument::Pointer(address) = argument
                    && address.buffer == buffer
                    && let Some((element_size, padding)) = &block.pointee
                {
                    views.push(ArrayView {
                        start: address.offset as usize,
                        element_size: *element_size,
                        padding,
                    });
                }
            }
        }
        views
    }

    /// Describes an undefined byte in a buffer, with the store that put it there if that is known.
    fn diagnose_output(&self, memory: &Memory, allocation: usize, offset: usize) -> Diagnosis {
        let buffer = &memory.allocations[allocation];
        let address = buffer.address + offset as u64;
        let Some(store) = buffer.shadow.undefined_store(offset) else {
            return Diagnosis::undefined(format!(
                "an undefined value reaches an output, at {}",
                self.messages(0, memory).address(address)
            ));
        };

        let halt = Halt::Undefined {
            site: store.writer.site,
            item: store.writer.item,
            behaviour: UndefinedBehaviour::UndefinedOutput {
                address,
                origin: store.origin,
            },
        };
        self.diagnose(store.writer.call_index, memory, halt)
    }
}

/// The offset of the first byte that is undefined and is no padding.
fn first_undefined_byte(shadow: &Shadow, views: &[ArrayView]) -> Option<usize> {
    (0..shadow.bits.len()).find(|&offset| match shadow.state(offset) {
        None | Some(ByteState::Padding) => false,
        Some(_) => !views.iter().any(|view| view.is_padding(offset)),
    })
}
