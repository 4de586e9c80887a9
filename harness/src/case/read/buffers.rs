//! The `[buffers.NAME]` tables.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use zediff_reference::{Launch, StoredAddress};

use super::node::{Node, Table};
use super::{args, shape};
use crate::case::data_file::{self, DataFileError, Format};
use crate::case::{Buffer, Contents, Expect, Expression, Pointer, Random, Tolerance};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::memory_kind::MemoryKind;
use crate::source::Spanned;

pub fn read(node: Node, launch: &Launch, folder: &Path) -> Result<Vec<Buffer>, Rejection> {
    let tables = node.table_with_any_keys("[buffers.out]")?;
    let mut buffers = Rejection::gather(tables.entries().map(|(name, node)| {
        let buffer = read_buffer(name.value, node, folder)?;
        check_lengths(&buffer, launch)?;
        Ok(buffer)
    }))?;

    // A pointer may lead into a buffer that comes later in the file.
    for (index, (_, node)) in tables.entries().enumerate() {
        buffers[index].pointers = read_pointers(node.table(&shape::Buffer::keys())?, &buffers)?;
    }
    Ok(buffers)
}

fn read_pointers(buffer: Table, buffers: &[Buffer]) -> Result<Vec<Spanned<Pointer>>, Rejection> {
    let mut taken = HashSet::new();
    Rejection::gather(buffer.zero_or_more("pointers").map(|node| {
        let table = node.table(&shape::Pointer::keys())?;
        let at_node = table.required("at", "`at = 0`, the byte at which the address lies")?;
        let at = at_node.integer_in(0..=u64::MAX)?;
        if !at.is_multiple_of(StoredAddress::SIZE as u64) {
            let diagnostic = at_node.diagnostic(format!("an address cannot lie at byte {at}"));
            let remedy = "give a multiple of 8: `at` counts bytes, not elements";
            return Err(diagnostic.remedy(remedy).into());
        }
        if !taken.insert(at) {
            let diagnostic = at_node.diagnostic(format!("byte {at} has two addresses"));
            return Err(diagnostic.remedy("remove one of them").into());
        }

        let target = table.required("buffer", "`buffer = \"NAME\"`, into which it leads")?;
        let offset = table.optional("offset", Node::expression)?;
        Ok(node.spanned(Pointer {
            at,
            buffer: args::buffer_index(target, buffers)?,
            offset: offset.unwrap_or(Expression::Literal(0)),
        }))
    }))
}

fn read_buffer(name: &str, node: Node, folder: &Path) -> Result<Buffer, Rejection> {
    let table = node.table(&shape::Buffer::keys())?;
    let type_node = table.required("type", "`type = \"i32\"`, or whichever the elements have")?;
    let ty = type_node.element_type()?;
    let contents = read_contents(table, ty, folder)?;

    let len = match &contents {
        Contents::Data(bytes) if table.get("len").is_none() => {
            let count = bytes.len() / ty.size();
            node.spanned(Expression::Literal(count as i128))
        }
        _ => {
            let len = table.required("len", "`len = \"items\"`, or a number of elements")?;
            len.spanned(len.expression()?)
        }
    };
    Ok(Buffer {
        name: name.to_owned(),
        ty,
        len,
        memory: table.optional("memory", read_memory)?.unwrap_or_default(),
        contents,
        pointers: Vec::new(),
        expect: table.optional("expect", |node| read_expect(node, ty, folder))?,
        tolerance: table.optional("tolerance", |node| read_tolerance(node, ty))?,
    })
}

