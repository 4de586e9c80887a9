//! Loads, stores and prefetches of 2-D blocks: SPV_INTEL_2d_block_io, and the functions that do the
//! same.
//!
//! Each lane moves its own elements with ordinary loads and stores. Outside the matrix, it uses a
//! private variable instead, from which a load gets a zero.

use rspirv::dr::Instruction;
use rspirv::spirv::Op as Opcode;

use super::block_shapes::{BLOCK_FUNCTION_PREFIX, BlockAction, BlockShape};
use super::builder::{SLOT_BITS, Signedness};
use super::operands::Pointer;
use super::{Inst, LowerResult, Lowerer, invalid, unsupported};
use crate::integer::IntOp;
use crate::program::{
    Access, Contents, Initializer, Scalar, Scope, Slot, Trap, UndefReason, Variable,
};
use crate::signature::AddressSpace;
use crate::spirv::{IndexedModule, Operands};

/// The start of the name of IGC's own function. The type of its data follows.
pub(super) const IGC_BLOCK_WRITE: &str = "llvm.genx.GenISA.LSC2DBlockWrite.";
/// The only size of sub-group in which OpenCL defines these instructions.
const LISTED_SUB_GROUP_SIZE: u64 = 16;
const BASE_ALIGNMENT: u64 = 64;
const PITCH_ALIGNMENT: u64 = 16;
const MIN_WIDTH_BYTES: u64 = 64;
/// The greatest width in bytes, and the greatest height in rows.
const MAX_EXTENT: u64 = 1 << 24;
/// No hardware moves more than 2,048 bytes at once.
const MAX_BLOCK_ELEMENTS: u64 = 1 << 13;

/// A matrix in memory, and a place in it. The numbers are extended to 64 bits.
struct Region {
    base: Slot,
    width_bytes: Slot,
    height: Slot,
    pitch: Slot,
    x: Slot,
    y: Slot,
}

/// One element of each lane.
struct Element {
    /// Where it lies in the matrix, or else in the private variable.
    access: Access,
    /// Whether the block has run out before it reaches this lane.
    is_missing: Slot,
}

