//! Productions that use private or global memory.

use rspirv::spirv::{MemorySemantics, Scope, StorageClass};

use super::builder::{Builder, SIZE, WORD};
use super::knobs::Knob;
use super::production::{Family, Production};
use super::struct_call::STRUCT_CALL;
use crate::case::{Contents, Expression};
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    knob: Some(Knob::Memory),
    productions: &[
        Production::new("private-array", 1, private_array),
        STRUCT_CALL,
        Production::new("atomic", 1, atomic),
    ],
};

/// Fills a small array, overwrites it at computed indices, and loads from a computed index.
fn private_array(builder: &mut Builder) -> Option<()> {
    const CLASS: StorageClass = StorageClass::Function;
    if builder.is_banned(&Operation::VARIABLE) {
        return None;
    }
    let shape = builder.integer_shape();
    let len = builder.pick(&[2, 4, 8]);
    let array = builder.array_variable(CLASS, shape, len);

    let overwrites = builder.random.u64(1..3);
    for store in 0..len + overwrites {
        let index = if store < len {
            builder.splat(SIZE, store)
        } else {
            builder.index_below(len)
        };
        let value = builder.operand_or_constant(shape);
        let address = builder.element_address(CLASS, shape, array, index);
        builder.store(address, value);
    }

    let index = builder.index_below(len);
    let address = builder.element_address(CLASS, shape, array, index);
    let value = builder.load(address, shape);
    builder.add_to_pool(value);
    Some(())
}

/// Updates one of a few totals atomically. The old value depends on the schedule, so it is not
/// used.
fn atomic(builder: &mut Builder) -> Option<()> {
    const TOTALS: u64 = 4;
    const INITIAL_TOTAL: u64 = 5;
    if !builder.is_in_kernel() {
        return None;
    }
    let len = Expression::Literal(TOTALS.into());
    let totals = builder.add_buffer("totals", WORD, len, Contents::Fill(INITIAL_TOTAL))?;
    let index = builder.index_below(TOTALS);
    let value = builder.operand(WORD);
    let address = builder.address(StorageClass::CrossWorkgroup, WORD, &[totals, index.id]);

    let operands = vec![
        address.into(),
        builder.scope_operand(Scope::Device),
        builder.semantics_operand(MemorySemantics::empty()),
        value.id.into(),
    ];
    builder.emit(builder.mix.atomic, WORD, operands);
    Some(())
}
