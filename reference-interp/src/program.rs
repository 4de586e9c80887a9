//! The register program to which a kernel is lowered.
//!
//! Every value is cut into scalars, and every scalar lives in a [`Slot`]: a row with one
//! zero-extended `u64` for each lane (work-item) of a batch. Slots are assigned once, so a pure
//! step may compute lanes that are not active without harm. Only three things must respect the
//! mask: memory, the copies on an [`Edge`], and [`Op::SaveLiveOut`].
//!
//! Blocks stand in an order in which every edge leads forward, except the back edge from each
//! loop's latch, and the latch follows the whole loop. Always running the earliest block that has
//! lanes waiting therefore reunites lanes as soon as possible, and keeps them in the same
//! iteration. A barrier is then merely a check that no lane of the group is elsewhere.

use std::ops::Range;

use smallvec::SmallVec;

use crate::float::{FloatFlags, FloatOp, Format};
use crate::image::TexelType;
use crate::integer::IntOp;
use crate::signature::AddressSpace;
use crate::spirv::Site;

/// A virtual register, which holds one scalar for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BlockId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FunctionId(pub usize);

#[derive(Debug, Default)]
pub(crate) struct Program {
    /// The first function fetches the arguments and calls the entry point.
    pub functions: Vec<Function>,
    /// The number of slots.
    pub slots: u32,
    pub constants: Vec<(Slot, u64)>,
    pub undefined: Vec<Undefined>,
    pub built_ins: Vec<(Slot, BuiltIn)>,
    pub variables: Vec<Variable>,
    /// Where each argument's bytes are put for the first function to fetch.
    pub arguments: Vec<ArgumentBlock>,
    pub pointer_bits: u32,
    /// No variable lies at or above this address.
    pub free_addresses: u64,
    pub effects: Effects,
    /// If the program tracks the provenance of its pointers, what to add to a slot's number to get
    /// that of its provenance.
    pub provenance_offset: Option<u32>,
}

/// What a program can do that the machine must prepare for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effects {
    /// The kernel makes pointers from integers, or loads them from outside private memory.
    pub finds_pointers: bool,
    pub reads_constant_memory: bool,
    /// Some call makes a `restrict` promise that the kernel's own parameters do not make.
    pub has_restrict_calls: bool,
    /// Some function is marked Const or Pure.
    pub has_pure_functions: bool,
    pub has_compare_exchange: bool,
    pub writes_images: bool,
    /// Some atomic or fence may order plain accesses.
    pub synchronises: bool,
    /// The order in which work-groups run can show, so they must run in turn.
    pub order_is_observable: bool,
    /// The one commuting operation that every atomic performs, unless the order is observable.
    pub atomic: Option<Pure>,
}

/// A slot that holds an undefined value from the start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Undefined {
    pub slot: Slot,
    /// The mask of the undefined bits.
    pub bits: u64,
    pub site: Site,
}

/// A scalar that the launch determines. The numbers are axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BuiltIn {
    GlobalId(usize),
    LocalId(usize),
    GroupId(usize),
    GlobalSize(usize),
    GroupSize(usize),
    Groups(usize),
    Offset(usize),
    GlobalLinearId,
    LocalLinearId,
    Dimensions,
    SubGroupSize,
    SubGroupMaxSize,
    SubGroups,
    SubGroupId,
    SubGroupLocalId,
}

#[derive(Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub space: AddressSpace,
    pub address: u64,
    pub size: u64,
    pub writable: bool,
    pub initializer: Initializer,
    pub padding: Vec<Range<usize>>,
}

/// What a variable holds at first.
#[derive(Debug)]
pub(crate) enum Initializer {
    Undefined,
    Zero,
    Bytes {
        bytes: Vec<u8>,
        /// The offsets in `bytes` at which addresses lie.
        pointers: Vec<usize>,
    },
}

