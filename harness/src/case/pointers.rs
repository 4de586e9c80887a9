//! Addresses that a buffer holds at the start, as in a list, a tree or a table of rows.

use zediff_reference::{Address, StoredAddress};

use super::{Case, Expression};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::Spanned;

/// Eight bytes of a buffer that start as the address of an element.
#[derive(Clone, Debug, Hash)]
pub struct Pointer {
    /// The offset of the first byte in the buffer that holds the address.
    pub at: u64,
    /// The index of the buffer that the address leads into.
    pub buffer: usize,
    /// The index of the element there.
    pub offset: Expression,
}

impl Case {
    /// Returns the addresses in all the buffers, under the case's launch.
    pub fn stored_addresses(&self) -> Result<Vec<StoredAddress>, Rejection> {
        let pointers = self.buffers.iter().enumerate().flat_map(|(index, buffer)| {
            let own = buffer.pointers.iter();
            own.map(move |pointer| self.stored_address(index, pointer))
        });
        Rejection::gather(pointers)
    }

    /// Removes each pointer that lies or leads beyond a buffer, as when that has been shortened.
    pub fn remove_stray_pointers(&mut self) {
        for index in 0..self.buffers.len() {
            let mut pointers = std::mem::take(&mut self.buffers[index].pointers);
            pointers.retain(|pointer| self.stored_address(index, pointer).is_ok());
            self.buffers[index].pointers = pointers;
        }
    }

    fn stored_address(
        &self,
        holder: usize,
        pointer: &Spanned<Pointer>,
    ) -> Result<StoredAddress, Rejection> {
        let buffer = &self.buffers[holder];
        let size = (buffer.len(&self.launch)? * buffer.ty.size()) as u64;
        if pointer.at.saturating_add(StoredAddress::SIZE as u64) > size {
            let message = format!(
                "`{}` has {size} bytes, which leaves no room for an address at byte {}",
                buffer.name, pointer.at
            );
            let remedy = "make the buffer longer; an address takes 8 bytes";
            return Err(Diagnostic::at(&pointer.span, message).remedy(remedy).into());
        }

        let at = Address {
            buffer: holder,
            offset: pointer.at,
        };
        let target = self.address(pointer.buffer, &pointer.offset, &pointer.span)?;
        Ok(StoredAddress::new(at, target))
    }
}
