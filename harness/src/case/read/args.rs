//! The forms of an argument.

use super::node::Node;
use super::{element_type, shape};
use crate::case::{Arg, Buffer, Expression, Scalar, number};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::Spanned;

const FORMS: [&str; 4] = ["buffer", "null", "local", "struct"];
const EXAMPLE: &str = "`{ i32 = 1 }`, or a buffer's name in quotes";

/// The kernel's arguments, or a struct's members. The TOML parser bounds how deep they nest.
pub fn list(node: Node, buffers: &[Buffer]) -> Result<Vec<Spanned<Arg>>, Rejection> {
    let items = node
        .list()
        .ok_or_else(|| node.expected("a list, such as `[\"out\", { i32 = 1 }]`"))?;
    Rejection::gather(items.map(|item| Ok(item.placed(arg(item, buffers)?))))
}

fn arg(node: Node, buffers: &[Buffer]) -> Result<Arg, Rejection> {
    if node.value().is_str() {
        return Ok(Arg::Buffer {
            index: buffer_index(node, buffers)?,
            offset: Expression::Literal(0),
        });
    }
    let table = node.open_table(EXAMPLE)?;
    match table.one_of(&FORMS)? {
        Some(("buffer", name)) => {
            let offset = node
                .table(&shape::Address::keys())?
                .optional("offset", Node::expression)?;
            Ok(Arg::Buffer {
                index: buffer_index(name, buffers)?,
                offset: offset.unwrap_or(Expression::Literal(0)),
            })
        }
        Some(("local", ty)) => {
            let len = node
                .table(&shape::Local::keys())?
                .required("len", "`len = \"group_size\"`, or a number")?;
            Ok(Arg::Local {
                ty: element_type(ty.string()?, ty)?,
                len: len.expression()?,
            })
        }
        Some((form, value)) => {
            match (node.table(&[form]).map(|_| form)?, value.value().as_bool()) {
                ("struct", _) => Ok(Arg::Struct(list(value, buffers)?)),
                (_, Some(true)) => Ok(Arg::Null),
                _ => Err(value
                    .diagnostic("`null` can only be true")
                    .remedy("for any other pointer, name a buffer")
                    .into()),
            }
        }
        None => match table.entries().collect::<Vec<_>>()[..] {
            [(ref name, values)] => numbers(name, values),
            _ => Err(node
                .diagnostic("this is none of the forms of an argument")
                .remedy(format!("write {EXAMPLE}"))
                .into()),
        },
    }
}

fn buffer_index(node: Node, buffers: &[Buffer]) -> Result<usize, Diagnostic> {
    let name = node.string()?;
    buffers
        .iter()
        .position(|buffer| buffer.name == name)
        .ok_or_else(|| {
            node.diagnostic(format!("there is no buffer `{name}`"))
                .remedy(format!("add a table [buffers.{name}]"))
                .choose_from(name, buffers.iter().map(|buffer| buffer.name.as_str()))
        })
}

fn numbers(type_name: &Spanned<&str>, values: Node) -> Result<Arg, Rejection> {
    let ty = element_type(type_name, values).map_err(|rejection| match rejection.verdict {
        crate::verdict::Verdict::InvalidCase => Diagnostic::at(
            &type_name.span,
            format!("unknown key `{}`", type_name.value),
        )
        .choose_from(
            type_name,
            ElementType::all().map(ElementType::name).chain(FORMS),
        )
        .into(),
        _ => rejection,
    })?;
    let lanes = values
        .one_or_more()
        .into_iter()
        .map(|lane| match lane.value().as_str() {
            Some(text) if !ty.is_float() && number::integer(text).is_err() => {
                lane.expression().map(Scalar::Computed)
            }
            _ => lane.bits(ty).map(Scalar::Bits),
        });
    Ok(Arg::Numbers {
        ty,
        lanes: lanes.collect::<Result<_, _>>()?,
    })
}
