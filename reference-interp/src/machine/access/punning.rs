//! Notices memory that is written, and that loads and stores access as more than one type.
//!
//! SPIR-V allows that. C does not, except through characters and unions, so it matters to a module
//! that stands for a source.

use crate::float::Format;
use crate::machine::{Active, Machine};
use crate::program::{Access, Contents};
use crate::race::AccessKind;
use crate::signature::AddressSpace;

/// How one byte has been accessed. Each type has a bit, and so has writing.
#[derive(Clone, Copy, Default)]
pub(in crate::machine) struct TypeUses(u8);

impl TypeUses {
    const WRITTEN: u8 = 1 << 7;

    fn of(access: &Access, kind: AccessKind) -> Self {
        let ty = match (access.contents, access.size) {
            (_, 1) => 0,
            (Contents::Bits, 2) => 1 << 0,
            (Contents::Bits, 4) => 1 << 1,
            (Contents::Bits, _) => 1 << 2,
            (Contents::Float(Format::F32), _) => 1 << 3,
            (Contents::Float(Format::F64), _) => 1 << 4,
            (Contents::Float(_), _) => 1 << 5,
            (Contents::Pointer, _) => 1 << 6,
        };
        // A character may alias anything, so a compiler never moves an access past its store.
        let is_typed_write = kind.writes() && ty != 0;
        Self(if is_typed_write {
            ty | Self::WRITTEN
        } else {
            ty
        })
    }

    fn is_punning(self) -> bool {
        self.0 & Self::WRITTEN != 0 && (self.0 & !Self::WRITTEN).count_ones() > 1
    }
}

impl Machine<'_, '_> {
    #[cold]
    pub(super) fn note_type(&mut self, access: &Access, kind: AccessKind, active: &Active) {
        let new = TypeUses::of(access, kind);
        for lane in active.lanes() {
            let Some(location) = self.peek_location(access, lane) else {
                continue;
            };
            let allocation = &self.memory.allocations[location.allocation];
            let uses = self.type_uses.entry(location.allocation).or_default();
            uses.resize(uses.len().max(location.bytes().end), TypeUses::default());

            let is_punned = match allocation.space {
                AddressSpace::Private => &mut self.oddities.puns_private_memory,
                _ => &mut self.oddities.puns_shared_memory,
            };
            for byte in &mut uses[location.bytes()] {
                byte.0 |= new.0;
                *is_punned |= byte.is_punning();
            }
        }
    }
}
