//! The shape of a launch, in `[launch]` or `[[before]]`.

use std::ops::RangeInclusive;

use zediff_reference::Launch;

use super::node::{Node, Table};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::Spanned;
use crate::verdict::Verdict;

const MAX_DIMENSIONS: usize = 3;
const COUNT_RANGE: RangeInclusive<u64> = 1..=u32::MAX as u64;
/// Within this range, no global id can overflow.
const OFFSET_RANGE: RangeInclusive<u64> = 0..=u64::MAX - Launch::MAX_ITEMS;

/// Whether `groups` and `group_size` may be left out.
#[derive(Clone, Copy)]
pub enum Counts {
    Required,
    DefaultToOne,
}

pub fn read(table: Table, counts: Counts) -> Result<Spanned<Launch>, Rejection> {
    let read_count = |key, example| {
        let node = match counts {
            Counts::Required => Some(table.required(key, example)?),
            Counts::DefaultToOne => table.get(key),
        };
        read_extent(node, COUNT_RANGE)
    };
    let groups = read_count("groups", "`groups = 1`")?;
    let group_size = read_count("group_size", "`group_size = 16`")?;
    let offset = read_extent(table.get("offset"), OFFSET_RANGE)?;

    let launch = Launch {
        groups: groups.sides.map(|side| side as u32),
        group_size: group_size.sides.map(|side| side as u32),
        offset: offset.sides,
        dimensions: groups
            .dimensions
            .max(group_size.dimensions)
            .max(offset.dimensions),
    };
    for (what, items, limit) in [
        ("a group", launch.items_per_group(), Launch::MAX_GROUP_SIZE),
        ("a launch", launch.items(), Launch::MAX_ITEMS),
    ] {
        if items > limit {
            let message = format!("{items} work-items pass the limit of {limit} for {what}");
            let diagnostic = table.node.diagnostic(message).remedy("use fewer");
            return Err(diagnostic.with_verdict(Verdict::Unsupported));
        }
    }
    Ok(table.node.spanned(launch))
}

/// A number for each axis.
struct Extent {
    sides: [u64; MAX_DIMENSIONS],
    /// How many sides the case gives, and at least 1.
    dimensions: u32,
}

/// Reads a number, or a list of one to three. A side that is left out is the least in `range`.
fn read_extent(node: Option<Node>, range: RangeInclusive<u64>) -> Result<Extent, Diagnostic> {
    let mut extent = Extent {
        sides: [*range.start(); MAX_DIMENSIONS],
        dimensions: 1,
    };
    let Some(node) = node else {
        return Ok(extent);
    };

    let given = node.one_or_more();
    if !(1..=MAX_DIMENSIONS).contains(&given.len()) {
        let message = format!("a launch cannot have {} dimensions", given.len());
        let remedy = "give a number, or a list of one to three";
        return Err(node.diagnostic(message).remedy(remedy));
    }
    extent.dimensions = given.len() as u32;
    for (side, node) in extent.sides.iter_mut().zip(given) {
        *side = node.integer_in(range.clone())?;
    }
    Ok(extent)
}
