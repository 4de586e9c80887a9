//! The `[kernel]` table, its arguments aside.

use std::path::{Path, PathBuf};

use super::node::{Node, Table};
use super::{element_type, existing_file, shape};
use crate::case::{Code, KernelSpec, Language, SpecConstant, Text, Translator};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::Spanned;
use crate::text;

pub fn read(table: Table, folder: &Path) -> Result<KernelSpec, Rejection> {
    Ok(KernelSpec {
        code: code(table, folder)?,
        entry: table.optional("entry", |node| {
            node.string().map(|name| node.placed(name.to_owned()))
        })?,
        build_options: table.text("build_options")?.unwrap_or_default(),
        spec_constants: table
            .optional("spec_constants", spec_constants)?
            .unwrap_or_default(),
        recording: table.optional("recording", |node| {
            recording(node, folder).map(|text| node.placed(text))
        })?,
    })
}

fn code(table: Table, folder: &Path) -> Result<Spanned<Code>, Rejection> {
    let (key, node) = table
        .one_of(&["file", "spirv", "llvm", "opencl"])?
        .ok_or_else(|| {
            let remedy =
                "add `file = \"kernel.spv\"`, or the text itself as `spirv`, `llvm` or `opencl`";
            table
                .node
                .diagnostic("the case has no kernel")
                .remedy(remedy)
        })?;
    let (language, text, own_folder) = match Language::INLINE_KEYS
        .iter()
        .find(|(inline, _)| *inline == key)
    {
        Some(&(_, language)) => (
            language,
            Text::Inline(node.embedded_source()?),
            folder.to_owned(),
        ),
        None => {
            let (language, path) = kernel_file(node, folder)?;
            let folder = path.parent().unwrap_or(folder).to_owned();
            (language, Text::File(path), folder)
        }
    };
    let options = |key| {
        let split = |node: Node| {
            shlex::split(node.string()?).ok_or_else(|| {
                node.diagnostic("a quote is never closed")
                    .remedy("quote options as for a shell")
            })
        };
        let words = |node: Node| match node.list() {
            Some(items) => items.map(|item| item.string().map(String::from)).collect(),
            None => split(node),
        };
        table.optional(key, words).map(Option::unwrap_or_default)
    };
    Ok(node.placed(Code {
        compile_options: options("compile_options")?,
        translator: table.optional("translator", translator)?,
        translator_options: options("translator_options")?,
        link: Rejection::gather(
            table
                .get("link")
                .into_iter()
                .flat_map(Node::one_or_more)
                .map(|node| kernel_file(node, folder)),
        )?,
        ..Code::new(language, text, own_folder)
    }))
}

fn kernel_file(node: Node, folder: &Path) -> Result<(Language, PathBuf), Rejection> {
    let path = existing_file(node, folder)?;
    let language = Language::of_file(&path).ok_or_else(|| {
        let extensions = text::joined(
            Language::EXTENSIONS.map(|(extension, _)| format!(".{extension}")),
            " ",
        );
        node.diagnostic("the file's name does not tell its language")
            .remedy(format!("end it in one of {extensions}"))
    })?;
    Ok((language, path))
}

fn translator(node: Node) -> Result<Translator, Diagnostic> {
    let name = node.string()?;
    let unknown = || {
        node.diagnostic(format!("there is no translator `{name}`"))
            .choose_from(name, Translator::ALL.map(Translator::name))
    };
    Translator::ALL
        .into_iter()
        .find(|translator| translator.name() == name)
        .ok_or_else(unknown)
}

/// A recording is looked for only when it is replayed: other devices have no need of it.
fn recording(node: Node, folder: &Path) -> Result<Text, Rejection> {
    if node.value().is_table() {
        Ok(Text::Inline(
            node.table(&shape::Recording::keys())?
                .required("text", "the recording itself")?
                .embedded_source()?,
        ))
    } else {
        Ok(Text::File(folder.join(node.string()?)))
    }
}

fn spec_constants(node: Node) -> Result<Vec<Spanned<SpecConstant>>, Rejection> {
    Rejection::gather(
        node.open_table("`{ 1 = { u32 = 42 } }`")?
            .entries()
            .map(|(key, node)| {
                let id = key.parse().map_err(|_| {
                    Diagnostic::at(&key.span, format!("`{}` is not a SpecId", key.value))
                        .remedy("use the number in the constant's SpecId decoration")
                })?;
                let (ty, bits) = spec_value(node)?;
                Ok(node.placed(SpecConstant { id, ty, bits }))
            }),
    )
}

fn spec_value(node: Node) -> Result<(ElementType, u64), Rejection> {
    if let Some(truth) = node.value().as_bool() {
        return Ok((ElementType::U8, truth.into()));
    }
    match node
        .open_table("`{ u32 = 42 }`")?
        .entries()
        .collect::<Vec<_>>()[..]
    {
        [(ref name, value)] if name.value == "bool" && value.value().is_bool() => spec_value(value),
        [(ref name, value)] => {
            let ty = element_type(name, node)?;
            Ok((ty, value.bits(ty)?))
        }
        _ => Err(node
            .diagnostic("a constant has one type and one value")
            .remedy("write it as `{ u32 = 42 }`")
            .into()),
    }
}
