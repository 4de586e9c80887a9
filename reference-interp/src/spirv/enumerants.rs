//! Enumerated operands: from a word or a name to rspirv's types.

use rspirv::binary::Disassemble;
use rspirv::dr::Operand;
use rspirv::grammar::OperandKind;
use rspirv::spirv;

macro_rules! enumerants {
    (values: $($value:ident)*; masks: $($mask:ident)*;) => {
        /// `None` for a value that the grammar does not list.
        pub(super) fn from_word(kind: OperandKind, word: u32) -> Option<Operand> {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word).map(Operand::$value),)*
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(Operand::$mask),)*
                _ => None,
            }
        }

        pub(super) fn is_mask(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$mask)|*)
        }

        fn single(kind: OperandKind, name: &str) -> Option<u32> {
            match kind {
                $(OperandKind::$value => name.parse::<spirv::$value>().ok().map(|value| value as u32),)*
                _ if name == "None" => Some(0),
                $(OperandKind::$mask => spirv::$mask::all()
                    .iter_names()
                    .find(|(known, _)| stem(known) == stem(name))
                    .map(|(_, flag)| flag.bits()),)*
                _ => debug_enumerant(name),
            }
        }
    };
}

enumerants! {
    values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
        SamplerAddressingMode SamplerFilterMode ImageFormat ImageChannelOrder ImageChannelDataType FPRoundingMode
        FPDenormMode QuantizationModes FPOperationMode OverflowModes LinkageType AccessQualifier HostAccessQualifier
        FunctionParameterAttribute Decoration BuiltIn Scope GroupOperation KernelEnqueueFlags Capability
        PackedVectorFormat CooperativeMatrixLayout CooperativeMatrixUse InitializationModeQualifier LoadCacheControl
        StoreCacheControl NamedMaximumNumberOfRegisters FPEncoding;
    masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemorySemantics MemoryAccess
        KernelProfilingInfo CooperativeMatrixOperands MatrixMultiplyAccumulateOperands;
}

/// The word for `text`: one name, or for a mask several joined by `|`.
pub(super) fn from_name(kind: OperandKind, text: &str) -> Option<u32> {
    // rspirv spells the dimensionalities with a prefix, since Rust names cannot start with a digit.
    if kind == OperandKind::Dim {
        return single(kind, &format!("Dim{text}"));
    }
    text.split('|')
        .try_fold(0, |word, name| Some(word | single(kind, name)?))
}

/// The name of an enumerated operand, as every release of `spirv-as` knows it.
pub(super) fn name(operand: &Operand) -> String {
    operand
        .disassemble()
        .replace("ALTERA", "INTEL")
        .replace("OptNoneEXT", "OptNoneINTEL")
}

/// A name without its case, underscores and vendor, all of which change as extensions are promoted.
pub(super) fn stem(name: &str) -> String {
    let name = ["INTEL", "ALTERA", "KHR", "EXT", "GOOGLE"]
        .iter()
        .fold(name.to_owned(), |n, tag| n.replace(tag, ""));
    name.replace('_', "").to_ascii_lowercase()
}

/// The enumerants of OpenCL.DebugInfo.100, for which rspirv has no names. Each list counts from 0.
fn debug_enumerant(name: &str) -> Option<u32> {
    const VALUES: [&str; 5] = [
        "Unspecified Address Boolean Float Signed SignedChar Unsigned UnsignedChar",
        "Class Structure Union",
        "ConstType VolatileType RestrictType AtomicType",
        "Deref Plus Minus PlusUconst BitPiece Swap Xderef StackValue Constu Fragment",
        "ImportedModule ImportedDeclaration",
    ];
    const FLAG_BITS: &str = "IsProtected IsPrivate IsLocal IsDefinition FwdDecl Artificial Explicit Prototyped \
        ObjectPointer StaticMember IndirectVariable LValueReference RValueReference IsOptimized IsEnumClass \
        TypePassByValue TypePassByReference";
    let position = |list: &str, name| {
        list.split(' ')
            .position(|known| known == name)
            .map(|at| at as u32)
    };
    match name.strip_prefix("Flag") {
        Some("IsPublic") => Some(3),
        Some(flag) => position(FLAG_BITS, flag).map(|bit| 1 << bit),
        None => VALUES.iter().find_map(|list| position(list, name)),
    }
}
