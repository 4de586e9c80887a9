//! `zediff new`: a first case for a kernel. A signature does not say how long buffers are or what numbers mean, so a few
//! guesses are tried on the reference, and the first that runs is printed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rspirv::spirv::{ExecutionMode, StorageClass};
use toml_writer::ToTomlValue;
use zediff_reference::{AddressSpace, Kernel, Type};

use crate::case::{Case, CaseFile};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::ir::{Instruction, InstructionExt, Ir, Op, Types};
use crate::oracle::{Oracle, Settings};
use crate::source::SourceFile;
use crate::text;
use crate::verdict::Verdict;

/// For kernels with the shapes of their tensors compiled in.
const LONG: u64 = 1 << 15;
const MAX_LISTED_ENTRIES: usize = 100;
const STEP_LIMIT: u64 = 2_000_000;
/// Of all the buffers of a guess.
const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
struct Guess {
    groups: u32,
    /// Of the pointee, for each work-item.
    spread: u64,
    integers: &'static str,
    integer_fill: u8,
}

/// The likeliest first.
fn guesses() -> impl Iterator<Item = Guess> {
    [(2, 1), (2, 64), (1, 1), (1, 4096), (1, LONG)]
        .into_iter()
        .flat_map(|(groups, spread)| {
            let numbers = [
                ("\"items\"", 1),
                ("\"items\"", 0),
                ("1", 1),
                ("1", 0),
                ("0", 0),
            ];
            numbers
                .map(|(integers, integer_fill)| Guess {
                    groups,
                    spread,
                    integers,
                    integer_fill,
                })
                .into_iter()
                .skip(if spread == LONG { 3 } else { 0 })
        })
}

pub fn draft(
    file: &Path,
    entry: Option<String>,
    link: &[PathBuf],
    compile_options: Option<String>,
    timeout: Duration,
) -> Result<String, Rejection> {
    // The case may be saved anywhere.
    let quoted = |path: &Path| {
        let whole = path
            .canonicalize()
            .map_err(|error| Rejection::unreadable(path, &error, None))?;
        Ok::<_, Rejection>(
            whole
                .to_str()
                .ok_or_else(|| {
                    Diagnostic::new("a case cannot hold a path that is not UTF-8")
                        .remedy("rename the file")
                })?
                .to_toml_value(),
        )
    };
    let mut head = format!("[kernel]\nfile = {}\n", quoted(file)?);
    if !link.is_empty() {
        head += &format!(
            "link = [{}]\n",
            Rejection::gather(link.iter().map(|path| quoted(path)))?.join(", ")
        );
    }
    head.extend(
        compile_options.map(|options| format!("compile_options = {}\n", options.to_toml_value())),
    );
    let oracle = Oracle::new(Settings {
        timeout,
        step_limit: Some(STEP_LIMIT),
        threads: 1,
        trace: None,
    });
    let parse = |text: &str| {
        CaseFile::parse(&SourceFile::new("the new case", text), Path::new(""))
            .and_then(|file| file.case)
    };
    let wanted = entry.map(|entry| format!("entry = {}\n", entry.to_toml_value()));
    let bare = parse(&format!(
        "{head}{}[launch]\ngroups = 1\ngroup_size = 1",
        wanted.as_deref().unwrap_or_default()
    ))?;
    let program = oracle.program(&bare)?;
    let all = program.module.entry_points();
    let entry = match all
        .iter()
        .find(|name| !name.starts_with("__"))
        .or(all.first())
    {
        Some(first) if wanted.is_none() => first,
        _ => bare.kernel.entry_point(&program.module)?,
    };
    let kernel = program.kernel(entry, &[])?;

    let listing = if wanted.is_some() {
        entry_listing(&[entry], entry)
    } else {
        entry_listing(&all, entry)
    };
    let head = format!("{head}{listing}entry = {}\n", entry.to_toml_value());
    let ir = Ir::of(&program.module);
    let (usual, hint) = (usual_element(&ir), hinted_group_size(&ir, entry));
    let mut first = None;
    for guess in guesses() {
        let text = head.clone()
            + &Writer {
                guess,
                usual,
                buffers: Vec::new(),
            }
            .case(&kernel, hint);
        let case = parse(&text);
        if first.is_some() && case.as_ref().is_ok_and(|case| bytes(case) > MAX_BYTES) {
            continue;
        }
        let assessment = case.map_or_else(Into::into, |case| oracle.check(&case));
        let why = text::joined(
            assessment
                .diagnostics
                .iter()
                .take(1)
                .map(|diagnostic| &diagnostic.message),
            "",
        );
        match assessment.verdict {
            Verdict::Pass => return Ok(text),
            verdict => first.get_or_insert_with(|| {
                comment(&format!(
                    "No guess runs on the reference. This one is `{verdict}`:\n{why}"
                )) + "\n"
                    + &text
            }),
        };
    }
    Ok(first.unwrap_or_default())
}

