//! A map of a launch in characters: a row for each work-group, a column for each local id.

use std::ops::RangeInclusive;

use crate::oracle::{Cell, WorkItemMap};
use crate::text;

const MAX_COLUMNS: usize = 64;
const MAX_ROWS: usize = 16;
const COLUMNS_PER_LABEL: usize = 8;
pub const WRONG: char = 'X';

struct Row {
    groups: RangeInclusive<usize>,
    marks: String,
}

/// The lines of the picture, its legend last.
pub fn draw(map: &WorkItemMap) -> Vec<String> {
    let ids_per_column = map.group_size.div_ceil(MAX_COLUMNS).next_power_of_two();
    let rows = rows(map, ids_per_column);
    let label = |row: &Row| {
        let plural = if row.groups.start() == row.groups.end() {
            ""
        } else {
            "s"
        };
        format!("group{plural} {}", text::range(&row.groups))
    };
    let width = rows
        .iter()
        .map(|row| label(row).len())
        .fold("local id".len(), usize::max);
    let ids = (0..map.group_size).step_by(ids_per_column * COLUMNS_PER_LABEL);
    let scale = text::joined(ids.map(|id| format!("{id:<COLUMNS_PER_LABEL$}")), "");

    let mut lines = vec![format!("{:width$}  {}", "local id", scale.trim_end())];
    lines.extend(
        rows.iter()
            .map(|row| format!("{:width$}  {}", label(row), row.marks)),
    );
    let hidden = map.groups().len()
        - rows
            .iter()
            .map(|row| row.groups.clone().count())
            .sum::<usize>();
    if hidden > 0 {
        lines.push(format!("and {}", text::counted(hidden, "more group")));
    }

    let mut legend = format!("{WRONG} wrong, . right");
    if rows.iter().any(|row| row.marks.contains('_')) {
        legend += ", _ writes nothing there";
    }
    if ids_per_column > 1 {
        legend += &format!("; a column is the worst of {ids_per_column} ids");
    }
    if map.is_flattened {
        legend += "; ids count along x, then y, then z";
    }
    lines.push(legend);
    lines
}

/// Where there are too many groups for a row each, neighbours that look alike share one.
fn rows(map: &WorkItemMap, ids_per_column: usize) -> Vec<Row> {
    let mark = |cells: &[Cell]| match cells.iter().max() {
        Some(Cell::Wrong) => WRONG,
        Some(Cell::Right) => '.',
        _ => '_',
    };
    let is_crowded = map.groups().len() > MAX_ROWS;
    let mut rows: Vec<Row> = Vec::new();
    for (group, cells) in map.groups().enumerate() {
        let marks: String = cells.chunks(ids_per_column).map(mark).collect();
        let is_full = rows.len() == MAX_ROWS;
        match rows.last_mut() {
            Some(last) if is_crowded && last.marks == marks => {
                last.groups = *last.groups.start()..=group
            }
            _ if is_full => break,
            _ => rows.push(Row {
                groups: group..=group,
                marks,
            }),
        }
    }
    rows
}
