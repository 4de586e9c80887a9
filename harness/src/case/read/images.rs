//! The arguments that are images and samplers.

use zediff_reference::{Addressing, ChannelOrder, Filter, ImageFormat, Sampler};

use super::node::{Node, Table};
use super::shape;
use crate::case::{ADDRESSING_NAMES, Buffer, Expression, FILTER_NAMES, ImageArg, name_in};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::image::{self, ORDERS, StoredChannel};
use crate::text;

/// Reads an image whose pixels are the buffer with this index.
pub fn read_image(table: Table, buffer: usize, buffers: &[Buffer]) -> Result<ImageArg, Rejection> {
    table.check_keys(&shape::Image::keys())?;
    let is_array = table.flag("array")?;
    let size = table.required("size", "`size = [W, H]`, with one to three sizes")?;
    Ok(ImageArg {
        buffer,
        size: read_size(size, is_array)?,
        is_array,
        format: read_format(table, &buffers[buffer])?,
    })
}

fn read_size(node: Node, is_array: bool) -> Result<Vec<Expression>, Diagnostic> {
    let sides = node.one_or_more();
    let (fewest, remedy) = if is_array {
        (2, "write [W, LAYERS] or [W, H, LAYERS]")
    } else {
        (1, "write [W], [W, H] or [W, H, D]; channels do not count")
    };
    if !(fewest..=3).contains(&sides.len()) {
        let message = format!("the image has {}", text::counted(sides.len(), "size"));
        return Err(node.diagnostic(message).remedy(remedy));
    }
    sides.into_iter().map(Node::expression).collect()
}

fn read_format(table: Table, buffer: &Buffer) -> Result<ImageFormat, Diagnostic> {
    let channels = table.required("channels", "`channels = \"rgba\"`, or whichever it has")?;
    let order = channels.choice("order of channels", &ORDERS)?;
    let stored = StoredChannel {
        element: buffer.ty,
        is_normalized: table.flag("normalized")?,
    };
    stored.format(order).ok_or_else(|| {
        let normalized = if stored.is_normalized {
            "normalized "
        } else {
            ""
        };
        let message = format!(
            "no image has the channels `{}` of {normalized}{}, the type of `{}`",
            name_in(&ORDERS, order),
            buffer.ty,
            buffer.name
        );
        table.node.diagnostic(message).remedy(list_types(order))
    })
}

/// Says which types of buffer go with these channels.
fn list_types(order: ChannelOrder) -> String {
    let mut plain = Vec::new();
    let mut normalized = Vec::new();
    for format in image::formats().filter(|format| format.order == order) {
        let stored = StoredChannel::of(format);
        if stored.is_normalized {
            normalized.push(stored.element);
        } else {
            plain.push(stored.element);
        }
    }

    let normalized = format!(
        "{} with `normalized = true`",
        text::joined(normalized, ", ")
    );
    if plain.is_empty() {
        return format!("give the buffer the type {normalized}");
    }
    let plain = text::joined(plain, ", ");
    format!("give the buffer one of the types {plain}; or {normalized}")
}

/// Reads the value of the key `sampler`.
pub fn read_sampler(node: Node) -> Result<Sampler, Rejection> {
    let table = node.table(&shape::Sampler::keys())?;
    let addressing = table.optional("address", |node| {
        node.choice("addressing mode", &ADDRESSING_NAMES)
    })?;
    let filter = table.optional("filter", |node| node.choice("filter", &FILTER_NAMES))?;
    Ok(Sampler::new(
        addressing.unwrap_or(Addressing::ClampToEdge),
        filter.unwrap_or(Filter::Nearest),
        table.flag("normalized")?,
    ))
}
