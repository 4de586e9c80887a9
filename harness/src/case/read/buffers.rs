//! The `[buffers.NAME]` tables.

use std::path::Path;
use std::sync::Arc;

use zediff_reference::Launch;

use super::node::{Node, Table};
use super::{element_type, existing_file, shape};
use crate::case::data_file::{self, DataFileError, Format};
use crate::case::random::Random;
use crate::case::{Buffer, Contents, Expect, Expression, Tolerance};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::memory_kind::MemoryKind;
use crate::source::Spanned;

pub fn read(node: Node, launch: &Launch, folder: &Path) -> Result<Vec<Buffer>, Rejection> {
    let tables = node.open_table("[buffers.out]")?.entries();
    Rejection::gather(tables.map(|(name, node)| {
        buffer(
            name.value,
            node.table(&shape::Buffer::keys())?,
            launch,
            folder,
        )
    }))
}

fn buffer(name: &str, table: Table, launch: &Launch, folder: &Path) -> Result<Buffer, Rejection> {
    let ty = table.required("type", "`type = \"i32\"`, or whichever the elements have")?;
    let ty = element_type(ty.string()?, ty)?;
    let contents = contents(table, ty, folder)?;
    let given = match &contents {
        Contents::Data(data) => Some(data.len() / ty.size()),
        _ => None,
    };
    let len = match given {
        Some(count) if table.get("len").is_none() => {
            table.node.placed(Expression::Literal(count as i128))
        }
        _ => {
            let node = table.required("len", "`len = \"items\"`, or a number of elements")?;
            node.placed(node.expression()?)
        }
    };
    let buffer = Buffer {
        name: name.to_owned(),
        ty,
        len,
        memory: table
            .optional("memory", memory)?
            .unwrap_or(MemoryKind::Device),
        contents,
        expect: table.optional("expect", |node| expect(node, ty, folder))?,
        tolerance: table.optional("tolerance", |node| tolerance(node, ty))?,
    };

    let len = buffer.len(launch)?;
    if let Some(count) = given.filter(|&count| count != len) {
        return Err(buffer.count_differs("its contents", count, len).into());
    }
    if let Some(Spanned { value, span }) = &buffer.expect {
        let count = match value {
            Expect::Each(values) => values.len(),
            Expect::Data(bytes) => bytes.len() / ty.size(),
            Expect::All(_) | Expect::Skipping(_) => len,
        };
        if count != len {
            return Err(Diagnostic {
                span: Some(span.clone()),
                ..buffer.count_differs("`expect`", count, len)
            }
            .into());
        }
    }
    Ok(buffer)
}

fn memory(node: Node) -> Result<MemoryKind, Diagnostic> {
    let name = node.string()?;
    let found = Buffer::MEMORIES
        .iter()
        .find(|(known, _)| name.eq_ignore_ascii_case(known));
    found.map(|&(_, memory)| memory).ok_or_else(|| {
        node.diagnostic(format!("there is no `{name}` memory"))
            .choose_from(name, Buffer::MEMORIES.map(|(name, _)| name))
    })
}

fn contents(table: Table, ty: ElementType, folder: &Path) -> Result<Contents, Rejection> {
    if let Some(format) = table.get("format").filter(|_| table.get("file").is_none()) {
        return Err(format
            .diagnostic("`format` is for a `file`, and this buffer has none")
            .remedy("remove it")
            .into());
    }
    Ok(
        match table.one_of(&["fill", "data", "iota", "random", "file"])? {
            None => Contents::Fill(0),
            Some(("fill", node)) => Contents::Fill(node.bits(ty)?),
            Some(("data", node)) => {
                let items = node
                    .list()
                    .ok_or_else(|| node.expected("a list; for one value throughout, use `fill`"))?;
                let values = items
                    .map(|item| item.bits(ty))
                    .collect::<Result<Vec<_>, _>>()?;
                Contents::Data(Arc::new(ty.generate(values.len(), |index| values[index])))
            }
            Some(("iota", node)) => {
                let table = node.table(&shape::Iota::keys())?;
                let (ty, one) = if ty.is_float() {
                    (ElementType::F64, 1_f64.to_bits())
                } else {
                    (ty, 1)
                };
                let number = |key| table.optional(key, |node| node.bits(ty));
                Contents::Iota {
                    start: number("start")?.unwrap_or(0),
                    step: number("step")?.unwrap_or(one),
                }
            }
            Some(("random", node)) => {
                Contents::Random(random(node.table(&shape::Random::keys())?, ty)?)
            }
            Some((_, node)) => Contents::Data(elements_in_file(node, table, ty, folder)?),
        },
    )
}