/// Checks that the contents and the expected values, where they are listed, are as long as the
/// buffer.
fn check_lengths(buffer: &Buffer, launch: &Launch) -> Result<(), Rejection> {
    let len = buffer.len(launch)?;
    if let Contents::Data(bytes) = &buffer.contents {
        let count = bytes.len() / buffer.ty.size();
        if count != len {
            return Err(buffer.length_mismatch("its contents", count, len).into());
        }
    }

    if let Some(expect) = &buffer.expect {
        let count = match &expect.value {
            Expect::Each(values) => values.len(),
            Expect::Data(bytes) => bytes.len() / buffer.ty.size(),
            Expect::All(_) | Expect::Skipping(_) => len,
        };
        if count != len {
            let mut diagnostic = buffer.length_mismatch("`expect`", count, len);
            diagnostic.span = Some(expect.span.clone());
            return Err(diagnostic.into());
        }
    }
    Ok(())
}

fn read_memory(node: Node) -> Result<MemoryKind, Diagnostic> {
    let name = node.string()?;
    for (known, memory) in Buffer::MEMORY_NAMES {
        if name.eq_ignore_ascii_case(known) {
            return Ok(memory);
        }
    }
    let diagnostic = node.diagnostic(format!("there is no `{name}` memory"));
    Err(diagnostic.choose_from(name, Buffer::MEMORY_NAMES.map(|(name, _)| name)))
}

fn read_contents(table: Table, ty: ElementType, folder: &Path) -> Result<Contents, Rejection> {
    if let Some(format) = table.get("format")
        && table.get("file").is_none()
    {
        let diagnostic = format.diagnostic("`format` is for a `file`, and this buffer has none");
        return Err(diagnostic.remedy("remove it").into());
    }

    let contents = match table.one_of(&["fill", "data", "iota", "random", "file"])? {
        None => Contents::Fill(0),
        Some(("fill", node)) => Contents::Fill(node.bits(ty)?),
        Some(("data", node)) => Contents::Data(read_data(node, ty)?),
        Some(("iota", node)) => read_iota(node, ty)?,
        Some(("random", node)) => Contents::Random(read_random(node, ty)?),
        Some((_, file)) => Contents::Data(read_data_file(file, table, ty, folder)?),
    };
    Ok(contents)
}

fn read_data(node: Node, ty: ElementType) -> Result<Arc<Vec<u8>>, Diagnostic> {
    let Some(items) = node.list() else {
        return Err(node.expected("a list; for one value throughout, use `fill`"));
    };
    let values: Vec<u64> = items.map(|item| item.bits(ty)).collect::<Result<_, _>>()?;
    Ok(Arc::new(ty.generate(values.len(), |index| values[index])))
}

fn read_iota(node: Node, element: ElementType) -> Result<Contents, Rejection> {
    let table = node.table(&shape::Iota::keys())?;
    let ty = Contents::iota_type(element);
    let one = if ty.is_float() { ty.round(1.0) } else { 1 };
    Ok(Contents::Iota {
        start: table.optional_bits("start", ty)?.unwrap_or(0),
        step: table.optional_bits("step", ty)?.unwrap_or(one),
    })
}

fn read_random(node: Node, ty: ElementType) -> Result<Random, Rejection> {
    let table = node.table(&shape::Random::keys())?;
    let (default_min, default_max) = if ty.is_float() {
        (ty.round(0.0), ty.round(1.0))
    } else {
        (ty.wrap(*ty.range().start()), ty.wrap(*ty.range().end()))
    };
    let min = table.optional_bits("min", ty)?.unwrap_or(default_min);
    let max = table.optional_bits("max", ty)?.unwrap_or(default_max);

    let is_range = if ty.is_float() {
        let lower = ty.float(min);
        let upper = ty.float(max);
        lower.is_finite() && upper.is_finite() && lower <= upper
    } else {
        // The bounds may be written in the other signedness, so they are compared as written.
        let upper = table.optional("max", Node::integer)?;
        let lower = table.optional("min", Node::integer)?;
        let width = upper.unwrap_or(ty.integer(max)) - lower.unwrap_or(ty.integer(min));
        (0..1 << ty.bits()).contains(&width)
    };
    if !is_range {
        let message = format!(
            "there is no range of {ty} from {} to {}",
            ty.show(min),
            ty.show(max)
        );
        let remedy = "give a finite `min` and `max`, in that order";
        return Err(node.diagnostic(message).remedy(remedy).into());
    }

    let seed = table.optional_bits("seed", ElementType::U64)?.unwrap_or(0);
    Ok(Random { seed, min, max })
}

