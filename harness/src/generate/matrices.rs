//! Productions for Intel's products of matrices and its loads and stores of 2-D blocks.
//!
//! They call the functions of OpenCL C, which every release of Intel's compiler and of `spirv-val`
//! takes. The matrices hold integers, so that their products are exact.

use rspirv::spirv::Op::{
    CompositeConstruct, Decorate, Function, FunctionCall, FunctionParameter, IAdd, TypeFunction,
    TypeVoid,
};
use rspirv::spirv::{BuiltIn, Capability, Decoration, FunctionControl, LinkageType, StorageClass};

use super::builder::{Builder, Value, WORD};
use super::data_type::DataType;
use super::knobs::Knob;
use super::places::Place;
use super::production::{Family, Production};
use crate::case::{Contents, Expression, Quantity};
use crate::ir::{self, Id, InstructionExt, Scalar, Shape, definition, refs};

pub const FAMILY: Family = Family {
    knob: Some(Knob::Matrices),
    productions: &[
        Production::new("matrix-product", 5, product),
        Production::new("block-2d-load", 2, block_load),
        Production::new("block-2d-store", 2, block_store),
    ],
};

/// 2-D blocks need sub-groups of this size, and those here are as many elements wide.
const BLOCK_WIDTH: u32 = 16;
/// The bytes in a row of a matrix in memory, which is the least that is allowed.
const ROW_BYTES: u32 = 64;

/// Calls a function that the driver supplies. `arguments` has each argument after its type.
fn call_import(builder: &mut Builder, name: &str, result: Id, arguments: &[(Id, Id)]) -> Id {
    builder.ir.require(Capability::Linkage);
    let declared = builder
        .ir
        .globals_with(Decorate)
        .filter(|decoration| decoration.string_at(2) == Some(name))
        .filter_map(|decoration| decoration.id_at(0))
        .find(|&function| builder.ir.function(function).is_some());
    let function = declared.unwrap_or_else(|| {
        let types = arguments.iter().map(|&(ty, _)| ty);
        declare_import(builder, name, result, &Vec::from_iter(types))
    });

    let mut operands = refs([function]);
    operands.extend(refs(arguments.iter().map(|&(_, argument)| argument)));
    builder.emit_typed(FunctionCall, result, operands)
}

fn declare_import(builder: &mut Builder, name: &str, result: Id, parameters: &[Id]) -> Id {
    let module = &mut builder.ir;
    let id = module.fresh_id();
    let signature = [&[result], parameters].concat();
    let ty = module.declare(TypeFunction, None, refs(signature));
    let operands = vec![FunctionControl::NONE.into(), ty.into()];
    let function = ir::Function {
        head: definition(Function, Some(result), id, operands),
        parameters: parameters
            .iter()
            .map(|&ty| module.new_value(FunctionParameter, ty, Vec::new()))
            .collect(),
        blocks: Vec::new(),
    };
    module.functions.push(function);
    module.decorate(
        id,
        Decoration::LinkageAttributes,
        [name.into(), LinkageType::Import.into()],
    );
    id
}

/// Mangles the name of an overloaded function. The parameters are mangled already.
fn mangled(name: &str, parameters: &[String]) -> String {
    let mut symbol = format!("_Z{}{name}", name.len());
    let mut vectors: Vec<&String> = Vec::new();
    for parameter in parameters {
        // A vector type that comes again is written as a reference to its first use.
        match vectors.iter().position(|&earlier| earlier == parameter) {
            Some(0) => symbol += "S_",
            Some(position) => symbol += &format!("S{}_", position - 1),
            None => {
                symbol += parameter;
                if parameter.starts_with("Dv") {
                    vectors.push(parameter);
                }
            }
        }
    }
    symbol
}

fn mangled_integers(shape: Shape, is_signed: bool) -> String {
    let letter = match (shape.scalar.bits(), is_signed) {
        (16, true) => 's',
        (16, false) => 't',
        (_, true) => 'i',
        (_, false) => 'j',
    };
    match shape.lanes {
        1 => letter.to_string(),
        lanes => format!("Dv{lanes}_{letter}"),
    }
}

/// Multiplies matrices of bytes that are packed into the values in scope, and adds a third.
fn product(builder: &mut Builder) -> Option<()> {
    builder.expect_whole_sub_group()?;
    let rows = builder.pick(&[1, 2, 4, 8]);
    // The 32 bytes of a row of the first factor are spread over the sub-group.
    let row_share = Scalar::Int(32 * 8 / builder.mix.sub_group_size?);
    let sum = WORD.scalar.with_lanes(rows);
    let factors = [row_share.with_lanes(rows), WORD.scalar.with_lanes(8)];

    let mut name = "intel_sub_group".to_owned();
    let mut parameters = Vec::new();
    let mut arguments = Vec::new();
    for shape in factors {
        let is_signed = builder.random.bool();
        name += if is_signed { "_i8" } else { "_u8" };
        parameters.push(mangled_integers(shape, is_signed));
        arguments.push(typed(builder, |builder| builder.operand(shape)));
    }
    name += "_matrix_mad_k32";
    parameters.push(mangled_integers(sum, true));
    arguments.push(typed(builder, |builder| builder.operand_or_constant(sum)));

    let result = builder.ir.shape_type(sum);
    let id = call_import(builder, &mangled(&name, &parameters), result, &arguments);
    builder.add_to_pool(Value { id, shape: sum });
    Some(())
}