impl Lowerer<'_> {
    /// Lowers one of the OpSubgroup2DBlock instructions.
    pub(super) fn block_2d_instruction(&mut self, inst: &Inst) -> LowerResult<()> {
        let action = match inst.op {
            Opcode::Subgroup2DBlockLoadTransformINTEL => BlockAction::LoadTransformed,
            Opcode::Subgroup2DBlockLoadTransposeINTEL => BlockAction::LoadTransposed,
            Opcode::Subgroup2DBlockPrefetchINTEL => BlockAction::Prefetch,
            Opcode::Subgroup2DBlockStoreINTEL => BlockAction::Store,
            _ => BlockAction::Load,
        };
        let shape = BlockShape {
            action,
            element_bytes: self.constant_operand(inst, 0, "Element Size")?,
            width: self.constant_operand(inst, 1, "Block Width")?,
            height: self.constant_operand(inst, 2, "Block Height")?,
            count: self.constant_operand(inst, 3, "Block Count")?,
        };
        let lanes = self.lanes_of_block();
        match action {
            BlockAction::Store => self.block_2d(inst, shape, lanes, 5, 4),
            _ => self.block_2d(inst, shape, lanes, 4, 9),
        }
    }

    /// Lowers a call to one of OpenCL C's `intel_sub_group_2d_block` functions.
    pub(super) fn call_block_2d(&mut self, inst: &Inst, shape: BlockShape) -> LowerResult<()> {
        self.block_2d(inst, shape, LISTED_SUB_GROUP_SIZE, 1, 6)
    }

    /// Lowers a call to IGC's own `GenISA.LSC2DBlockWrite`, which Triton makes for the shapes that
    /// OpenCL lacks. It takes the matrix's sizes less one, and the data as a value.
    pub(super) fn call_igc_block_write(&mut self, inst: &Inst) -> LowerResult<()> {
        let shape = BlockShape {
            action: BlockAction::Store,
            element_bytes: self.constant_operand(inst, 7, "element size")? / 8,
            width: self.constant_operand(inst, 8, "tile width")?,
            height: self.constant_operand(inst, 9, "tile height")?,
            count: self.constant_operand(inst, 10, "number of blocks")?,
        };
        let lanes = self.lanes_of_block();
        check_shape(shape, lanes)?;
        let data = self.components(inst, 14)?;
        let mut is_plain = u64::from(data.shape.scalar.bytes()) == shape.element_bytes
            && data.shape.len as u64 == shape.count * shape.distribution(lanes).values_per_lane()
            && shape.width <= lanes;
        for position in [11, 12] {
            let flag = self.scalar_operand(inst, position, Scalar::Bool)?;
            is_plain &= self.builder.as_constant(flag) == Some(0);
        }
        if !is_plain {
            return Err(unsupported(
                "this form of IGC's own function for writing a 2-D block",
            ));
        }
        self.note_unlisted_form("IGC's own function for writing a 2-D block".to_owned());

        let address = self.int_operand(inst, 1)?;
        let mut numbers = Vec::new();
        for (position, bias) in [(2, 1), (3, 1), (4, 1), (5, 0), (6, 0)] {
            let number = self.signed_operand(inst, position)?;
            numbers.push(self.builder.int_imm(IntOp::Add, SLOT_BITS, number, bias));
        }
        self.builder.program.effects.finds_pointers = true;
        let region = Region {
            base: self
                .builder
                .int(IntOp::ToPointer, address.bits, &[address.slot]),
            width_bytes: numbers[0],
            height: numbers[1],
            pitch: numbers[2],
            x: numbers[3],
            y: numbers[4],
        };
        self.check_region(&region, shape, lanes);
        for (element, &value) in self
            .elements(&region, shape, lanes)?
            .iter()
            .zip(data.slots.iter())
        {
            self.builder.store(element.access, value);
        }
        Ok(())
    }

    /// The size of the sub-groups that share a block: the kernel's required one, or OpenCL's.
    fn lanes_of_block(&self) -> u64 {
        let required = self.needs.sub_group_size;
        required.map_or(LISTED_SUB_GROUP_SIZE, u64::from)
    }

    /// The matrix's base, width, height, pitch and coordinate are the operands from `first` on. The
    /// pointer to the lane's own elements is at `private`.
    fn block_2d(
        &mut self,
        inst: &Inst,
        shape: BlockShape,
        lanes: u64,
        first: usize,
        private: usize,
    ) -> LowerResult<()> {
        check_shape(shape, lanes)?;
        if !shape.is_listed() || lanes != LISTED_SUB_GROUP_SIZE {
            self.note_unlisted_form(format!("{shape}, in sub-groups of {lanes}"));
        }
        let region = self.region_operands(inst, first)?;
        self.check_region(&region, shape, lanes);
        if shape.action == BlockAction::Prefetch {
            return Ok(());
        }

        let private = self.pointer_operand(inst, private)?;
        if private.space != AddressSpace::Private {
            return Err(invalid(
                "a work-item's part of a 2-D block must be in Function memory",
            ));
        }
        let elements = self.elements(&region, shape, lanes)?;
        if shape.action == BlockAction::Store {
            for (index, element) in (0..).zip(elements) {
                let value = self.builder.load(own_element(&private, shape, index));
                self.builder.store(element.access, value);
            }
            return Ok(());
        }

        let is_disputed = shape.distribution(lanes).is_interleaved;
        if is_disputed {
            self.diagnostics.warn(format!(
                "for {shape}, Intel's compiler and the specification deal the elements out \
                 differently; the reference follows the compiler, and blames no device for them"
            ));
        }
        let is_open = self.builder.constant(is_disputed.into());
        let bits = 8 * shape.element_bytes as u32;
        for (index, element) in (0..).zip(elements) {
            let value = self.builder.load(element.access);
            let value = self.builder.make_open(value, bits, is_open);
            let value = self.builder.make_undefined(
                value,
                bits,
                element.is_missing,
                UndefReason::BeyondBlock,
            );
            self.builder
                .store(own_element(&private, shape, index), value);
        }
        Ok(())
    }

    fn region_operands(&mut self, inst: &Inst, first: usize) -> LowerResult<Region> {
        let base = self.pointer_operand(inst, first)?;
        if base.space != AddressSpace::Global {
            return Err(invalid("the matrix must be in CrossWorkgroup memory"));
        }
        let coordinate = self.components(inst, first + 4)?;
        let (&[x, y], Scalar::Int(bits)) = (&coordinate.slots[..], coordinate.shape.scalar) else {
            return Err(invalid("its Coordinate must be a vector of two integers"));
        };
        if bits != 32 {
            self.note_unlisted_form(format!(
                "a 2-D block at a coordinate of {}",
                coordinate.shape
            ));
        }
        Ok(Region {
            base: base.address,
            width_bytes: self.signed_operand(inst, first + 1)?,
            height: self.signed_operand(inst, first + 2)?,
            pitch: self.signed_operand(inst, first + 3)?,
            x: self.builder.resize(x, bits, SLOT_BITS, Signedness::Signed),
            y: self.builder.resize(y, bits, SLOT_BITS, Signedness::Signed),
        })
    }

    fn signed_operand(&mut self, inst: &Inst, position: usize) -> LowerResult<Slot> {
        let value = self.int_operand(inst, position)?;
        if value.bits != 32 {
            self.note_unlisted_form(format!(
                "a 2-D block in a matrix whose sizes have {} bits",
                value.bits
            ));
        }
        Ok(self
            .builder
            .resize(value.slot, value.bits, SLOT_BITS, Signedness::Signed))
    }

    /// Emits the checks of the extension's section "Restrictions".
    fn check_region(&mut self, region: &Region, shape: BlockShape, lanes: u64) {
        self.needs.blocks_2d = true;
        self.require_full_sub_group(lanes);
        let &Region {
            base,
            width_bytes,
            height,
            pitch,
            x,
            y,
        } = region;
        for operand in [base, width_bytes, height, pitch, x, y] {
            self.require_uniform(Scope::SubGroup, operand);
        }

        let builder = &mut self.builder;
        for (value, multiple, trap) in [
            (base, BASE_ALIGNMENT, Trap::Misaligned(BASE_ALIGNMENT)),
            (x, (4 / shape.element_bytes).max(1), Trap::BlockColumn),
            (width_bytes, shape.element_bytes.max(4), Trap::MemoryWidth),
            (pitch, PITCH_ALIGNMENT, Trap::MemoryPitch),
        ] {
            let remainder = builder.int_imm(IntOp::And, SLOT_BITS, value, multiple - 1);
            builder.trap(remainder, trap);
        }
        for (value, least, trap) in [
            (width_bytes, MIN_WIDTH_BYTES, Trap::MemoryWidth),
            (height, 1, Trap::MemoryHeight),
        ] {
            let excess = builder.int_imm(IntOp::Sub, SLOT_BITS, value, least);
            let is_out_of_range = builder.at_least(excess, MAX_EXTENT - least + 1);
            builder.trap(is_out_of_range, trap);
        }
        let rows_overlap = builder.int(IntOp::SLt, SLOT_BITS, &[pitch, width_bytes]);
        builder.trap(rows_overlap, Trap::MemoryPitch);
    }

    /// Emits the address of each of a lane's elements, in the order in which the lane holds them.
    fn elements(
        &mut self,
        region: &Region,
        shape: BlockShape,
        lanes: u64,
    ) -> LowerResult<Vec<Element>> {
        let distribution = shape.distribution(lanes);
        let packing = shape.packing();
        self.count_scalars((shape.count * distribution.values_per_lane() * packing) as usize)?;
        let outside = self.zeroed_variable()?;

        // A lane's place differs from the first lane's by the same amount for all its values.
        let lane = self.own_lane(Scope::SubGroup);
        let builder = &mut self.builder;
        let first_value = builder.int_imm(IntOp::Mul, SLOT_BITS, lane, distribution.lane_stride());
        let own_line = builder.int_imm(
            IntOp::UDiv,
            SLOT_BITS,
            first_value,
            distribution.line_length,
        );
        let own_place = builder.int_imm(
            IntOp::And,
            SLOT_BITS,
            first_value,
            distribution.line_length - 1,
        );

        let mut elements = Vec::new();
        for block in 0..shape.count {
            for index in 0..distribution.values_per_lane() {
                let (line, place) = distribution.place_in_first_lane(index);
                let line = self.builder.int_imm(IntOp::Add, SLOT_BITS, own_line, line);
                let place = self
                    .builder
                    .int_imm(IntOp::Add, SLOT_BITS, own_place, place);
                let is_last = index + 1 == distribution.values_per_lane();
                let is_missing = if is_last {
                    self.builder.at_least(line, distribution.lines)
                } else {
                    self.builder.constant(0)
                };

                let (first_row, column) = match shape.action {
                    BlockAction::LoadTransposed => (place, line),
                    _ => (
                        self.builder.int_imm(IntOp::Mul, SLOT_BITS, line, packing),
                        place,
                    ),
                };
                for packed_row in 0..packing {
                    let row = self
                        .builder
                        .int_imm(IntOp::Add, SLOT_BITS, first_row, packed_row);
                    let address = self.element_address(
                        region,
                        shape,
                        block * shape.width,
                        [column, row],
                        outside,
                    );
                    elements.push(Element {
                        access: any_access(address, shape.element_bytes),
                        is_missing,
                    });
                }
            }
        }
        Ok(elements)
    }

    /// Emits the address of an element of the block that starts `skipped` columns after the first.
    /// It is `outside` for an element that is padding, or that is not in the matrix.
    fn element_address(
        &mut self,
        region: &Region,
        shape: BlockShape,
        skipped: u64,
        [column, row]: [Slot; 2],
        outside: Slot,
    ) -> Slot {
        let builder = &mut self.builder;
        let x = builder.int(IntOp::Add, SLOT_BITS, &[region.x, column]);
        let x = builder.int_imm(IntOp::Add, SLOT_BITS, x, skipped);
        let x_bytes = builder.int_imm(IntOp::Mul, SLOT_BITS, x, shape.element_bytes);
        let y = builder.int(IntOp::Add, SLOT_BITS, &[region.y, row]);

        // A negative coordinate counts as a very large one.
        let mut is_inside = builder.constant(1);
        let (width, height) = (
            builder.constant(shape.width),
            builder.constant(shape.height),
        );
        for (value, limit) in [
            (column, width),
            (row, height),
            (x_bytes, region.width_bytes),
            (y, region.height),
        ] {
            let is_below = builder.int(IntOp::ULt, SLOT_BITS, &[value, limit]);
            is_inside = builder.and(is_inside, is_below);
        }

        let row_offset = builder.int(IntOp::Mul, SLOT_BITS, &[y, region.pitch]);
        let offset = builder.int(IntOp::Add, SLOT_BITS, &[row_offset, x_bytes]);
        let address = self.offset_address_unsigned(region.base, offset, 1);
        self.builder
            .select(self.declarations.pointer_bits, is_inside, address, outside)
    }

    /// Clears the function's spare variable, which has room for any element, and returns its
    /// address.
    fn zeroed_variable(&mut self) -> LowerResult<Slot> {
        let Some(&address) = self.declarations.spare_addresses.get(&self.frame.id) else {
            return Err(unsupported(
                "a 2-D block in a module with so many variables",
            ));
        };
        if !self.frame.function.variables.contains(&address) {
            self.frame.function.variables.push(address);
            self.builder.program.variables.push(Variable {
                name: "outside the matrix".to_owned(),
                space: AddressSpace::Private,
                address,
                size: size_of::<u64>() as u64,
                writable: true,
                initializer: Initializer::Undefined,
                padding: Vec::new(),
            });
        }

        let address = self.builder.constant(address);
        let zero = self.builder.constant(0);
        self.builder
            .store(any_access(address, size_of::<u64>() as u64), zero);
        Ok(address)
    }
}

