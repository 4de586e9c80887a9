//! Draws `diff.svg`, a map of the wrong work-items with a row for each work-group and a column for
//! each local id. A wrong cell is dark and crossed, so the map can be read without colour.

use minijinja::{Value, context};

use super::template;
use crate::oracle::{Cell, WorkItemMap};
use crate::text;

/// In a launch with more groups or local ids than these, a cell stands for several work-items.
const MAX_ROWS: usize = 64;
const MAX_COLUMNS: usize = 64;

// These lengths are in pixels.
const MAP_WIDTH: usize = 768;
const MIN_CELL_SIDE: usize = 12;
const MAX_CELL_SIDE: usize = 28;
const LABEL_HEIGHT: usize = 20;
const DIGIT_WIDTH: usize = 9;
const LABEL_GAP: usize = 6;

/// The rows, which count work-groups, or the columns, which count local ids.
struct Axis {
    cells: usize,
    ids_per_cell: usize,
}

impl Axis {
    fn new(ids: usize, max_cells: usize) -> Self {
        let ids_per_cell = ids.div_ceil(max_cells).next_power_of_two();
        Self {
            cells: ids.div_ceil(ids_per_cell),
            ids_per_cell,
        }
    }

    /// Chooses the cells that get a label, so that labels of `label_size` pixels do not overlap.
    fn ticks(&self, cell_side: usize, label_size: usize) -> Vec<Value> {
        let step = label_size.div_ceil(cell_side).next_power_of_two();
        (0..self.cells)
            .step_by(step)
            .map(|cell| context! { cell, label => cell * self.ids_per_cell })
            .collect()
    }
}

/// `device_caption` is the line that says which device gave the wrong values.
pub fn draw(map: &WorkItemMap, device_caption: &str) -> Result<String, minijinja::Error> {
    let groups: Vec<&[Cell]> = map.groups().collect();
    let rows = Axis::new(groups.len(), MAX_ROWS);
    let columns = Axis::new(map.group_size, MAX_COLUMNS);
    let side = (MAP_WIDTH / rows.cells.max(columns.cells)).clamp(MIN_CELL_SIDE, MAX_CELL_SIDE);
    let label_width = DIGIT_WIDTH * map.group_size.to_string().len() + LABEL_GAP;

    let mut notes = vec![map.pattern(), device_caption.to_owned()];
    if rows.ids_per_cell * columns.ids_per_cell > 1 {
        notes.push(format!(
            "A cell shows the worst result of {} by {}.",
            text::counted(rows.ids_per_cell, "group"),
            text::counted(columns.ids_per_cell, "id")
        ));
    }
    if map.is_flattened {
        notes.push("Ids count along x, then y, then z.".to_owned());
    }

    let context = context! {
        side,
        notes,
        title => title(map),
        rows => rows.cells,
        columns => columns.cells,
        row_ticks => rows.ticks(side, LABEL_HEIGHT),
        column_ticks => columns.ticks(side, label_width),
        runs => runs_of_cells(&groups, &rows, &columns),
    };
    template::render("diff.svg", context)
}

fn title(map: &WorkItemMap) -> String {
    let cells = map.groups().flatten();
    let wrong = cells.filter(|&&cell| cell == Cell::Wrong).count();
    let work_items = text::counted(map.groups().len() * map.group_size, "work-item");
    format!("{wrong} of {work_items} wrong")
}

/// Splits each row into runs of equal cells. Each run is drawn as one rectangle.
fn runs_of_cells(groups: &[&[Cell]], rows: &Axis, columns: &Axis) -> Vec<Value> {
    let mut runs = Vec::new();
    for (row, groups_in_row) in groups.chunks(rows.ids_per_cell).enumerate() {
        let mut worst_cells = vec![Cell::NoWrite; columns.cells];
        for group in groups_in_row {
            for (local_id, &cell) in group.iter().enumerate() {
                let worst = &mut worst_cells[local_id / columns.ids_per_cell];
                *worst = cell.max(*worst);
            }
        }

        let mut column = 0;
        for run in worst_cells.chunk_by(PartialEq::eq) {
            runs.push(context! { row, column, len => run.len(), class => css_class(run[0]) });
            column += run.len();
        }
    }
    runs
}

/// Returns the name by which the template's style sheet knows this kind of cell.
fn css_class(cell: Cell) -> &'static str {
    match cell {
        Cell::NoWrite => "silent",
        Cell::Right => "right",
        Cell::Wrong => "wrong",
    }
}
