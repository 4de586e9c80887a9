//! Draws a launch in characters, with a row for each work-group and a column for each local id.

use std::ops::RangeInclusive;

use crate::oracle::{Cell, WorkItemMap};
use crate::text;

const MAX_COLUMNS: usize = 64;
const MAX_ROWS: usize = 16;
const COLUMNS_PER_LABEL: usize = 8;
const RULER_LABEL: &str = "local id";

pub const WRONG_MARK: char = 'X';
const RIGHT_MARK: char = '.';
const NO_WRITE_MARK: char = '_';

/// One work-group, or several neighbouring ones that look alike.
struct Row {
    groups: RangeInclusive<usize>,
    marks: String,
}

impl Row {
    fn label(&self) -> String {
        let is_one_group = self.groups.start() == self.groups.end();
        let noun = if is_one_group { "group" } else { "groups" };
        format!("{noun} {}", text::range(&self.groups))
    }
}

/// Returns the lines of the picture, of which the last is its legend.
pub fn draw(map: &WorkItemMap) -> Vec<String> {
    let ids_per_column = map.group_size.div_ceil(MAX_COLUMNS).next_power_of_two();
    let rows = rows(map, ids_per_column);
    let label_width = rows
        .iter()
        .map(|row| row.label().len())
        .fold(RULER_LABEL.len(), usize::max);

    let ruler = ruler(map, ids_per_column);
    let mut lines = vec![format!("{RULER_LABEL:label_width$}  {ruler}")];
    for row in &rows {
        lines.push(format!("{:label_width$}  {}", row.label(), row.marks));
    }

    let shown_groups: usize = rows.iter().map(|row| row.groups.clone().count()).sum();
    let hidden_groups = map.groups().len() - shown_groups;
    if hidden_groups > 0 {
        let more = text::counted(hidden_groups, "more group");
        lines.push(format!("and {more}"));
    }

    lines.push(legend(map, &rows, ids_per_column));
    lines
}

/// Makes at most [`MAX_ROWS`] rows. If there are too many groups for a row each, neighbours that
/// look alike share one.
fn rows(map: &WorkItemMap, ids_per_column: usize) -> Vec<Row> {
    let must_share = map.groups().len() > MAX_ROWS;
    let mut rows: Vec<Row> = Vec::new();
    for (group, cells) in map.groups().enumerate() {
        let marks: String = cells.chunks(ids_per_column).map(worst_mark).collect();
        if must_share
            && let Some(last) = rows.last_mut()
            && last.marks == marks
        {
            last.groups = *last.groups.start()..=group;
        } else if rows.len() == MAX_ROWS {
            break;
        } else {
            let groups = group..=group;
            rows.push(Row { groups, marks });
        }
    }
    rows
}

fn worst_mark(cells: &[Cell]) -> char {
    match cells.iter().max() {
        Some(Cell::Wrong) => WRONG_MARK,
        Some(Cell::Right) => RIGHT_MARK,
        Some(Cell::NoWrite) | None => NO_WRITE_MARK,
    }
}

/// Returns the local ids that go above the columns.
fn ruler(map: &WorkItemMap, ids_per_column: usize) -> String {
    let mut ruler = String::new();
    for local_id in (0..map.group_size).step_by(ids_per_column * COLUMNS_PER_LABEL) {
        ruler += &format!("{local_id:<COLUMNS_PER_LABEL$}");
    }
    ruler.trim_end().to_owned()
}

fn legend(map: &WorkItemMap, rows: &[Row], ids_per_column: usize) -> String {
    let mut legend = format!("{WRONG_MARK} wrong, {RIGHT_MARK} right");
    if rows.iter().any(|row| row.marks.contains(NO_WRITE_MARK)) {
        legend += &format!(", {NO_WRITE_MARK} writes nothing there");
    }
    if ids_per_column > 1 {
        legend += &format!("; a column is the worst of {ids_per_column} ids");
    }
    if map.is_flattened {
        legend += "; ids count along x, then y, then z";
    }
    legend
}
