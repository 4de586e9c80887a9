//! Which work-items wrote wrong values, and that pattern in words.

use zediff_reference::{Launch, Outcome};

use super::Mismatch;
use crate::text;

/// A list with more ranges of ids than this is no pattern to a reader.
const MAX_RANGES: usize = 4;

/// What one work-item wrote to the buffers that differ. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    NoWrite,
    Right,
    Wrong,
}

/// A cell for each work-item. Groups, and the items of a group, are counted along x first.
#[derive(Clone, Debug)]
pub struct WorkItemMap {
    cells: Vec<Cell>,
    pub group_size: usize,
    /// The launch has more than one dimension, so the ids are linear ones.
    pub is_flattened: bool,
    /// The number of wrong elements that no work-item writes.
    unwritten: usize,
}

impl WorkItemMap {
    /// `outcome` is a run of the reference that recorded the writer of each byte.
    pub fn new(launch: &Launch, mismatches: &[Mismatch], outcome: &Outcome) -> Self {
        let mut map = Self {
            cells: vec![Cell::NoWrite; launch.items() as usize],
            group_size: launch.items_per_group() as usize,
            is_flattened: launch.groups[1..] != [1, 1] || launch.group_size[1..] != [1, 1],
            unwritten: 0,
        };
        for mismatch in mismatches {
            let mut wrong_indices = mismatch.indices.iter().copied().peekable();
            for index in 0..mismatch.len {
                let is_wrong = wrong_indices.next_if_eq(&(index as u32)).is_some();
                let Some(writer) = outcome.writer(mismatch.buffer, index * mismatch.ty.size())
                else {
                    if is_wrong {
                        map.unwritten += 1;
                    }
                    continue;
                };
                let group = linear_id(writer.group, launch.groups);
                let local = linear_id(writer.local, launch.group_size);
                let cell = &mut map.cells[group * map.group_size + local];
                let written = if is_wrong { Cell::Wrong } else { Cell::Right };
                *cell = written.max(*cell);
            }
        }
        map
    }

    /// Returns the cells of each work-group.
    pub fn groups(&self) -> std::slice::Chunks<'_, Cell> {
        self.cells.chunks(self.group_size)
    }

    /// Describes the wrong work-items, as in "local id 8 of every group after the first".
    pub fn pattern(&self) -> String {
        let mut parts = Vec::from_iter(self.describe_writers());
        if self.unwritten > 0 {
            let elements = text::counted(self.unwritten, "element");
            parts.push(format!("{elements} that no work-item should change"));
        }
        parts.join(", and ")
    }

    /// Describes the work-items that wrote a wrong value, if there are any.
    fn describe_writers(&self) -> Option<String> {
        let mut by_local_id = vec![Cell::NoWrite; self.group_size];
        let mut by_group = Vec::new();
        for group in self.groups() {
            for (worst, &cell) in by_local_id.iter_mut().zip(group) {
                *worst = cell.max(*worst);
            }
            by_group.push(group.iter().copied().max().unwrap_or(Cell::NoWrite));
        }
        let locals = Axis::new(&by_local_id)?;
        let groups = Axis::new(&by_group)?;

        let wrong = self.count(Cell::Wrong);
        let right = self.count(Cell::Right);
        match (wrong, right) {
            (1, 0) => return Some("the only work-item that writes".to_owned()),
            (_, 0) => return Some("every work-item that writes".to_owned()),
            _ => {}
        }

        // The pattern is regular if the same local ids are wrong in every group that has any wrong.
        let is_regular = self
            .groups()
            .filter(|group| group.contains(&Cell::Wrong))
            .all(|group| {
                locals
                    .wrong
                    .iter()
                    .all(|&local| group[local] != Cell::Right)
            });
        let which_items = if locals.is_all() {
            Some("every work-item".to_owned())
        } else {
            locals.describe_ids("local id")
        };
        if is_regular
            && let Some(which_items) = which_items
            && let Some(which_groups) = groups.describe_groups()
        {
            if by_group.len() == 1 {
                return Some(which_items);
            }
            return Some(format!("{which_items} of {which_groups}"));
        }
        Some(format!(
            "{wrong} of the {} work-items that write, in {} of {}, with no regularity by local id",
            wrong + right,
            groups.wrong.len(),
            text::counted(by_group.len(), "group"),
        ))
    }

    fn count(&self, wanted: Cell) -> usize {
        self.cells.iter().filter(|&&cell| cell == wanted).count()
    }
}