/// The memory that holds one kernel argument.
#[derive(Debug)]
pub(crate) struct ArgumentBlock {
    pub address: u64,
    pub padding: Vec<Range<usize>>,
    /// For a pointer: the size of what it points to, and the padding in that.
    pub pointee: Option<(usize, Vec<Range<usize>>)>,
    pub attributes: PointerAttributes,
}

/// What a pointer parameter's decorations promise of the memory behind it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PointerAttributes {
    /// No other pointer writes what this one reads, or accesses what it writes.
    pub unaliased: bool,
    pub unwritten: bool,
    pub alignment: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    pub blocks: Vec<Block>,
    /// The addresses of the function's variables, which live from a call to its return.
    pub variables: Vec<u64>,
    pub restricts: Vec<RestrictParameter>,
}

/// A parameter that is marked NoAlias or Restrict.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RestrictParameter {
    /// The index of its slot among the function's parameters.
    pub position: usize,
    pub site: Site,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
    /// The site of the block's terminator.
    pub site: Site,
    /// How many SPIR-V instructions the block stands for.
    pub cost: u64,
}

/// A block's terminator.
#[derive(Debug)]
pub(crate) enum Exit {
    Jump(Edge),
    Branch {
        condition: Slot,
        then: Edge,
        otherwise: Edge,
    },
    /// `cases` is sorted, and names `edges` by index; the first edge is the default.
    Switch {
        selector: Slot,
        cases: Vec<(u64, usize)>,
        edges: Vec<Edge>,
    },
    /// The edge back from a loop's latch. The latch has phis of its own, so that no copy overwrites
    /// a live value.
    BackEdge(Edge),
    Return(Vec<Slot>),
    Unreachable,
}

