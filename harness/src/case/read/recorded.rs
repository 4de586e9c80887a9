//! The `[recorded]` table.

use std::path::Path;
use std::sync::Arc;

use zediff_reference::Launch;

use super::node::Node;
use super::shape;
use crate::case::{Buffer, Ending, Recorded, RecordedBuffer, buffer};
use crate::diagnostic::Rejection;
use crate::source::read_at_most;

const MAX_SUB_GROUP_SIZE: u64 = 128;

pub fn read(
    node: Node,
    buffers: &[Buffer],
    launch: &Launch,
    folder: &Path,
) -> Result<Recorded, Rejection> {
    let table = node.table(&shape::Recorded::keys())?;
    let device = table.required("device", "`device = \"NAME\"`")?;
    let read_size = |node: Node| node.integer_in(1..=MAX_SUB_GROUP_SIZE);
    let mut recorded = Recorded {
        device: device.owned_string()?,
        device_json: table.optional("device_file", |node| read_file(node, folder))?,
        sub_group_size: table
            .optional("sub_group_size", read_size)?
            .map(|size| size as u32),
        has_open_group_size: table.flag("open_group_size")?,
        has_changed_variables: table.flag("changed_variables")?,
        ending: match table.one_of(&["crashed", "hung"])? {
            None => Ending::Finished,
            Some(("crashed", message)) => Ending::Crashed(message.owned_string()?),
            Some((_, message)) => Ending::Hung(message.owned_string()?),
        },
        buffers: vec![RecordedBuffer::default(); buffers.len()],
    };

    let Some(tables) = table.get("buffers") else {
        return Ok(recorded);
    };
    let tables = tables.table_with_any_keys("[recorded.buffers.out]")?;
    let names: Vec<_> = buffers.iter().map(|buffer| buffer.name.as_str()).collect();
    tables.check_keys(&names)?;
    for (buffer, slot) in buffers.iter().zip(&mut recorded.buffers) {
        if let Some(node) = tables.get(&buffer.name) {
            let size = buffer.len(launch)? * buffer.ty.size();
            *slot = read_buffer(node, size, folder)?;
        }
    }
    Ok(recorded)
}

fn read_buffer(node: Node, size: usize, folder: &Path) -> Result<RecordedBuffer, Rejection> {
    let table = node.table(&shape::RecordedBuffer::keys())?;
    let read_result = |node: Node| {
        let bytes = read_file(node, folder)?;
        if bytes.len() != size {
            let message = format!("this file has {} bytes, and the buffer {size}", bytes.len());
            let remedy = "copy the saved folder again, or save the launch again";
            return Err(Rejection::from(node.diagnostic(message).remedy(remedy)));
        }
        Ok(bytes)
    };
    Ok(RecordedBuffer {
        address: table.optional("address", |node| node.integer_in(0..=u64::MAX))?,
        result: table.optional("result", read_result)?,
        overlaps: table.flag("overlaps")?,
    })
}

fn read_file(node: Node, folder: &Path) -> Result<Arc<Vec<u8>>, Rejection> {
    let path = node.existing_file(folder)?;
    let bytes = read_at_most(&path, buffer::MAX_BYTES)
        .map_err(|error| Rejection::unreadable(&path, &error, Some(&node.span())))?;
    Ok(Arc::new(bytes))
}
