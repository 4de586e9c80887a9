//! The arguments of a launch, in each of their forms.

use super::node::{Node, Table};
use super::{images, shape};
use crate::case::{Arg, Buffer, Expression, Scalar, number};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::Spanned;

/// The keys that decide the form of an argument. A table with none of them holds numbers.
const FORM_KEYS: [&str; 7] = [
    "buffer", "null", "local", "struct", "packed", "image", "sampler",
];
const EXAMPLE: &str = "`{ i32 = 1 }`, or a buffer's name in quotes";

/// Reads the key `args` of `[kernel]` or `[[before]]`, which may be left out.
pub fn read(table: Table, buffers: &[Buffer]) -> Result<Spanned<Vec<Spanned<Arg>>>, Rejection> {
    match table.get("args") {
        Some(node) => Ok(node.spanned(read_list(node, buffers)?)),
        None => Ok(table.node.spanned(Vec::new())),
    }
}

/// Reads a kernel's arguments or a struct's members. The TOML parser bounds how deep they nest.
fn read_list(node: Node, buffers: &[Buffer]) -> Result<Vec<Spanned<Arg>>, Rejection> {
    let items = node
        .list()
        .ok_or_else(|| node.expected("a list, such as `[\"out\", { i32 = 1 }]`"))?;
    Rejection::gather(items.map(|item| Ok(item.spanned(read_arg(item, buffers)?))))
}

fn read_arg(node: Node, buffers: &[Buffer]) -> Result<Arg, Rejection> {
    if node.value().is_str() {
        return Ok(Arg::Buffer {
            index: buffer_index(node, buffers)?,
            offset: Expression::Literal(0),
        });
    }

    let table = node.table_with_any_keys(EXAMPLE)?;
    match table.one_of(&FORM_KEYS)? {
        Some(("buffer", name)) => {
            table.check_keys(&shape::Address::keys())?;
            let offset = table.optional("offset", Node::expression)?;
            Ok(Arg::Buffer {
                index: buffer_index(name, buffers)?,
                offset: offset.unwrap_or(Expression::Literal(0)),
            })
        }
        Some(("local", ty)) => {
            table.check_keys(&shape::Local::keys())?;
            let len = table.required("len", "`len = \"group_size\"`, or a number")?;
            Ok(Arg::Local {
                ty: ty.element_type()?,
                len: len.expression()?,
            })
        }
        Some(("struct", members)) => {
            table.check_keys(&["struct"])?;
            Ok(Arg::Struct(read_list(members, buffers)?))
        }
        Some(("packed", parts)) => {
            table.check_keys(&["packed"])?;
            Ok(Arg::Packed(read_list(parts, buffers)?))
        }
        Some(("image", name)) => {
            let buffer = buffer_index(name, buffers)?;
            Ok(Arg::Image(images::read_image(table, buffer, buffers)?))
        }
        Some(("sampler", settings)) => {
            table.check_keys(&["sampler"])?;
            Ok(Arg::Sampler(images::read_sampler(settings)?))
        }
        Some((_, null)) => {
            table.check_keys(&["null"])?;
            if null.value().as_bool() != Some(true) {
                let diagnostic = null.diagnostic("`null` can only be true");
                return Err(diagnostic
                    .remedy("for any other pointer, name a buffer")
                    .into());
            }
            Ok(Arg::Null)
        }
        None => Ok(read_numbers(table)?),
    }
}

pub fn buffer_index(node: Node, buffers: &[Buffer]) -> Result<usize, Diagnostic> {
    let name = node.string()?;
    let index = buffers.iter().position(|buffer| buffer.name == name);
    index.ok_or_else(|| {
        node.diagnostic(format!("there is no buffer `{name}`"))
            .remedy(format!("add a table [buffers.{name}]"))
            .choose_from(name, buffers.iter().map(|buffer| buffer.name.as_str()))
    })
}

/// Reads an argument such as `{ i32 = 1 }` or `{ f32 = [1, 2] }`.
fn read_numbers(table: Table) -> Result<Arg, Diagnostic> {
    let Some((key, values)) = table.only_entry() else {
        let message = "this is not one of the forms that an argument can have";
        let remedy = format!("write {EXAMPLE}");
        return Err(table.node.diagnostic(message).remedy(remedy));
    };
    let Some(ty) = ElementType::from_name(&key) else {
        let valid_keys = ElementType::all().map(ElementType::name).chain(FORM_KEYS);
        let diagnostic = Diagnostic::at(&key.span, format!("unknown key `{}`", key.value));
        return Err(diagnostic.choose_from(&key, valid_keys));
    };

    let mut lanes = Vec::new();
    for value in values.one_or_more() {
        lanes.push(read_scalar(value, ty)?);
    }
    Ok(Arg::Numbers { ty, lanes })
}

fn read_scalar(node: Node, ty: ElementType) -> Result<Scalar, Diagnostic> {
    match node.value().as_str() {
        Some(text) if !ty.is_float() && number::parse_integer(text).is_err() => {
            node.expression().map(Scalar::Computed)
        }
        _ => node.bits(ty).map(Scalar::Bits),
    }
}