/// Comments that name the entry points among which one was chosen, as their source does.
fn entry_listing(all: &[&str], chosen: &str) -> String {
    if all.len() == 1 && text::demangled(chosen) == chosen {
        return String::new();
    }
    let mut listing = String::new();
    if all.len() > 1 {
        listing += "# Guessed: which entry point. --entry takes any unique part of a name.\n";
    }
    for &name in all.iter().take(MAX_LISTED_ENTRIES) {
        listing += &comment(&format!(
            "{} {}",
            if name == chosen { "->" } else { "  " },
            text::demangled(name)
        ));
    }
    if all.len() > MAX_LISTED_ENTRIES {
        listing += &comment(&format!("   and {} more", all.len() - MAX_LISTED_ENTRIES));
    }
    listing
}

fn bytes(case: &Case) -> usize {
    case.buffers
        .iter()
        .map(|buffer| buffer.len(&case.launch).unwrap_or(0) * buffer.ty.size())
        .sum()
}

fn comment(text: &str) -> String {
    text::printable(text)
        .lines()
        .map(|line| format!("# {line}\n"))
        .collect()
}

/// The type that the module moves most often to and from global memory, for pointers that do not say.
fn usual_element(ir: &Ir) -> ElementType {
    let (types, mut counts) = (Types::of(ir), BTreeMap::<_, usize>::new());
    let accesses = ir
        .instructions()
        .filter(|it| matches!(it.op(), Op::Load | Op::Store));
    let pointees = accesses
        .filter_map(|it| types.pointer(types.of_value(it.id_at(0))))
        .filter(|(class, _)| *class == StorageClass::CrossWorkgroup);
    pointees
        .filter_map(|(_, pointee)| types.shape(pointee)?.scalar.element())
        .for_each(|ty| *counts.entry(ty.name()).or_default() += 1);
    counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .and_then(|(name, _)| ElementType::from_name(&name.replace('u', "i")))
        .unwrap_or(ElementType::F32)
}

/// Triton states the size that it launches with as a maximum.
fn hinted_group_size(ir: &Ir, entry: &str) -> Option<u64> {
    let hints = [
        ExecutionMode::MaxWorkgroupSizeINTEL,
        ExecutionMode::LocalSizeHint,
    ]
    .map(Into::into);
    let is_hint = |it: &&Instruction| {
        it.op() == Op::ExecutionMode
            && hints.contains(&it.operands[1])
            && Some(it.id_at(0)) == ir.entry_point(entry)
    };
    ir.globals
        .iter()
        .find(is_hint)
        .map(|mode| mode.literal_at(2))
}

fn scalar(ty: &Type) -> Option<ElementType> {
    match ty {
        Type::Vector { element, .. } | Type::Array { element, .. } => scalar(element),
        Type::Struct { members, .. } => members
            .iter()
            .map(|(_, ty)| scalar(ty))
            .reduce(|a, b| a.filter(|_| a == b))?,
        _ => ElementType::from_name(&ty.to_string()),
    }
}

struct Writer {
    guess: Guess,
    usual: ElementType,
    /// The name and the table of each.
    buffers: Vec<(String, String)>,
}

impl Writer {
    fn case(mut self, kernel: &Kernel, hint: Option<u64>) -> String {
        let mut text = "args = [\n".to_owned();
        for (position, parameter) in kernel.parameters().iter().enumerate() {
            let given = parameter
                .name
                .as_deref()
                .unwrap_or_default()
                .replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            let name = if given.is_empty() {
                format!("arg{position}")
            } else {
                given
            };
            let note = match &parameter.ty {
                Type::Pointer {
                    space: AddressSpace::Local,
                    ..
                } => "; guessed: the length",
                Type::Pointer { .. } => "",
                ty if device_array(ty).is_some() => "; taken for a oneDeviceArray",
                _ => "; guessed: the value",
            };
            text += &format!(
                "  {},  # {name}: {}{note}\n",
                self.arg(&name, &parameter.ty),
                parameter.ty
            );
        }
        let needs = kernel.needs();
        let size = match needs.group_size {
            Some([x, 1, 1]) => format!("{x}  # the kernel requires it"),
            Some(sides) => format!("{sides:?}  # the kernel requires it"),
            None => format!(
                "{}  # guessed",
                hint.unwrap_or(needs.sub_group_size.unwrap_or(0).max(16).into())
            ),
        };
        text += &format!(
            "]\n\n[launch]\ngroups = {}  # guessed\ngroup_size = {size}\n",
            self.guess.groups
        );
        self.buffers.iter().fold(text, |text, (name, table)| {
            format!("{text}\n[buffers.{name}]\n{table}")
        })
    }

