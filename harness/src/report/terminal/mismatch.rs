//! Formats the first few differing elements of a buffer as a table.

use super::page::{Page, max_width};
use crate::oracle::Mismatch;
use crate::report::describe;
use crate::text;

struct Row {
    element: String,
    expected: String,
    actual: String,
    /// The range of values that the specification allows, or nothing.
    allowed: String,
}

/// Adds the table. `actual_heading` goes above the values that were not as expected.
pub fn write_table(page: &mut Page, mismatch: &Mismatch, actual_heading: &str) {
    let rows = rows(mismatch, actual_heading);
    let element_width = max_width(rows.iter().map(|row| row.element.as_str()));
    let expected_width = max_width(rows.iter().map(|row| row.expected.as_str()));
    let actual_width = max_width(rows.iter().map(|row| row.actual.as_str()));

    page.gap();
    for row in &rows {
        page.nested_line(&format!(
            "{:element_width$}  {:>expected_width$}  {:>actual_width$}  {}",
            row.element, row.expected, row.actual, row.allowed
        ));
    }
    if mismatch.indices.len() > mismatch.samples.len() {
        let hidden = mismatch.indices.len() - mismatch.samples.len();
        page.nested_line(&format!("and {hidden} more"));
    }
}

/// Returns the row of headings, and then a row for each sample.
fn rows(mismatch: &Mismatch, actual_heading: &str) -> Vec<Row> {
    let ty = mismatch.ty;
    let samples = &mismatch.samples;
    let has_ranges = samples.iter().any(|sample| sample.allowed.is_some());

    let mut rows = vec![Row {
        element: "element".to_owned(),
        expected: "expected".to_owned(),
        actual: actual_heading.to_owned(),
        allowed: if has_ranges { "allowed" } else { "" }.to_owned(),
    }];
    for sample in samples {
        let allowed = sample.allowed.map(|range| describe::range(ty, range));
        rows.push(Row {
            element: text::printable(&mismatch.name_element(sample.index)),
            expected: describe::value(ty, sample.expected),
            actual: describe::value(ty, sample.actual),
            allowed: allowed.unwrap_or_default(),
        });
    }
    rows
}