/// Whether an instruction loads or stores a 2-D block, or calls a function that may.
pub(super) fn moves_2d_block(module: IndexedModule, instruction: &Instruction) -> bool {
    match instruction.class.opcode {
        Opcode::Subgroup2DBlockLoadINTEL
        | Opcode::Subgroup2DBlockLoadTransformINTEL
        | Opcode::Subgroup2DBlockLoadTransposeINTEL
        | Opcode::Subgroup2DBlockStoreINTEL => true,
        Opcode::FunctionCall => {
            let callee = instruction.operands.id(0);
            let name = callee.and_then(|id| module.decorations_of(id).import_name());
            name.is_some_and(|name| {
                name.contains(BLOCK_FUNCTION_PREFIX) || name.starts_with(IGC_BLOCK_WRITE)
            })
        }
        _ => false,
    }
}

/// An access to bits that may lie in any address space.
fn any_access(address: Slot, size: u64) -> Access {
    Access {
        address,
        offset: 0,
        size: size as u32,
        alignment: 1,
        space: None,
        contents: Contents::Bits,
    }
}

fn check_shape(shape: BlockShape, lanes: u64) -> LowerResult<()> {
    if !matches!(shape.element_bytes, 1 | 2 | 4 | 8) {
        return Err(invalid("its Element Size must be 1, 2, 4 or 8"));
    }
    if !shape.width.is_multiple_of((4 / shape.element_bytes).max(1)) {
        return Err(invalid(
            "a row of its block must be a multiple of four bytes",
        ));
    }
    let elements = shape
        .width
        .saturating_mul(shape.height)
        .saturating_mul(shape.count);
    let cannot_pack = shape.action == BlockAction::LoadTransformed && shape.packing() == 1;
    if !(1..=MAX_BLOCK_ELEMENTS).contains(&elements) || cannot_pack || !lanes.is_power_of_two() {
        return Err(unsupported(format!("{shape}, in sub-groups of {lanes}")));
    }
    Ok(())
}

/// The access to the element with this index in a lane's private memory.
fn own_element(private: &Pointer, shape: BlockShape, index: u64) -> Access {
    let size = shape.element_bytes;
    private.access(index * size, Scalar::Int(8 * size as u32), size)
}