/// Returns the type and the id of the value that `make` gives.
fn typed(builder: &mut Builder, make: impl FnOnce(&mut Builder) -> Value) -> (Id, Id) {
    let value = make(builder);
    (builder.ir.shape_type(value.shape), value.id)
}

/// The part of a matrix in memory that a sub-group loads or stores.
struct Block {
    element: Shape,
    rows: u32,
}

impl Block {
    fn draw(builder: &mut Builder) -> Option<Self> {
        builder.expect_whole_sub_group()?;
        if builder.mix.sub_group_size != Some(BLOCK_WIDTH) || !builder.has_room_for_arguments() {
            return None;
        }
        Some(Self {
            element: Scalar::Int(builder.pick(&[16, 32])).with_lanes(1),
            rows: builder.pick(&[1, 2, 4, 8]),
        })
    }

    fn elements_in_row(&self) -> u32 {
        ROW_BYTES * 8 / self.element.scalar.bits()
    }

    /// Declares the private array that holds a work-item's column of the block.
    fn add_column(&self, builder: &mut Builder) -> Place {
        let element = DataType::Numbers(self.element);
        let array = builder.add_private_object(&DataType::Array(element.clone().into(), self.rows));
        builder.reinterpret(&array, &element)
    }

    /// Calls the function for this verb, on a matrix of `height` rows.
    fn transfer(
        &self,
        builder: &mut Builder,
        verb: &str,
        matrix: Id,
        height: Value,
        corner: [Value; 2],
    ) {
        let column = self.add_column(builder);
        let bits = self.element.scalar.bits();
        let name = format!(
            "intel_sub_group_2d_block_{verb}_{bits}b_{}r{BLOCK_WIDTH}x1c",
            self.rows
        );
        let pointee = mangled_integers(self.element, false);
        let symbol = mangled(&name, &[format!("PU3AS1viiiDv2_iP{pointee}")]);

        let byte = Scalar::Int(8).with_lanes(1);
        let global = StorageClass::CrossWorkgroup;
        let matrix = Place::new(matrix, global, DataType::Numbers(self.element));
        let base = builder.reinterpret(&matrix, &DataType::Numbers(byte));
        let width = typed(builder, |builder| builder.splat(WORD, ROW_BYTES.into()));
        let arguments = [
            (builder.pointer_to(global, &base.ty), base.pointer),
            width,
            typed(builder, |_| height),
            width,
            typed(builder, |builder| {
                builder.op(CompositeConstruct, WORD.scalar.with_lanes(2), &corner)
            }),
            (builder.pointer_to(column.class, &column.ty), column.pointer),
        ];
        let void = builder.ir.declare(TypeVoid, None, Vec::new());
        call_import(builder, &symbol, void, &arguments);
    }
}

/// Loads a block from a corner that depends on the sub-group, and may hang over the matrix's edge.
fn block_load(builder: &mut Builder) -> Option<()> {
    const HEIGHT: u32 = 10;
    let block = Block::draw(builder)?;
    let len = Expression::Literal((HEIGHT * block.elements_in_row()).into());
    let source = builder.random_buffer("", block.element.scalar.element()?, len);
    let matrix = builder.add_buffer("matrix", block.element, source.len.value, source.contents)?;

    let column = builder.pick(&[0, 0, 2, 8]);
    let column = builder.splat(WORD, column);
    let sub_group = builder.sub_group_built_in(BuiltIn::SubgroupId);
    let shift = builder.random.u64(..7);
    let row = builder.binary_with_constant(IAdd, sub_group, shift);
    let height = builder.splat(WORD, HEIGHT.into());
    block.transfer(builder, "read", matrix, height, [column, row]);
    Some(())
}

/// Stores a block in the sub-group's own rows of a matrix that has a row for each work-item.
fn block_store(builder: &mut Builder) -> Option<()> {
    let block = Block::draw(builder)?;
    let len = Quantity::ITEMS.times(block.elements_in_row().into());
    let matrix = builder.add_buffer("matrix", block.element, len, Contents::Fill(0))?;

    let start = builder.start_of_sub_group();
    let row = builder.resize(start, WORD.scalar);
    let column = builder.splat(WORD, 0);
    let height = builder.binary_with_constant(IAdd, row, BLOCK_WIDTH.into());
    block.transfer(builder, "write", matrix, height, [column, row]);
    Some(())
}
