//! The `[kernel]` table, except for its arguments.

use std::path::Path;

use super::node::{Node, Table, element_type_named};
use super::shape;
use crate::case::macros::{self, Definition};
use crate::case::{
    Allowance, Code, FrontEnd, KernelFile, KernelSpec, Language, Macros, SpecConstant, Text,
    Translator,
};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::Spanned;
use crate::text;

pub fn read(table: Table, folder: &Path) -> Result<KernelSpec, Rejection> {
    let allowances = table.zero_or_more("allow");
    let allowances = allowances.map(|node| node.choice("allowance", &Allowance::NAMES));
    Ok(KernelSpec {
        code: read_code(table, folder)?,
        entry: read_entry(table)?,
        build_options: table.optional_string("build_options")?.unwrap_or_default(),
        allow: allowances.collect::<Result<_, _>>()?,
        spec_constants: table
            .optional("spec_constants", read_spec_constants)?
            .unwrap_or_default(),
        recording: table.optional("recording", |node| read_recording(node, folder))?,
    })
}

/// Reads the key `entry` of `[kernel]` or `[[before]]`.
pub fn read_entry(table: Table) -> Result<Option<Spanned<String>>, Diagnostic> {
    table.optional("entry", |node| Ok(node.spanned(node.owned_string()?)))
}

fn read_code(table: Table, folder: &Path) -> Result<Spanned<Code>, Rejection> {
    let Some((key, node)) = table.one_of(&["file", "spirv", "llvm", "opencl"])? else {
        let remedy =
            "add `file = \"kernel.spv\"`, or the text itself as `spirv`, `llvm` or `opencl`";
        let diagnostic = table.node.diagnostic("the case has no kernel");
        return Err(diagnostic.remedy(remedy).into());
    };
    let mut code = match Language::of_inline_key(key) {
        Some(language) => {
            let text = Text::Inline(node.embedded_source()?);
            Code::new(language, text, folder.to_owned())
        }
        None => {
            let KernelFile { language, path } = read_kernel_file(node, folder)?;
            let kernel_folder = path.parent().unwrap_or(folder).to_owned();
            Code::new(language, Text::File(path), kernel_folder)
        }
    };

    code.case_folder = folder.to_owned();
    code.macros = table.optional("macros", read_macros)?;
    code.compile_options = read_options(table, "compile_options")?;
    code.translator = table.optional("translator", read_translator)?;
    code.translator_options = read_options(table, "translator_options")?;
    let libraries = table.zero_or_more("link");
    code.link = Rejection::gather(libraries.map(|node| read_kernel_file(node, folder)))?;
    if let Some(front_end) = table.get("front_end") {
        code.front_end = read_front_end(front_end, &code)?;
    }
    Ok(node.spanned(code))
}

fn read_front_end(node: Node, code: &Code) -> Result<FrontEnd, Diagnostic> {
    let front_end = node.choice("front end", &FrontEnd::NAMES)?;
    if front_end == FrontEnd::Driver && code.language != Language::OpenClC {
        let diagnostic = node.diagnostic("a driver's front end takes only OpenCL C");
        return Err(diagnostic.remedy("remove `front_end`, or give the kernel's source"));
    }
    if front_end == FrontEnd::Driver && !code.link.is_empty() {
        let diagnostic = node.diagnostic("a driver's front end is given only one source");
        return Err(diagnostic.remedy("`#include` the other files, in place of `link`"));
    }
    Ok(front_end)
}

fn read_macros(node: Node) -> Result<Macros, Rejection> {
    let table = node.table_with_any_keys("`{ cl_khr_fp64 = \"1\" }`")?;
    let entries = Rejection::gather(table.entries().map(|(name, value)| {
        if !macros::is_identifier(&name) {
            let message = format!("`{}` is not the name of a macro", name.value);
            let remedy = "use only letters, digits and underscores";
            return Err(Diagnostic::at(&name.span, message).remedy(remedy).into());
        }
        Ok((name.value.to_owned(), read_definition(value)?))
    }))?;
    Ok(Macros(entries.into_iter().collect()))
}

