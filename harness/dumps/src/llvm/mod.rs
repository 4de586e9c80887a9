//! An interpreter for the LLVM IR that IGC dumps after each of its passes.
//!
//! `module`, `function` and `parser` read a dump. `run` dispatches the work-items of a launch, with
//! the parameters from `arguments`, and each `work_item` runs until it needs the others. One of
//! them leaves a `trace`.

mod address_space;
mod arguments;
mod arithmetic;
mod function;
mod instruction;
mod intrinsics;
mod module;
pub mod names;
mod parser;
mod run;
mod storage;
mod sub_group;
mod trace;
mod types;
mod value;
mod work_item;

pub use self::function::{Statement, statements};
pub use self::instruction::{Op, Source};
pub use self::module::{Module, without_metadata};
pub use self::run::run;
pub use self::storage::Variables;
pub use self::trace::{Event, Trace};
pub use self::types::Type;
pub use self::value::Value;

/// How a run treats what LLVM leaves undefined.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Whether an overflow and the like give poison, as LLVM says, or what hardware would.
    pub makes_poison: bool,
    /// Every byte of `undef` and of unwritten memory.
    pub junk: u8,
}

impl Rules {
    fn result(self, bits: u128, is_defined: bool) -> Option<u128> {
        (is_defined || !self.makes_poison).then_some(bits)
    }

    fn undef(self, ty: &Type) -> Value {
        Value::filled(ty, Some(u128::from_le_bytes([self.junk; 16])))
    }

    fn poison(self, ty: &Type) -> Value {
        if self.makes_poison {
            Value::filled(ty, None)
        } else {
            self.undef(ty)
        }
    }
}
