//! The register program to which a kernel is lowered.
//!
//! Every value is cut into scalars, and every scalar lives in a [`Slot`]: a row with one zero-extended `u64` for each
//! lane (work-item) of a batch. Slots are assigned once, so a pure step may compute lanes that are not active without
//! harm. Only three things must respect the mask: memory, the copies on an [`Edge`], and [`Op::SaveLiveOut`].
//!
//! Blocks stand in an order in which every edge leads forward, but for one from each loop's latch, which follows the
//! whole loop. Always running the earliest block that has lanes waiting therefore reunites lanes as soon as possible, and
//! keeps them in the same iteration; a barrier is then merely a check that no lane of the group is elsewhere.

use std::ops::Range;

use smallvec::SmallVec;

use crate::float::{FloatFlags, FloatOp, Format};
use crate::integer::IntOp;
use crate::signature::AddressSpace;
use crate::spirv::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BlockId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FunctionId(pub usize);

#[derive(Debug, Default)]
pub(crate) struct Program {
    /// The first fetches the arguments and calls the entry point.
    pub functions: Vec<Function>,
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
}

/// What a program can do that the machine must prepare for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effects {
    /// The kernel can tell one address from another.
    pub observes_addresses: bool,
    /// Some atomic or fence may order plain accesses.
    pub synchronises: bool,
    /// The order in which work-groups run can show, so they must run in turn.
    pub order_is_observable: bool,
    /// What every atomic does, unless the order shows.
    pub atomic: Option<Pure>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Undefined {
    pub slot: Slot,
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
        pointers: Vec<usize>,
    },
}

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
    pub unaliased: bool,
    pub unwritten: bool,
    pub alignment: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    pub blocks: Vec<Block>,
    /// The addresses of its variables, which live from a call to its return.
    pub variables: Vec<u64>,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
    /// That of the terminator.
    pub site: Site,
    /// How many SPIR-V instructions it stands for.
    pub cost: u64,
}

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
    /// The way back from a loop's latch, which has phis of its own so that no copy overwrites a live value.
    BackEdge(Edge),
    Return(Vec<Slot>),
    Unreachable,
}

#[derive(Debug)]
pub(crate) struct Edge {
    pub target: BlockId,
    /// Into the target's phis.
    pub copies: Vec<SlotCopy>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotCopy {
    pub to: Slot,
    pub from: Slot,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub op: Op,
    pub site: Site,
}

#[derive(Debug)]
pub(crate) enum Op {
    Pure {
        op: Pure,
        to: Slot,
        from: SmallVec<[Slot; 4]>,
    },
    /// Saves the active lanes of a value that is used after its loop, where later iterations would overwrite it.
    SaveLiveOut(SlotCopy),
    /// Undefined behaviour in the lanes where `when` is true.
    Trap {
        when: Slot,
        trap: Trap,
    },
    /// `value`, but with `bits` undefined in the lanes where `when` is true.
    MakeUndefined {
        to: Slot,
        value: Slot,
        when: Slot,
        bits: u64,
        why: UndefReason,
    },
    Load {
        to: Slot,
        access: Access,
    },
    /// `fourth_lane`: front ends store a 3-vector as a 4-vector, so an undefined value here is padding.
    Store {
        value: Slot,
        access: Access,
        fourth_lane: bool,
    },
    /// Bytes that a store of a struct or a 3-vector leaves unspecified.
    StorePadding {
        address: Slot,
        bytes: Range<usize>,
    },
    CopyMemory(Box<CopyMemory>),
    Lifetime {
        address: Slot,
        starts: bool,
    },
    /// Whether a generic pointer points into `space`.
    IsInSpace {
        to: Slot,
        address: Slot,
        space: AddressSpace,
    },
    Atomic(Box<Atomic>),
    /// Requires that all of a group be here, or none.
    RequireConvergence(Scope),
    /// Orders memory, among the lanes of `execution_scope` if there is one.
    Fence {
        execution_scope: Option<Scope>,
        scope: Slot,
        semantics: Slot,
    },
    Reduce {
        to: Slot,
        value: Slot,
        scope: Scope,
        combine: Pure,
        identity: u64,
        over: ScanKind,
    },
    /// The value in lane `source` of the group; undefined if that lane is not active.
    Shuffle {
        to: Slot,
        value: Slot,
        source: Slot,
        scope: Scope,
        bits: u64,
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
    /// The device library's assert: pointers to the condition's text and to the file's name, and the line.
    AssertFailed {
        text: Slot,
        file: Slot,
        line: Slot,
    },
    /// Only in a program lowered for tracing: the end of one instruction.
    Observe(Option<PrintedValue>),
}

/// An operation whose result follows from its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Pure {
    /// With the width of the operands.
    Int(IntOp, u32),
    Float(FloatOp, Format, FloatFlags),
}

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
    Beyond24Bits,
    InactiveLane,
    NoBitSet,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub address: Slot,
    /// Added to the address, once that has been checked for alignment.
    pub offset: u32,
    /// 1, 2, 4 or 8 bytes.
    pub size: u32,
    pub alignment: u64,
    /// The storage class of the pointer; `None` allows any.
    pub space: Option<AddressSpace>,
    /// The scalar is itself a pointer.
    pub pointer: bool,
}

#[derive(Debug)]
pub(crate) struct CopyMemory {
    pub target: Access,
    pub source: Access,
    pub bytes: Slot,
    /// For a copy that a work-group makes together.
    pub strided: Option<Strided>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Strided {
    pub count: Slot,
    /// In bytes.
    pub target_stride: Slot,
    pub source_stride: Slot,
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
    /// A store too.
    Exchange,
    CompareExchange {
        expected: Slot,
    },
    Update(Pure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    Item,
    SubGroup,
    Group,
    Device,
}

impl Scope {
    pub fn from_word(word: u64) -> Self {
        match word {
            4 => Self::Item,
            3 => Self::SubGroup,
            2 => Self::Group,
            _ => Self::Device,
        }
    }
}

/// The bits of a memory semantics operand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Semantics(pub u64);

impl Semantics {
    pub const LOCAL: u64 = 0x100;
    pub const GLOBAL: u64 = 0x200;

    pub fn acquires(self) -> bool {
        self.0 & 0x1A != 0
    }

    pub fn releases(self) -> bool {
        self.0 & 0x1C != 0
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

/// A value to be printed.
#[derive(Debug)]
pub(crate) struct PrintedValue(pub Vec<(Slot, Scalar)>);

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
    pub fn scalar(self, operands: &[u64]) -> u64 {
        match self {
            Self::Int(op, bits) => op.scalar(
                bits,
                [0, 1, 2].map(|position| operands.get(position).copied().unwrap_or(0)),
            ),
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
