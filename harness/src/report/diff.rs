//! `diff.svg`: the wrong work-items of a launch, by group and local id. Wrong is dark and crossed, so no hue is needed.

use minijinja::{Value, context};

use super::template;
use crate::oracle::{Cell, WorkItemMap};
use crate::text;

/// Beyond these, a cell stands for several work-items.
const MAX_ROWS: usize = 64;
const MAX_COLUMNS: usize = 64;
/// In pixels.
const SIDES: std::ops::RangeInclusive<usize> = 12..=28;
const MAP_WIDTH: usize = 768;

pub fn draw(map: &WorkItemMap, device: &str) -> Result<String, minijinja::Error> {
    let groups: Vec<&[Cell]> = map.groups().collect();
    let per_row = groups.len().div_ceil(MAX_ROWS).next_power_of_two();
    let per_column = map.group_size.div_ceil(MAX_COLUMNS).next_power_of_two();
    let (rows, columns) = (
        groups.len().div_ceil(per_row),
        map.group_size.div_ceil(per_column),
    );
    let side = (MAP_WIDTH / rows.max(columns)).clamp(*SIDES.start(), *SIDES.end());

    let mut runs = Vec::new();
    for (row, groups) in groups.chunks(per_row).enumerate() {
        let mut worst = vec![Cell::NoWrite; columns];
        for (id, &cell) in groups.iter().flat_map(|group| group.iter().enumerate()) {
            worst[id / per_column] = cell.max(worst[id / per_column]);
        }
        let mut column = 0;
        for run in worst.chunk_by(PartialEq::eq) {
            runs.push(context! { row, column, len => run.len(), class => css_class(run[0]) });
            column += run.len();
        }
    }
    let ticks = |cells: usize, per_cell: usize, room: usize| -> Vec<Value> {
        let step = room.div_ceil(side).next_power_of_two();
        (0..cells)
            .step_by(step)
            .map(|at| context! { at, label => at * per_cell })
            .collect()
    };
    let wrong = groups
        .iter()
        .flat_map(|group| *group)
        .filter(|&&cell| cell == Cell::Wrong)
        .count();
    let scale = (per_row * per_column > 1).then(|| {
        format!(
            "A cell is the worst of {} by {}.",
            text::counted(per_row, "group"),
            text::counted(per_column, "id")
        )
    });
    let flattened = map
        .is_flattened
        .then(|| "Ids count along x, then y, then z.".to_owned());
    template::render(
        "diff.svg",
        context! {
            rows, columns, side, runs,
            row_ticks => ticks(rows, per_row, 20),
            column_ticks => ticks(columns, per_column, 9 * map.group_size.to_string().len() + 6),
            title => format!("{wrong} of {} wrong", text::counted(groups.len() * map.group_size, "work-item")),
            notes => [map.pattern(), device.to_owned()].into_iter().chain(scale).chain(flattened).collect::<Vec<_>>(),
        },
    )
}

/// Returns the name by which the template's style sheet knows this kind of cell.
fn css_class(cell: Cell) -> &'static str {
    match cell {
        Cell::NoWrite => "silent",
        Cell::Right => "right",
        Cell::Wrong => "wrong",
    }
}