fn read_definition(node: Node) -> Result<Definition, Diagnostic> {
    match (node.value().as_bool(), node.value().as_str()) {
        (Some(true), _) => Ok(Definition::Opaque),
        (Some(false), _) => Ok(Definition::Undefined),
        (_, Some(text)) if text.contains(char::is_control) || text.ends_with('\\') => {
            let diagnostic = node.diagnostic("a macro's text must fit on one line");
            Err(diagnostic.remedy("join its lines"))
        }
        (_, Some(text)) => Ok(Definition::Text(text.to_owned())),
        (None, None) => Ok(Definition::Text(node.integer()?.to_string())),
    }
}

/// Reads a list of options, or one string that is split as a shell would.
fn read_options(table: Table, key: &str) -> Result<Vec<String>, Diagnostic> {
    let Some(node) = table.get(key) else {
        return Ok(Vec::new());
    };
    if let Some(items) = node.list() {
        return items.map(Node::owned_string).collect();
    }
    shlex::split(node.string()?).ok_or_else(|| {
        node.diagnostic("a quote is never closed")
            .remedy("quote options as for a shell")
    })
}

fn read_kernel_file(node: Node, folder: &Path) -> Result<KernelFile, Rejection> {
    let path = node.existing_file(folder)?;
    let Some(language) = Language::of_file(&path) else {
        let extensions = Language::EXTENSIONS.map(|(extension, _)| format!(".{extension}"));
        let remedy = format!("end it in one of {}", text::joined(extensions, " "));
        let diagnostic = node.diagnostic("the file's name does not tell its language");
        return Err(diagnostic.remedy(remedy).into());
    };
    Ok(KernelFile { language, path })
}

fn read_translator(node: Node) -> Result<Translator, Diagnostic> {
    let choices = Translator::ALL.map(|translator| (translator.name(), translator));
    node.choice("translator", &choices)
}

fn read_recording(node: Node, folder: &Path) -> Result<Spanned<Text>, Rejection> {
    let text = if node.value().is_table() {
        let table = node.table(&shape::Recording::keys())?;
        let text = table.required("text", "the recording itself")?;
        Text::Inline(text.embedded_source()?)
    } else {
        // The file is looked for only when it is replayed, since other devices have no need of it.
        Text::File(folder.join(node.string()?))
    };
    Ok(node.spanned(text))
}

fn read_spec_constants(node: Node) -> Result<Vec<Spanned<SpecConstant>>, Rejection> {
    let table = node.table_with_any_keys("`{ 1 = { u32 = 42 } }`")?;
    Rejection::gather(table.entries().map(|(key, value)| {
        let id = key.parse().map_err(|_| {
            Diagnostic::at(&key.span, format!("`{}` is not a SpecId", key.value))
                .remedy("use the number in the constant's SpecId decoration")
        })?;
        Ok(value.spanned(read_spec_constant(id, value)?))
    }))
}

/// Reads `true`, `{ bool = true }` or a typed number such as `{ u32 = 42 }`.
fn read_spec_constant(id: u32, node: Node) -> Result<SpecConstant, Diagnostic> {
    if let Some(boolean) = node.value().as_bool() {
        return Ok(SpecConstant {
            id,
            ty: ElementType::U8,
            bits: boolean.into(),
        });
    }

    let table = node.table_with_any_keys("`{ u32 = 42 }`")?;
    let Some((type_name, value)) = table.only_entry() else {
        let diagnostic = node.diagnostic("a constant has one type and one value");
        return Err(diagnostic.remedy("write it as `{ u32 = 42 }`"));
    };
    if type_name.value == "bool" && value.value().is_bool() {
        return read_spec_constant(id, value);
    }
    let ty = element_type_named(&type_name, node)?;
    let bits = value.bits(ty)?;
    Ok(SpecConstant { id, ty, bits })
}
