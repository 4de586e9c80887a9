//! SPIR-V ids, as a type of their own so that they cannot be mixed up with literals.

use std::fmt;

use rspirv::dr::Operand;

/// The id of a value, a type, a block or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    pub(super) fn new(word: u32) -> Self {
        Self(word)
    }

    /// Returns the id that an operand refers to, if it is not a literal or an enumerant.
    pub fn in_operand(operand: &Operand) -> Option<Self> {
        operand.id_ref_any().map(Self)
    }

    /// Returns the id as rspirv and the binary form hold it.
    pub fn word(self) -> u32 {
        self.0
    }
}

impl From<Id> for Operand {
    fn from(id: Id) -> Self {
        Self::IdRef(id.0)
    }
}

/// Writes the bare number, without `%`.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Makes an operand of each id.
pub fn refs(ids: impl IntoIterator<Item = Id>) -> Vec<Operand> {
    ids.into_iter().map(Operand::from).collect()
}
