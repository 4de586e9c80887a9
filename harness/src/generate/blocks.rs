//! Productions in which a full sub-group reads or writes a block of a buffer.

use rspirv::spirv::Op::*;
use rspirv::spirv::{BuiltIn, Capability, StorageClass};

use super::builder::{Builder, SIZE, Value};
use super::kernel::len_for_work_items;
use super::knobs::Knob;
use super::production::{Family, Production};
use super::sub_groups;
use crate::case::Contents;
use crate::ir::{Id, Scalar, Shape, refs};

pub const FAMILY: Family = Family {
    knob: Some(Knob::Blocks),
    productions: &[
        Production::new("block-read", 4, block_read),
        Production::new("block-write", 3, block_write),
        sub_groups::SHUFFLE,
    ],
};

impl Builder {
    /// Computes the position in the launch of the sub-group's first work-item.
    pub fn start_of_sub_group(&mut self) -> Value {
        let lane = self.sub_group_built_in(BuiltIn::SubgroupLocalInvocationId);
        let lane = self.op(UConvert, SIZE, &[lane]);
        self.binary(ISub, self.kernel.global_index, lane)
    }
}

/// Chooses the type that each work-item gets or gives, if a block can be used here.
fn block_shape(builder: &mut Builder) -> Option<Shape> {
    builder.expect_whole_sub_group()?;
    if !builder.has_room_for_arguments() {
        return None;
    }
    builder.require_extension(
        "SPV_INTEL_subgroups",
        Capability::SubgroupBufferBlockIOINTEL,
    );
    let scalar = Scalar::Int(builder.pick(&[16, 32, 32]));
    Some(scalar.with_lanes(builder.pick(&[1, 2, 4, 8])))
}

/// Adds a buffer with a block for each sub-group, and returns the address of this one's.
fn own_block(builder: &mut Builder, shape: Shape, contents: Contents) -> Option<Id> {
    let element = shape.scalar.with_lanes(1);
    let buffer = builder.add_buffer("blocks", element, len_for_work_items(shape), contents)?;
    let start = builder.start_of_sub_group();
    let offset = builder.binary_with_constant(IMul, start, shape.lanes.into());
    Some(builder.address(StorageClass::CrossWorkgroup, element, &[buffer, offset.id]))
}

fn block_read(builder: &mut Builder) -> Option<()> {
    let shape = block_shape(builder)?;
    let source = builder.random_buffer("", shape.scalar.element()?, len_for_work_items(shape));
    let address = own_block(builder, shape, source.contents)?;
    let value = builder.emit(SubgroupBlockReadINTEL, shape, refs([address]));
    builder.add_to_pool(value);
    Some(())
}

fn block_write(builder: &mut Builder) -> Option<()> {
    let shape = block_shape(builder)?;
    let address = own_block(builder, shape, Contents::Fill(0))?;
    let value = builder.operand(shape);
    builder.emit_statement(SubgroupBlockWriteINTEL, refs([address, value.id]));
    Some(())
}
