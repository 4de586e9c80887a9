//! Makes a whole module of a few lines of assembly.
//!
//! Types and constants are declared from their names: `%i32`, `%f32x4`, `%global_i32` (also `local`, `private`,
//! `constant` and `generic`), `%array4_i32`, `%pair_i32`, `%i32_7`, `%f32_1.5`, `%i32x2_1,2`, `%null_i32`, `%undef_i32`,
//! `%true`. The kernel takes `%out` and `%in`, and finds `%gid`, `%lid` and `%mine` (the address of `out[gid]`) ready.
//! A line that starts with `head`, `decl` or `tail` goes before the declarations, among them, or after the kernel.

use std::collections::HashSet;

const CAPABILITIES: &str = "Addresses Kernel Linkage Int8 Int16 Int64 Float16 Float64 Vector16 GenericPointer Groups Int64Atomics \
    GroupNonUniformVote GroupNonUniformBallot GroupNonUniformArithmetic GroupNonUniformShuffle GroupNonUniformShuffleRelative \
    GroupNonUniformClustered";

#[derive(Default)]
struct Declarations {
    text: String,
    declared: HashSet<String>,
}

impl Declarations {
    fn declare_names_in(&mut self, line: &str) {
        line.split_whitespace()
            .filter_map(|word| word.strip_prefix('%'))
            .for_each(|name| self.declare(name));
    }

    fn declare(&mut self, name: &str) {
        let Some(definition) = definition(name).filter(|_| self.declared.insert(name.to_owned()))
        else {
            return;
        };
        self.declare_names_in(&definition);
        self.text += &format!("%{name} = {definition}\n");
    }
}

fn definition(name: &str) -> Option<String> {
    let is_scalar =
        |ty: &str| ["bool", "i8", "i16", "i32", "i64", "f16", "f32", "f64"].contains(&ty);
    Some(match name.split_once('_') {
        None => match (name, name.split_once('x')) {
            ("void" | "bool" | "event", _) => {
                format!("OpType{}{}", name[..1].to_uppercase(), &name[1..])
            }
            ("true", _) => "OpConstantTrue %bool".into(),
            ("false", _) => "OpConstantFalse %bool".into(),
            (_, Some((element, len))) if is_scalar(element) => {
                format!("OpTypeVector %{element} {len}")
            }
            _ if !is_scalar(name) => return None,
            _ if name.starts_with('i') => format!("OpTypeInt {} 0", &name[1..]),
            _ => format!("OpTypeFloat {}", &name[1..]),
        },
        Some(("global", ty)) => format!("OpTypePointer CrossWorkgroup %{ty}"),
        Some(("local", ty)) => format!("OpTypePointer Workgroup %{ty}"),
        Some(("private", ty)) => format!("OpTypePointer Function %{ty}"),
        Some(("constant", ty)) => format!("OpTypePointer UniformConstant %{ty}"),
        Some(("generic", ty)) => format!("OpTypePointer Generic %{ty}"),
        Some(("input", ty)) => format!("OpTypePointer Input %{ty}"),
        Some(("pair", ty)) => format!("OpTypeStruct %{ty} %{ty}"),
        Some(("null", ty)) => format!("OpConstantNull %{ty}"),
        Some(("undef", ty)) => format!("OpUndef %{ty}"),
        Some((array, ty)) if array.starts_with("array") => {
            format!("OpTypeArray %{ty} %i64_{}", &array[5..])
        }
        Some((ty, value)) if is_scalar(ty) => format!("OpConstant %{ty} {value}"),
        Some((vector, values)) => {
            let element = vector
                .split_once('x')
                .map(|(element, _)| element)
                .filter(|element| is_scalar(element))?;
            format!(
                "OpConstantComposite %{vector}{}",
                values
                    .split(',')
                    .map(|value| format!(" %{element}_{value}"))
                    .collect::<String>()
            )
        }
    })
}

/// `out` and `input` are the types that the two parameters point to.
pub fn module(lines: &str, out: &str, input: &str, address_bits: u32) -> String {
    let size = format!("i{address_bits}");
    let (mut head, mut tail, mut declarations) =
        (String::new(), String::new(), Declarations::default());
    let mut body = format!(
        "%kernel = OpFunction %void None %signature
         %out = OpFunctionParameter %global_{out}
         %in = OpFunctionParameter %global_{input}
         %entry = OpLabel
         %gids = OpLoad %{size}x3 %GlobalId
         %gid = OpCompositeExtract %{size} %gids 0
         %lids = OpLoad %{size}x3 %LocalId
         %lid = OpCompositeExtract %{size} %lids 0
         %mine = OpInBoundsPtrAccessChain %global_{out} %out %gid\n"
    );
    let fixed = format!(
        "decl %signature = OpTypeFunction %void %global_{out} %global_{input}
         decl %GlobalId = OpVariable %input_{size}x3 Input
         decl %LocalId = OpVariable %input_{size}x3 Input"
    );
    let (own, rest): (Vec<_>, Vec<_>) = lines
        .lines()
        .map(str::trim)
        .partition(|line| line.starts_with("decl "));
    for line in own
        .into_iter()
        .chain(fixed.lines().map(str::trim))
        .chain(rest)
    {
        match line.split_once(' ') {
            Some(("head", line)) => head += &format!("{line}\n"),
            Some(("tail", line)) => tail += &format!("{line}\n"),
            Some(("decl", line)) => {
                declarations.declared.extend(
                    line.strip_prefix('%')
                        .and_then(|line| line.split(' ').next())
                        .map(str::to_owned),
                );
                declarations.declare_names_in(line);
                declarations.text += &format!("{line}\n");
            }
            _ => body += &format!("{line}\n"),
        }
    }
    [&head, &body, &tail]
        .into_iter()
        .for_each(|text| declarations.declare_names_in(text));
    let capabilities: String = CAPABILITIES
        .split_whitespace()
        .map(|name| format!("OpCapability {name}\n"))
        .collect();
    format!(
        "{capabilities}%std = OpExtInstImport \"OpenCL.std\"
         OpMemoryModel Physical{address_bits} OpenCL
         OpEntryPoint Kernel %kernel \"k\" %GlobalId %LocalId
         {head}OpDecorate %GlobalId BuiltIn GlobalInvocationId
         OpDecorate %LocalId BuiltIn LocalInvocationId
         {}{body}OpReturn\nOpFunctionEnd\n{tail}",
        declarations.text
    )
}