/// Numbers the points of a three-dimensional extent, along x first.
fn linear_id(id: [u32; 3], extent: [u32; 3]) -> usize {
    let [x, y, z] = id.map(|coordinate| coordinate as usize);
    let [width, height, _] = extent.map(|side| side as usize);
    (z * height + y) * width + x
}

/// One side of the map, with a cell for each group or for each local id.
struct Axis<'a> {
    cells: &'a [Cell],
    /// The ids of the wrong cells.
    wrong: Vec<usize>,
}

impl<'a> Axis<'a> {
    /// Returns `None` if no cell is wrong.
    fn new(cells: &'a [Cell]) -> Option<Self> {
        let wrong: Vec<usize> = (0..cells.len())
            .filter(|&id| cells[id] == Cell::Wrong)
            .collect();
        if wrong.is_empty() {
            return None;
        }
        Some(Self { cells, wrong })
    }

    /// Whether, of the ids that write, exactly those with this property are wrong.
    fn is_exactly(&self, property: impl Fn(usize) -> bool) -> bool {
        self.cells
            .iter()
            .enumerate()
            .all(|(id, &cell)| cell == Cell::NoWrite || property(id) == (cell == Cell::Wrong))
    }

    fn is_all(&self) -> bool {
        self.is_exactly(|_| true)
    }

    fn describe_groups(&self) -> Option<String> {
        let last = self.cells.len() - 1;
        let phrase = match self.wrong[..] {
            [0] => "the first group",
            [only] if only == last && last > 1 => "the last group",
            [_] => return self.describe_ids("group"),
            _ if self.is_all() => "every group",
            _ if self.is_exactly(|id| id > 0) => "every group after the first",
            _ if self.is_exactly(|id| id < last) => "every group but the last",
            _ => return self.describe_ids("group"),
        };
        Some(phrase.to_owned())
    }

    /// Lists the wrong ids, unless they are too scattered for that.
    fn describe_ids(&self, noun: &str) -> Option<String> {
        if let [only] = self.wrong[..] {
            return Some(format!("{noun} {only}"));
        }
        let ranges: Vec<_> = self
            .wrong
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| run[0]..=run[run.len() - 1])
            .collect();
        if let [first, second, _, ..] = &ranges[..] {
            let period = second.start() - first.start();
            if *first.end() < period && self.is_exactly(|id| first.contains(&(id % period))) {
                return Some(format!("{noun}s {} modulo {period}", text::range(first)));
            }
        }
        if ranges.len() > MAX_RANGES {
            return None;
        }
        let list = text::joined(ranges.iter().map(text::range), ", ");
        Some(format!("{noun}s {list}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One word for each group: `X` is wrong, `.` is right, `_` writes nothing.
    fn pattern(picture: &str) -> String {
        let cell = |mark| match mark {
            'X' => Some(Cell::Wrong),
            '.' => Some(Cell::Right),
            '_' => Some(Cell::NoWrite),
            _ => None,
        };
        let group_size = picture.find(' ').unwrap_or(picture.len());
        WorkItemMap {
            cells: picture.chars().filter_map(cell).collect(),
            group_size,
            is_flattened: false,
            unwritten: 0,
        }
        .pattern()
    }

    #[test]
    fn regular_patterns_are_put_in_words() {
        for (picture, words) in [
            (
                ".... ..X. ..X.",
                "local id 2 of every group after the first",
            ),
            (".... ..X. ..X. ..__", "local id 2 of groups 1 to 2"),
            ("XXXX XX__", "every work-item that writes"),
            (".... .... XXXX", "every work-item of the last group"),
            ("..XX ..XX", "local ids 2 to 3 of every group"),
            (".X.X.X.X", "local ids 1 modulo 2"),
            (
                "..XX..XX..XX ............",
                "local ids 2 to 3 modulo 4 of the first group",
            ),
            ("X. .. X. .. X. ..", "local id 0 of groups 0 modulo 2"),
        ] {
            assert_eq!(pattern(picture), words);
        }
    }

    #[test]
    fn no_pattern_is_claimed_where_there_is_none() {
        assert_eq!(
            pattern("X... .X.. ...."),
            "2 of the 12 work-items that write, in 2 of 3 groups, with no regularity by local id"
        );
    }
}
