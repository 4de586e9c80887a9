//! Which work-items a divergence falls on, and that pattern in words.

use zediff_reference::{Launch, WorkItem};

use super::Mismatch;
use crate::words::{self, stretch};

/// A list with more stretches than this is no pattern to a reader.
const MAX_RUNS: usize = 4;

/// What one work-item should have written to the buffers that differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Silent,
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
    /// Wrong elements that no work-item writes.
    unwritten: usize,
}

impl WorkItemMap {
    /// `writer` gives the last work-item to write a byte of a buffer.
    pub fn new(
        launch: &Launch,
        mismatches: &[Mismatch],
        writer: impl Fn(usize, usize) -> Option<WorkItem>,
    ) -> Self {
        let linear = |id: [u32; 3], extent: [u32; 3]| {
            (0..3).rfold(0, |sum, axis| {
                sum * extent[axis] as usize + id[axis] as usize
            })
        };
        let mut map = Self {
            cells: vec![Cell::Silent; launch.items() as usize],
            group_size: launch.items_per_group() as usize,
            is_flattened: launch.groups[1..] != [1, 1] || launch.group_size[1..] != [1, 1],
            unwritten: 0,
        };
        for mismatch in mismatches {
            let mut wrong = mismatch.indices.iter().peekable();
            for index in 0..mismatch.len {
                let found = if wrong.next_if_eq(&&(index as u32)).is_some() {
                    Cell::Wrong
                } else {
                    Cell::Right
                };
                match writer(mismatch.buffer, index * mismatch.ty.size()) {
                    Some(item) => {
                        let at = linear(item.group, launch.groups) * map.group_size
                            + linear(item.local, launch.group_size);
                        map.cells[at] = found.max(map.cells[at]);
                    }
                    None => map.unwritten += usize::from(found == Cell::Wrong),
                }
            }
        }
        map
    }

    pub fn groups(&self) -> std::slice::Chunks<'_, Cell> {
        self.cells.chunks(self.group_size)
    }

    /// Such as "local id 8 of every group after the first".
    pub fn pattern(&self) -> String {
        let unwritten = (self.unwritten > 0).then(|| {
            format!(
                "{} that no work-item should change",
                words::counted(self.unwritten, "element")
            )
        });
        words::joined(
            self.written_pattern().into_iter().chain(unwritten),
            ", and ",
        )
    }

    fn written_pattern(&self) -> Option<String> {
        let mut of_local = vec![Cell::Silent; self.group_size];
        for group in self.groups() {
            of_local
                .iter_mut()
                .zip(group)
                .for_each(|(worst, &cell)| *worst = cell.max(*worst));
        }
        let of_group: Vec<Cell> = self
            .groups()
            .map(|group| group.iter().copied().max().unwrap_or(Cell::Silent))
            .collect();
        let (locals, groups) = (Axis::new(&of_local)?, Axis::new(&of_group)?);
        let count = |wanted| self.cells.iter().filter(|&&cell| cell == wanted).count();
        let (wrong, right) = (count(Cell::Wrong), count(Cell::Right));
        if right == 0 {
            return Some(
                if wrong == 1 {
                    "the only work-item that writes"
                } else {
                    "every work-item that writes"
                }
                .into(),
            );
        }

        let mut wrong_groups = self.groups().filter(|group| group.contains(&Cell::Wrong));
        let is_regular = wrong_groups.all(|group| {
            locals
                .wrong
                .iter()
                .all(|&local| group[local] != Cell::Right)
        });
        let which = if locals.is_all() {
            Some("every work-item".to_owned())
        } else {
            locals.ids("local id")
        };
        let regular = which.zip(groups.as_groups()).filter(|_| is_regular);
        Some(match regular {
            Some((which, _)) if of_group.len() == 1 => which,
            Some((which, groups)) => format!("{which} of {groups}"),
            None => format!(
                "{wrong} of the {} work-items that write, in {} of {}, with no regularity by local id",
                wrong + right,
                groups.wrong.len(),
                words::counted(of_group.len(), "group"),
            ),
        })
    }
}

/// The ids along one side of the map: all groups, or all local ids.
struct Axis<'a> {
    cells: &'a [Cell],
    wrong: Vec<usize>,
}

impl<'a> Axis<'a> {
    fn new(cells: &'a [Cell]) -> Option<Self> {
        let wrong: Vec<usize> = (0..cells.len())
            .filter(|&id| cells[id] == Cell::Wrong)
            .collect();
        (!wrong.is_empty()).then_some(Self { cells, wrong })
    }

    /// Whether, of the ids that write, exactly those with this property are wrong.
    fn is_exactly(&self, property: impl Fn(usize) -> bool) -> bool {
        self.cells
            .iter()
            .enumerate()
            .all(|(id, &cell)| cell == Cell::Silent || property(id) == (cell == Cell::Wrong))
    }

    fn is_all(&self) -> bool {
        self.is_exactly(|_| true)
    }

    fn as_groups(&self) -> Option<String> {
        let last = self.cells.len() - 1;
        let phrase = match self.wrong[..] {
            [0] => "the first group",
            [only] if only == last && last > 1 => "the last group",
            [_] => return self.ids("group"),
            _ if self.is_all() => "every group",
            _ if self.is_exactly(|id| id > 0) => "every group after the first",
            _ if self.is_exactly(|id| id < last) => "every group but the last",
            _ => return self.ids("group"),
        };
        Some(phrase.to_owned())
    }

    fn ids(&self, noun: &str) -> Option<String> {
        if let [only] = self.wrong[..] {
            return Some(format!("{noun} {only}"));
        }
        let runs: Vec<_> = self
            .wrong
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| run[0]..=run[run.len() - 1])
            .collect();
        if let [first, second, _, ..] = &runs[..] {
            let period = second.start() - first.start();
            if *first.end() < period && self.is_exactly(|id| first.contains(&(id % period))) {
                return Some(format!("{noun}s {} modulo {period}", stretch(first)));
            }
        }
        (runs.len() <= MAX_RUNS)
            .then(|| format!("{noun}s {}", words::joined(runs.iter().map(stretch), ", ")))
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
            '_' => Some(Cell::Silent),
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
