//! Makes a whole module from a few lines of assembly.
//!
//! Types and constants are declared from their names: `%i32`, `%f32x4`, `%global_i32` (also
//! `local`, `private`, `constant` and `generic`), `%array4_i32`, `%pair_i32`, `%i32_7`, `%f32_1.5`,
//! `%i32x2_1,2`, `%null_i32`, `%undef_i32` and `%true`.
//!
//! The kernel takes `%out` and `%in`. It can use `%gid`, `%lid` and `%mine`, which is the address
//! of `out[gid]`. A line that starts with `head` goes before the declarations, one with `decl`
//! among them, and one with `tail` after the kernel. If the lines declare `%in_image`, that is the
//! type of `%in`.

use std::collections::HashSet;

use zediff_reference::Buffer;

const CAPABILITIES: &str = "Addresses Kernel Linkage Int8 Int16 Int64 Float16 Float64 Vector16 \
    GenericPointer Groups Int64Atomics GroupNonUniformVote GroupNonUniformBallot \
    GroupNonUniformArithmetic GroupNonUniformShuffle GroupNonUniformShuffleRelative \
    GroupNonUniformClustered ImageBasic ImageReadWrite LiteralSampler";

/// The index of `out` among the [`buffers`].
pub const OUT: usize = 0;
/// The index of `in` among the [`buffers`].
pub const IN: usize = 1;

/// Returns the two buffers of a test kernel, with these initial contents.
pub fn buffers<'a>(out: &'a [u8], input: &'a [u8]) -> [Buffer<'a>; 2] {
    [
        Buffer {
            name: "out",
            bytes: out,
        },
        Buffer {
            name: "in",
            bytes: input,
        },
    ]
}

#[derive(Default)]
struct Declarations {
    text: String,
    declared: HashSet<String>,
}

impl Declarations {
    /// Declares each type or constant that `text` names, unless it has been declared already.
    fn declare_names_in(&mut self, text: &str) {
        for word in text.split_whitespace() {
            if let Some(name) = word.strip_prefix('%')
                && let Some(definition) = definition(name)
                && self.declared.insert(name.to_owned())
            {
                self.declare_names_in(&definition);
                self.text += &format!("%{name} = {definition}\n");
            }
        }
    }

    /// Adds a declaration that a test spells out, after those that it depends on.
    fn add_line(&mut self, line: &str) {
        let first_word = line.split(' ').next().unwrap();
        if let Some(name) = first_word.strip_prefix('%') {
            self.declared.insert(name.to_owned());
        }
        self.declare_names_in(line);
        self.text += &format!("{line}\n");
    }
}

fn is_scalar(ty: &str) -> bool {
    ["bool", "i8", "i16", "i32", "i64", "f16", "f32", "f64"].contains(&ty)
}

/// Returns the instruction that declares `name`, or `None` if it names no type or constant.
fn definition(name: &str) -> Option<String> {
    let Some((prefix, rest)) = name.split_once('_') else {
        return simple_definition(name);
    };
    if let Some(len) = prefix.strip_prefix("array") {
        return Some(format!("OpTypeArray %{rest} %i64_{len}"));
    }
    Some(match prefix {
        "global" => format!("OpTypePointer CrossWorkgroup %{rest}"),
        "local" => format!("OpTypePointer Workgroup %{rest}"),
        "private" => format!("OpTypePointer Function %{rest}"),
        "constant" => format!("OpTypePointer UniformConstant %{rest}"),
        "generic" => format!("OpTypePointer Generic %{rest}"),
        "input" => format!("OpTypePointer Input %{rest}"),
        "pair" => format!("OpTypeStruct %{rest} %{rest}"),
        "null" => format!("OpConstantNull %{rest}"),
        "undef" => format!("OpUndef %{rest}"),
        scalar if is_scalar(scalar) => format!("OpConstant %{scalar} {rest}"),
        vector => {
            let (element, _) = split_vector(vector)?;
            let components: String = rest
                .split(',')
                .map(|value| format!(" %{element}_{value}"))
                .collect();
            format!("OpConstantComposite %{vector}{components}")
        }
    })
}

/// Like [`definition`], for a name with no underscore.
fn simple_definition(name: &str) -> Option<String> {
    Some(match name {
        "void" => "OpTypeVoid".into(),
        "bool" => "OpTypeBool".into(),
        "event" => "OpTypeEvent".into(),
        "true" => "OpConstantTrue %bool".into(),
        "false" => "OpConstantFalse %bool".into(),
        "i8" | "i16" | "i32" | "i64" => format!("OpTypeInt {} 0", &name[1..]),
        "f16" | "f32" | "f64" => format!("OpTypeFloat {}", &name[1..]),
        vector => {
            let (element, len) = split_vector(vector)?;
            format!("OpTypeVector %{element} {len}")
        }
    })
}

/// Splits a name such as `f32x4` into the element type and the length.
fn split_vector(name: &str) -> Option<(&str, &str)> {
    name.split_once('x')
        .filter(|(element, _)| is_scalar(element))
}

/// Returns the module whose kernel `k` consists of `lines`. `out` and `input` are the types that
/// its two parameters point to.
pub fn module(lines: &str, out: &str, input: &str, address_bits: u32) -> String {
    let size = format!("i{address_bits}");
    let in_type = if lines.contains("decl %in_image") {
        "%in_image".to_owned()
    } else {
        format!("%global_{input}")
    };
    let mut head = String::new();
    let mut declarations = Declarations::default();
    let mut tail = String::new();
    let mut body = format!(
        "%kernel = OpFunction %void None %signature
         %out = OpFunctionParameter %global_{out}
         %in = OpFunctionParameter {in_type}
         %entry = OpLabel
         %gids = OpLoad %{size}x3 %GlobalId
         %gid = OpCompositeExtract %{size} %gids 0
         %lids = OpLoad %{size}x3 %LocalId
         %lid = OpCompositeExtract %{size} %lids 0
         %mine = OpInBoundsPtrAccessChain %global_{out} %out %gid\n"
    );
    let fixed = format!(
        "decl %signature = OpTypeFunction %void %global_{out} {in_type}
         decl %GlobalId = OpVariable %input_{size}x3 Input
         decl %LocalId = OpVariable %input_{size}x3 Input"
    );

    // The test's own declarations come first, because the kernel's signature may use them.
    let (own_declarations, others): (Vec<_>, Vec<_>) = lines
        .lines()
        .map(str::trim)
        .partition(|line| line.starts_with("decl "));
    let fixed_declarations = fixed.lines().map(str::trim);
    for line in own_declarations
        .into_iter()
        .chain(fixed_declarations)
        .chain(others)
    {
        match line.split_once(' ') {
            Some(("head", line)) => head += &format!("{line}\n"),
            Some(("tail", line)) => tail += &format!("{line}\n"),
            Some(("decl", line)) => declarations.add_line(line),
            _ => body += &format!("{line}\n"),
        }
    }
    for text in [&head, &body, &tail] {
        declarations.declare_names_in(text);
    }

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