    fn arg(&mut self, name: &str, ty: &Type) -> String {
        if let Some((pointer, dimensions)) = device_array(ty) {
            let (name, element, per_item) = self.buffer(name, pointer);
            let [len, bytes] = [per_item, per_item * element.size() as u64]
                .map(|factor| format!("{{ i64 = {} }}", items_times(factor)));
            let sides = text::joined(
                [len.as_str()]
                    .into_iter()
                    .chain((1..dimensions).map(|_| "{ i64 = 1 }")),
                ", ",
            );
            return format!(
                "{{ struct = [\"{name}\", {bytes}, {{ struct = [{sides}] }}, {len}] }}"
            );
        }
        let mut parts = |parts: &mut dyn Iterator<Item = &Type>| {
            format!(
                "{{ struct = [{}] }}",
                text::joined(parts.map(|part| self.arg(name, part)), ", ")
            )
        };
        match ty {
            Type::Struct { members, .. } => parts(&mut members.iter().map(|(_, ty)| ty)),
            Type::Array { element, len } => parts(&mut (0..*len).map(|_| &**element)),
            Type::Pointer {
                space: AddressSpace::Local,
                pointee,
                ..
            } => {
                let (element, count) = self.element(pointee.as_deref());
                match self.guess.spread {
                    1 => format!("{{ local = \"{element}\", len = \"group_size * {count}\" }}"),
                    _ => format!(
                        "{{ local = \"{element}\", len = {} }}",
                        (32 << 10) / element.size()
                    ),
                }
            }
            Type::Pointer {
                space: AddressSpace::Private,
                ..
            } => "{ null = true }".to_owned(),
            Type::Pointer { .. } => format!("\"{}\"", self.buffer(name, ty).0),
            Type::Vector { element, len } => format!(
                "{{ {element} = [{}] }}",
                vec!["1"; *len as usize].join(", ")
            ),
            Type::Int { bits: 32.. } => format!("{{ {ty} = {} }}", self.guess.integers),
            Type::Bool => "{ u8 = 1 }".to_owned(),
            _ => format!("{{ {ty} = 1 }}"),
        }
    }

    /// The type of a pointee's elements, and how many it has. A pointer to bytes is often one whose type was erased.
    fn element(&self, pointee: Option<&Type>) -> (ElementType, u64) {
        let Some(pointee) = pointee.filter(|pointee| **pointee != Type::Int { bits: 8 }) else {
            return (self.usual, 1);
        };
        let element = scalar(pointee).unwrap_or(ElementType::U8);
        (
            element,
            pointee.size().div_ceil(element.size() as u64).max(1),
        )
    }

    /// Its name, its type, and its elements for each work-item.
    fn buffer(&mut self, stem: &str, pointer: &Type) -> (String, ElementType, u64) {
        let (element, count) = self.element(if let Type::Pointer { pointee, .. } = pointer {
            pointee.as_deref()
        } else {
            None
        });
        let is_taken = self.buffers.iter().any(|(name, _)| name == stem);
        let (name, per_item) = (
            if is_taken {
                format!("{stem}-{}", self.buffers.len())
            } else {
                stem.to_owned()
            },
            count * self.guess.spread,
        );
        let contents = if element.is_float() {
            "random = { seed = SEED, min = 0.5, max = 2 }"
                .replace("SEED", &self.buffers.len().to_string())
        } else {
            format!("fill = {}", self.guess.integer_fill)
        };
        let table = format!(
            "# Guessed: the type, the length and the contents.\ntype = \"{element}\"\nlen = {}\n{contents}\n",
            items_times(per_item)
        );
        self.buffers.push((name.clone(), table));
        (name, element, per_item)
    }
}

fn items_times(factor: u64) -> String {
    if factor == 1 {
        "\"items\"".to_owned()
    } else {
        format!("\"items * {factor}\"")
    }
}

/// The pointer and the number of dimensions of oneAPI.jl's array: a pointer, a size in bytes, dimensions, and a length.
fn device_array(ty: &Type) -> Option<(&Type, u64)> {
    const INT: Type = Type::Int { bits: 64 };
    let Type::Struct { members, .. } = ty else {
        return None;
    };
    match &members[..] {
        [
            (_, pointer @ Type::Pointer { .. }),
            (_, INT),
            (
                _,
                Type::Array {
                    element,
                    len: len @ 1..,
                },
            ),
            (_, INT),
        ] if **element == INT => Some((pointer, *len)),
        _ => None,
    }
}
