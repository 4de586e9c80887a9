//! Converts enumerated operands between words, names and rspirv's types.

use rspirv::binary::Disassemble;
use rspirv::dr::Operand;
use rspirv::grammar::OperandKind;
use rspirv::spirv;

/// Defines the functions that need one arm for each kind of enumerant. Each name is at once an
/// `OperandKind`, an `Operand` and a type in `rspirv::spirv`.
macro_rules! enumerants {
    (values: $($value:ident)*; masks: $($mask:ident)*;) => {
        /// Returns the operand for a word, or `None` for a value that the grammar does not list.
        pub(super) fn from_word(kind: OperandKind, word: u32) -> Option<Operand> {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word).map(Operand::$value),)*
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(Operand::$mask),)*
                _ => None,
            }
        }

        /// Returns an operand's name as rspirv has it. Only a mask's own type knows those of its
        /// flags.
        fn rspirv_name(operand: &Operand) -> String {
            match operand {
                $(Operand::$mask(mask) => mask.disassemble(),)*
                _ => operand.disassemble(),
            }
        }

        pub(super) fn is_mask(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$mask)|*)
        }

        /// Returns the word for the name of one value, or of one flag of a mask.
        fn from_single_name(kind: OperandKind, name: &str) -> Option<u32> {
            match kind {
                $(OperandKind::$value => {
                    name.parse::<spirv::$value>().ok().map(|value| value as u32)
                })*
                _ if normalized_name(name) == "none" => Some(0),
                $(OperandKind::$mask => spirv::$mask::all()
                    .iter_names()
                    .find(|(known, _)| normalized_name(known) == normalized_name(name))
                    .map(|(_, flag)| flag.bits()),)*
                _ => debug_enumerant(name),
            }
        }
    };
}

enumerants! {
    values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
        SamplerAddressingMode SamplerFilterMode ImageFormat ImageChannelOrder ImageChannelDataType
        FPRoundingMode FPDenormMode QuantizationModes FPOperationMode OverflowModes LinkageType
        AccessQualifier HostAccessQualifier FunctionParameterAttribute Decoration BuiltIn Scope
        GroupOperation KernelEnqueueFlags Capability PackedVectorFormat CooperativeMatrixLayout
        CooperativeMatrixUse InitializationModeQualifier LoadCacheControl StoreCacheControl
        NamedMaximumNumberOfRegisters FPEncoding RayQueryIntersection
        RayQueryCommittedIntersectionType RayQueryCandidateIntersectionType TensorClampMode
        CooperativeVectorMatrixLayout ComponentType;
    masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemorySemantics
        MemoryAccess KernelProfilingInfo CooperativeMatrixOperands MatrixMultiplyAccumulateOperands
        RayFlags FragmentShadingRate RawAccessChainOperands CooperativeMatrixReduce
        TensorAddressingOperands TensorOperands;
}

/// Returns the word for `text`, which is one name or, for a mask, several joined by `|`.
pub(super) fn from_name(kind: OperandKind, text: &str) -> Option<u32> {
    // rspirv spells the dimensionalities with a prefix, since Rust names cannot start with a digit.
    if kind == OperandKind::Dim {
        return from_single_name(kind, &format!("Dim{text}"));
    }
    let mut word = 0;
    for name in text.split('|') {
        word |= from_single_name(kind, name)?;
    }
    Some(word)
}

/// Returns the name of an enumerated operand, as every release of `spirv-as` knows it.
pub(super) fn name(operand: &Operand) -> String {
    rspirv_name(operand)
        .replace("ALTERA", "INTEL")
        .replace("OptNoneEXT", "OptNoneINTEL")
}

/// Returns a name without its case, its underscores and its vendor, all of which change as
/// extensions are promoted.
pub(super) fn normalized_name(name: &str) -> String {
    let vendors = ["INTEL", "ALTERA", "KHR", "EXT", "GOOGLE"];
    let stem = vendors.iter().find_map(|vendor| name.strip_suffix(vendor));
    stem.unwrap_or(name).replace('_', "").to_ascii_lowercase()
}

/// Returns the word for an enumerant of OpenCL.DebugInfo.100, for which rspirv has no names.
fn debug_enumerant(name: &str) -> Option<u32> {
    /// The names in each enumeration, in the order of their values from 0.
    const VALUES: [&str; 5] = [
        "Unspecified Address Boolean Float Signed SignedChar Unsigned UnsignedChar",
        "Class Structure Union",
        "ConstType VolatileType RestrictType AtomicType",
        "Deref Plus Minus PlusUconst BitPiece Swap Xderef StackValue Constu Fragment",
        "ImportedModule ImportedDeclaration",
    ];
    /// The names of the flags, from the lowest bit up.
    const FLAG_BITS: &str = "IsProtected IsPrivate IsLocal IsDefinition FwdDecl Artificial \
        Explicit Prototyped ObjectPointer StaticMember IndirectVariable LValueReference \
        RValueReference IsOptimized IsEnumClass TypePassByValue TypePassByReference";
    /// IsPublic is the two lowest flags together.
    const IS_PUBLIC: u32 = 0b11;

    let position = |list: &str, name| {
        list.split(' ')
            .position(|known| known == name)
            .map(|index| index as u32)
    };
    match name.strip_prefix("Flag") {
        Some("IsPublic") => Some(IS_PUBLIC),
        Some(flag) => position(FLAG_BITS, flag).map(|bit| 1 << bit),
        None => VALUES.iter().find_map(|list| position(list, name)),
    }
}

#[cfg(test)]
mod tests {
    use rspirv::grammar::INSTRUCTION_TABLE;

    use super::*;

    /// Every value of an enumeration that is no mask lies below this.
    const VALUE_LIMIT: u32 = 10_000;

    /// Lists the known words of a kind. For a mask, these are its single flags and none.
    fn words_of(kind: OperandKind) -> Vec<u32> {
        let candidates: Vec<u32> = if is_mask(kind) {
            (0..u32::BITS).map(|bit| 1 << bit).chain([0]).collect()
        } else {
            (0..VALUE_LIMIT).collect()
        };
        let is_known = |word: &u32| from_word(kind, *word).is_some();
        candidates.into_iter().filter(is_known).collect()
    }

    #[test]
    fn every_enumerant_of_the_grammar_is_read_back_from_its_name() {
        let operands = INSTRUCTION_TABLE.iter().flat_map(|class| class.operands);
        let mut pending: Vec<_> = operands.map(|operand| operand.kind).collect();
        let mut seen = Vec::new();
        let mut wrong = Vec::new();
        while let Some(kind) = pending.pop() {
            let kind_name = format!("{kind:?}");
            let is_enumerated = !["Id", "Literal", "Pair"]
                .iter()
                .any(|prefix| kind_name.starts_with(prefix));
            if !is_enumerated || seen.contains(&kind) {
                continue;
            }
            seen.push(kind);

            let words = words_of(kind);
            assert!(!words.is_empty(), "{kind_name} is unknown");
            for word in words {
                let operand = from_word(kind, word).unwrap();
                if from_name(kind, &name(&operand)) != Some(word) {
                    wrong.push(format!("{kind_name} {}", name(&operand)));
                }
                let parameters = operand.additional_operands();
                pending.extend(parameters.iter().map(|parameter| parameter.kind));
            }
        }
        assert!(wrong.is_empty(), "{wrong:?}");
    }
}