impl Exit {
    /// Returns the edges that leave the block.
    pub fn edges(&self) -> Vec<&Edge> {
        match self {
            Self::Jump(edge) | Self::BackEdge(edge) => vec![edge],
            Self::Branch {
                then, otherwise, ..
            } => vec![then, otherwise],
            Self::Switch { edges, .. } => edges.iter().collect(),
            Self::Return(_) | Self::Unreachable => Vec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Edge {
    pub target: BlockId,
    /// The copies into the target's phis.
    pub copies: Vec<SlotCopy>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotCopy {
    pub to: Slot,
    pub from: Slot,
}

/// One operation, with the SPIR-V instruction that it comes from.
#[derive(Debug)]
pub(crate) struct Step {
    pub op: Op,
    pub site: Site,
    /// Slots that nothing reads after this step, until they are assigned again.
    pub last_uses: SmallVec<[Slot; 4]>,
}

impl Step {
    pub fn new(op: Op, site: Site) -> Self {
        Self {
            op,
            site,
            last_uses: SmallVec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) enum Op {
    Pure {
        op: Pure,
        to: Slot,
        from: SmallVec<[Slot; 4]>,
    },
    /// Saves the active lanes of a value that is used after its loop, where later iterations would
    /// overwrite it.
    SaveLiveOut(SlotCopy),
    /// Undefined behaviour in the lanes where `when` is true.
    Trap {
        when: Slot,
        trap: Trap,
    },
    /// Copies `value`, but with `bits` undefined in the lanes where `when` is true.
    MakeUndefined {
        to: Slot,
        value: Slot,
        when: Slot,
        bits: u64,
        why: UndefReason,
    },
    /// Copies `value`. In the interval run, `bits` are open in the lanes where `when` may be true.
    MakeOpen {
        to: Slot,
        value: Slot,
        when: Slot,
        bits: u64,
    },
    /// Copies `value`, the result of an InBounds access chain from `base`, but undefined in the
    /// lanes where it lies outside its allocation.
    RequireInBounds {
        to: Slot,
        value: Slot,
        base: Slot,
    },
    /// Notes whether the `size` bytes of a 3-vector, with its fourth component, are out of bounds.
    CheckVectorEnd {
        address: Slot,
        size: u64,
    },
    Load {
        to: Slot,
        access: Access,
    },
    Store {
        value: Slot,
        access: Access,
        /// The scalar is the fourth component of a vector. Front ends store a 3-vector as a
        /// 4-vector, so an undefined value here is padding.
        is_fourth_component: bool,
    },
    /// Marks the bytes that a store of a struct or a 3-vector leaves unspecified.
    StorePadding {
        address: Slot,
        bytes: Range<usize>,
    },
    CopyMemory(Box<CopyMemory>),
    AsyncCopy(Box<AsyncCopy>),
    /// Completes the copies of the first `count` events in the array `events`.
    WaitEvents {
        count: Slot,
        events: Access,
    },
    /// Starts the body of this function, which is marked Const or Pure.
    BeginPureCall(FunctionId),
    /// Only a program that tracks provenance has these.
    Provenance(Box<ProvenanceStep>),
    /// OpLifetimeStart or OpLifetimeStop.
    Lifetime {
        address: Slot,
        starts: bool,
    },
    /// Tests whether a generic pointer points into `space`.
    IsInSpace {
        to: Slot,
        address: Slot,
        space: AddressSpace,
    },
    Atomic(Box<Atomic>),
    /// Requires that either all lanes of a group execute this step, or none.
    RequireConvergence(Scope),
    /// Orders memory, among the lanes of `execution_scope` if there is one.
    Fence {
        execution_scope: Option<Scope>,
        scope: Slot,
        semantics: Slot,
    },
    /// A reduction or a scan over the active lanes of each group.
    Reduce {
        to: Slot,
        value: Slot,
        scope: Scope,
        combine: Pure,
        identity: u64,
        over: ScanKind,
    },
    /// Reads `value` in lane `source` of the group. If that lane is not active, `bits` of the
    /// result are undefined.
    Shuffle {
        to: Slot,
        value: Slot,
        source: Slot,
        scope: Scope,
        bits: u64,
    },
    MatrixProduct(Box<MatrixProduct>),
    ReadImage(Box<PixelAccess>),
    WriteImage(Box<PixelAccess>),
    QueryImage {
        to: Slot,
        image: Slot,
        property: ImageProperty,
    },
    Call {
        function: FunctionId,
        arguments: Vec<Slot>,
        results: Vec<Slot>,
    },
    Print {
        format: Slot,
        arguments: Vec<PrintedValue>,
    },
    /// The device library's failed assert. `text` points to the text of the condition, and `file`
    /// to the file's name.
    AssertFailed {
        text: Slot,
        file: Slot,
        line: Slot,
    },
    /// Marks the end of one SPIR-V instruction, with its result. Only a program that is lowered for
    /// tracing has these.
    Observe(Option<PrintedValue>),
}

/// An operation whose result follows from its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pure {
    /// An integer operation, with the width of its operands in bits.
    Int(IntOp, u32),
    Float(FloatOp, Format, FloatFlags),
}

/// Undefined behaviour for which the lowering has emitted an explicit test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trap {
    DivisionByZero,
    DivisionOverflow,
    SignedWrap,
    UnsignedWrap,
    VectorIndex,
    FalseAssumption,
    NotUniform,
    NoSuchLane,
    ClusterSize,
    Misaligned(u64),
    PartialSubGroup,
    /// The instruction is defined only in sub-groups of this size.
    SubGroupSize(u64),
    BlockColumn,
    MemoryWidth,
    MemoryHeight,
    MemoryPitch,
    ZeroStride,
    ForbiddenWrite,
    ForbiddenRead,
}

/// Why an instruction's result is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UndefReason {
    Undef,
    NeverWritten,
    WideShift,
    WideBitField,
    OutOfRange,
    ZeroRemainder,
    NotFinite,
    BadBounds,
    BadDomain,
    LeftAllocation,
    Misaligned,
    DotOverflow,
    InactiveLane,
    NoBitSet,
    BeyondBlock,
    FilteredNotFinite,
}

/// The memory operand of a load, a store, an atomic or a copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub address: Slot,
    /// The bytes to add to the address, after the address has been checked for alignment.
    pub offset: u32,
    /// The size of the scalar: 1, 2, 4 or 8 bytes.
    pub size: u32,
    pub alignment: u64,
    /// The storage class of the pointer; `None` allows any.
    pub space: Option<AddressSpace>,
    pub contents: Contents,
}

/// What an access moves, as far as that matters to a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    /// Bits that every device must keep as they are.
    Bits,
    Float(Format),
    Pointer,
}

#[derive(Debug)]
pub(crate) struct CopyMemory {
    pub target: Access,
    pub source: Access,
    pub bytes: Slot,
}

/// A copy that a work-group makes together.
#[derive(Debug)]
pub(crate) struct AsyncCopy {
    /// The event to wait for.
    pub to: Slot,
    /// The event of an earlier copy that this one shares, or 0.
    pub event: Slot,
    pub target: Access,
    pub source: Access,
    pub element_size: u64,
    pub count: Slot,
    /// The distances between the elements, in bytes.
    pub target_stride: Slot,
    pub source_stride: Slot,
}

/// `to = a * b + c`, on matrices that are spread over the lanes of each sub-group. Each lane holds
/// one column of `b`, `c` and `to`. The rows of `a` run through the lanes one after another, and go
/// on in the next slot.
#[derive(Debug)]
pub(crate) struct MatrixProduct {
    /// The number of columns, which is the size of a sub-group.
    pub columns: usize,
    /// The number of columns of `a`, and of rows of `b`.
    pub depth: usize,
    pub a: PackedMatrix,
    pub b: PackedMatrix,
    /// One slot for each row.
    pub c: Vec<Slot>,
    pub to: Vec<Slot>,
    /// The formats of `c` and of `to`, or `None` for 32-bit integers.
    pub formats: Option<[Format; 2]>,
}

/// A factor of a [`MatrixProduct`]. A slot holds one or more elements, with the first in its low
/// bits.
#[derive(Debug)]
pub(crate) struct PackedMatrix {
    pub slots: Vec<Slot>,
    pub slot_bits: u32,
    pub element: MatrixElement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MatrixElement {
    Int {
        bits: u32,
        is_signed: bool,
    },
    Float(Format),
    /// A 32-bit float of which only ten bits of the fraction count.
    TensorFloat,
}

impl MatrixElement {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int { bits, .. } => bits,
            Self::Float(format) => format.bits(),
            Self::TensorFloat => Format::F32.bits(),
        }
    }
}