/// `name` is the `file` of this table.
fn elements_in_file(
    name: Node,
    table: Table,
    ty: ElementType,
    folder: &Path,
) -> Result<Arc<Vec<u8>>, Rejection> {
    let format = table.optional("format", |node| match node.string()? {
        "raw" => Ok(Format::Raw),
        other => Err(node
            .diagnostic(format!("there is no format `{other}`"))
            .remedy("give \"raw\", or leave it out")),
    })?;
    let path = existing_file(name, folder)?;
    match data_file::read(&path, ty, format.unwrap_or(Format::Detected)) {
        Ok(bytes) => Ok(Arc::new(bytes)),
        Err(DataFileError::Io(error)) => {
            Err(Rejection::unreadable(&path, &error, Some(&name.span())))
        }
        Err(DataFileError::Unfit(Diagnostic {
            message, remedy, ..
        })) => Err(Diagnostic {
            remedy,
            ..name.diagnostic(format!("cannot use {}: {message}", path.display()))
        }
        .into()),
    }
}

fn random(table: Table, ty: ElementType) -> Result<Random, Diagnostic> {
    let bound = |key, float, integer| {
        let default = if ty.is_float() {
            ty.round(float)
        } else {
            ty.wrap(integer)
        };
        table
            .optional(key, |node| node.bits(ty))
            .map(|bits| bits.unwrap_or(default))
    };
    let (min, max) = (
        bound("min", 0.0, *ty.range().start())?,
        bound("max", 1.0, *ty.range().end())?,
    );
    let ordered = if ty.is_float() {
        ty.float(min).is_finite() && ty.float(max).is_finite() && ty.float(min) <= ty.float(max)
    } else {
        // The bounds may be written in the other signedness, so they are ordered as written.
        let written = |key, default| {
            table
                .optional(key, Node::integer)
                .map(|value| value.unwrap_or(default))
        };
        (0..1 << ty.bits())
            .contains(&(written("max", ty.integer(max))? - written("min", ty.integer(min))?))
    };
    if !ordered {
        let diagnostic = table.node.diagnostic(format!(
            "there is no range of {ty} from {} to {}",
            ty.show(min),
            ty.show(max)
        ));
        return Err(diagnostic.remedy("give a finite `min` and `max`, in that order"));
    }
    let seed = table.optional("seed", |node| node.bits(ElementType::U64))?;
    Ok(Random {
        seed: seed.unwrap_or(0),
        min,
        max,
    })
}

fn expect(node: Node, ty: ElementType, folder: &Path) -> Result<Spanned<Expect>, Rejection> {
    if node.value().is_table() {
        let table = node.table(&shape::ExpectedFile::keys())?;
        let name = table.required("file", "`file = \"expected.npy\"`")?;
        return Ok(node.placed(Expect::Data(elements_in_file(name, table, ty, folder)?)));
    }
    let names_file = node
        .value()
        .as_str()
        .is_some_and(|name| name != "any" && folder.join(name).is_file());
    if names_file && node.bits(ty).is_err() {
        return Err(node
            .diagnostic("this is a file, and no value")
            .remedy("write `expect = { file = \"...\" }`")
            .into());
    }
    let value = |node: Node| {
        if node.value().as_str() == Some("any") {
            Ok(None)
        } else {
            node.bits(ty).map(Some)
        }
    };
    Ok(node.placed(match node.list() {
        Some(items) => Expect::Each(items.map(value).collect::<Result<_, _>>()?),
        None => Expect::All(value(node)?),
    }))
}

fn tolerance(node: Node, ty: ElementType) -> Result<Tolerance, Rejection> {
    let table = node.table(&shape::Tolerance::keys())?;
    if !ty.is_float() {
        return Err(node
            .diagnostic(format!(
                "a tolerance is for floats, and this buffer holds {ty}"
            ))
            .remedy("remove it")
            .into());
    }
    let distance = |key| {
        table.one_of(&["ulp", key])?;
        let Some(node) = table.get(key) else {
            return Ok(0.0);
        };
        let distance = f64::from_bits(node.bits(ElementType::F64)?);
        if distance >= 0.0 {
            Ok(distance)
        } else {
            Err(node
                .diagnostic("this is no distance")
                .remedy("give 0 or more"))
        }
    };
    let (abs, rel) = (distance("abs")?, distance("rel")?);
    let ulp = table.optional("ulp", |node| node.bounded(0, u64::MAX))?;
    Ok(ulp.map_or(Tolerance::Distance { abs, rel }, Tolerance::Ulp))
}