/// Reads the elements in the file that `file` names. `table` holds that key, and perhaps `format`.
fn read_data_file(
    file: Node,
    table: Table,
    ty: ElementType,
    folder: &Path,
) -> Result<Arc<Vec<u8>>, Rejection> {
    let format = table.optional("format", read_format)?;
    let path = file.existing_file(folder)?;
    match data_file::read(&path, ty, format.unwrap_or(Format::Detected)) {
        Ok(bytes) => Ok(Arc::new(bytes)),
        Err(DataFileError::Io(error)) => {
            Err(Rejection::unreadable(&path, &error, Some(&file.span())))
        }
        Err(DataFileError::Invalid(cause)) => {
            let message = format!("cannot use {}: {}", path.display(), cause.message);
            let mut diagnostic = file.diagnostic(message);
            diagnostic.remedy = cause.remedy;
            Err(diagnostic.into())
        }
    }
}

fn read_format(node: Node) -> Result<Format, Diagnostic> {
    match node.string()? {
        "raw" => Ok(Format::Raw),
        other => Err(node
            .diagnostic(format!("there is no format `{other}`"))
            .remedy("give \"raw\", or leave it out")),
    }
}

fn read_expect(node: Node, ty: ElementType, folder: &Path) -> Result<Spanned<Expect>, Rejection> {
    if node.value().is_table() {
        let table = node.table(&shape::ExpectedFile::keys())?;
        let file = table.required("file", "`file = \"expected.npy\"`")?;
        let bytes = read_data_file(file, table, ty, folder)?;
        return Ok(node.spanned(Expect::Data(bytes)));
    }

    if let Some(name) = node.value().as_str()
        && name != "any"
        && folder.join(name).is_file()
        && node.bits(ty).is_err()
    {
        let diagnostic = node.diagnostic("this is a file, and not a value");
        return Err(diagnostic
            .remedy("write `expect = { file = \"...\" }`")
            .into());
    }

    let read_value = |node: Node| match node.value().as_str() {
        Some("any") => Ok(None),
        _ => node.bits(ty).map(Some),
    };
    let expect = match node.list() {
        Some(items) => Expect::Each(items.map(read_value).collect::<Result<_, _>>()?),
        None => Expect::All(read_value(node)?),
    };
    Ok(node.spanned(expect))
}

fn read_tolerance(node: Node, ty: ElementType) -> Result<Tolerance, Rejection> {
    let table = node.table(&shape::Tolerance::keys())?;
    if !ty.is_float() {
        let message = format!("a tolerance is for floats, and this buffer holds {ty}");
        return Err(node.diagnostic(message).remedy("remove it").into());
    }

    let abs = read_distance(table, "abs")?;
    let rel = read_distance(table, "rel")?;
    match table.get("ulp") {
        Some(ulp) => Ok(Tolerance::Ulp(ulp.integer_in(0..=u64::MAX)?)),
        None => Ok(Tolerance::Distance { abs, rel }),
    }
}

/// Reads `abs` or `rel`, which is 0 if left out, and cannot be given together with `ulp`.
fn read_distance(table: Table, key: &str) -> Result<f64, Diagnostic> {
    table.one_of(&["ulp", key])?;
    let Some(node) = table.get(key) else {
        return Ok(0.0);
    };
    let distance = f64::from_bits(node.bits(ElementType::F64)?);
    if distance >= 0.0 {
        Ok(distance)
    } else {
        Err(node
            .diagnostic("a tolerance cannot be negative or NaN")
            .remedy("give 0 or more"))
    }
}