/// A read or a write of an image. An image's slot holds the number of its argument, counted from 1,
/// and a sampler's slot holds its [handle](crate::image::Sampler::handle).
#[derive(Debug)]
pub(crate) struct PixelAccess {
    pub image: Slot,
    pub sampler: Option<Slot>,
    /// One for each of the image's axes.
    pub coordinates: Vec<Slot>,
    /// The coordinates are 32-bit floats, and not signed integers.
    pub has_float_coordinates: bool,
    /// Red, green, blue and alpha, or a depth alone. A read defines them.
    pub components: Vec<Slot>,
    pub texel: TexelType,
}

impl PixelAccess {
    /// The operands that decide which pixel is accessed.
    pub fn place(&self) -> impl Iterator<Item = Slot> {
        let handles = [Some(self.image), self.sampler].into_iter().flatten();
        handles.chain(self.coordinates.iter().copied())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ImageProperty {
    /// The size along this axis.
    Size(usize),
    ChannelOrder,
    ChannelType,
}

/// The provenance of a pointer that was made from an integer. Its accesses are not checked.
pub(crate) const UNKNOWN_PROVENANCE: u64 = 1 << 63;

/// A step that tracks which `restrict` parameters a pointer is based on.
#[derive(Debug)]
pub(crate) enum ProvenanceStep {
    /// Makes the promises of the kernel's parameters, which hold for the whole launch.
    BeginLaunch(Vec<RestrictArgument>),
    /// Makes the promises of the call that follows.
    BeginCall(Vec<RestrictArgument>),
    /// Ends that many promises, and takes them out of the provenance in `results`.
    EndCall { promises: usize, results: Vec<Slot> },
    /// Follows the load of a pointer.
    Load { to: Slot, access: Access },
    /// Follows the store of a pointer.
    Store { value: Slot, access: Access },
}

/// The argument for a `restrict` parameter.
#[derive(Debug)]
pub(crate) struct RestrictArgument {
    /// The OpFunctionParameter.
    pub parameter: Site,
    pub pointer: Slot,
    /// Receives the provenance that the pointer has within the call.
    pub provenance: Slot,
}

#[derive(Debug)]
pub(crate) struct Atomic {
    pub kind: AtomicKind,
    pub to: Slot,
    pub access: Access,
    pub value: Slot,
    pub scope: Slot,
    pub semantics: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AtomicKind {
    Load,
    /// An exchange, or a store.
    Exchange,
    CompareExchange {
        expected: Slot,
    },
    Update(Pure),
}

/// An execution or memory scope, in order from the narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Item,
    SubGroup,
    Group,
    Device,
}

impl Scope {
    /// Decodes a SPIR-V scope operand. Any other scope counts as the whole device.
    pub fn from_word(word: u64) -> Self {
        const WORKGROUP: u64 = 2;
        const SUBGROUP: u64 = 3;
        const INVOCATION: u64 = 4;
        match word {
            INVOCATION => Self::Item,
            SUBGROUP => Self::SubGroup,
            WORKGROUP => Self::Group,
            _ => Self::Device,
        }
    }
}

/// The bits of a memory semantics operand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Semantics(pub u64);

impl Semantics {
    const ACQUIRE: u64 = 0x2;
    const RELEASE: u64 = 0x4;
    const ACQUIRE_RELEASE: u64 = 0x8;
    const SEQUENTIALLY_CONSISTENT: u64 = 0x10;
    pub const LOCAL: u64 = 0x100;
    pub const GLOBAL: u64 = 0x200;
    pub const IMAGE: u64 = 0x800;

    pub fn acquires(self) -> bool {
        self.0 & (Self::ACQUIRE | Self::ACQUIRE_RELEASE | Self::SEQUENTIALLY_CONSISTENT) != 0
    }

    pub fn releases(self) -> bool {
        self.0 & (Self::RELEASE | Self::ACQUIRE_RELEASE | Self::SEQUENTIALLY_CONSISTENT) != 0
    }
}

/// The lanes whose values a lane's reduction combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScanKind {
    Reduce,
    Inclusive,
    Exclusive,
    Cluster(usize),
}

/// A value to be printed, as the slot and the type of each of its scalars.
#[derive(Debug)]
pub(crate) struct PrintedValue(pub Vec<(Slot, Scalar)>);

/// The type of a scalar. The numbers are widths in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    Int(u32),
    Float(Format),
    Pointer(u32),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(bits) | Self::Pointer(bits) => bits,
            Self::Float(format) => format.bits(),
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }
}

impl Pure {
    /// Evaluates the operation for one lane.
    pub fn scalar(self, operands: &[u64]) -> u64 {
        let operand = |position: usize| operands.get(position).copied().unwrap_or(0);
        match self {
            Self::Int(op, bits) => op.scalar(bits, [operand(0), operand(1), operand(2)]),
            Self::Float(op, format, _) => op.scalar(format, operands),
        }
    }

    pub fn result_bits(self) -> u32 {
        match self {
            Self::Int(op, bits) => op.result_bits(bits),
            Self::Float(op, format, _) => op.result_bits(format),
        }
    }
}
