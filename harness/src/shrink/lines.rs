//! Shrinking OpenCL C by its lines, for a bug that shows only when the driver compiles the source.

use std::ops::Range;

use super::search::Search;
use super::trees::RangeTree;
use crate::case::Language;

pub fn shrink(search: &mut Search) {
    let code = &search.best().kernel.code;
    let Ok(source) = code.text.read(&code.span) else {
        return;
    };
    // Lines are emptied and not removed, so that their numbers stay valid.
    let mut lines: Vec<&str> = source.text.split_inclusive('\n').collect();
    let blocks = find_blocks(&lines);

    search.start_pass("remove-blocks");
    for block in &blocks {
        offer_without(search, &mut lines, block.clone());
    }

    search.start_pass("remove-lines");
    search.descend(RangeTree::new(lines.len()), |search, range| {
        offer_without(search, &mut lines, range)
    });

    search.start_pass("unwrap-blocks");
    for block in &blocks {
        offer_without(search, &mut lines, [block.start, block.end - 1]);
    }
}

/// Offers the source without these lines, and empties them if that is accepted.
fn offer_without(
    search: &mut Search,
    lines: &mut Vec<&str>,
    removed: impl IntoIterator<Item = usize>,
) -> bool {
    if search.is_over() {
        return false;
    }
    let mut fewer = lines.clone();
    for index in removed {
        fewer[index] = "";
    }
    let is_accepted = fewer == *lines
        || search
            .offer_change(|case| *case = case.clone().with_text(Language::OpenClC, fewer.concat()));
    if is_accepted {
        *lines = fewer;
    }
    is_accepted
}

/// Returns the lines of each pair of braces that spans several, the last in the source first. A
/// function can go only once its callers have, and they follow it.
fn find_blocks(lines: &[&str]) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut open = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        for character in line.chars() {
            if character == '{' {
                // A brace on a line of its own belongs to the line before.
                let is_alone = line.trim() == "{";
                open.push(index.saturating_sub(is_alone.into()));
            } else if character == '}'
                && let Some(start) = open.pop().filter(|&start| start < index)
            {
                blocks.push(start..index + 1);
            }
        }
    }
    blocks.reverse();
    blocks
}
