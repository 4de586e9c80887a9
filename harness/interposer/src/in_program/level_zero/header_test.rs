//! Holds `api` against Level Zero's headers. What is newer than the installed ones is
//! left out, so run this with the newest on `CPATH` after a change.

use super::api::{CONSTANTS, FUNCTIONS, LAYOUTS};
use crate::in_program::headers::Headers;

/// Debian 12 has the headers of this minor version.
const OLDEST_HEADERS: u32 = 4;
const LATER_ITEMS: [&str; 7] = [
    "ZE_INIT_DRIVER_TYPE_FLAG_GPU",
    "ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC",
    "ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC",
    "ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC",
    "ze_init_driver_type_desc_t",
    "ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC",
    "ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE",
];

#[test]
fn every_item_agrees_with_the_installed_headers() {
    let Some(headers) = Headers::open("#include <stddef.h>\n#include <level_zero/ze_ddi.h>\n")
    else {
        return;
    };
    let mut claims = Vec::new();
    let is_checked = |name: &&str| headers.mention(name) || !LATER_ITEMS.contains(name);
    for (name, value) in CONSTANTS {
        if is_checked(name) {
            claims.push(format!("{name} == {value}"));
        }
    }
    for (name, size, fields) in LAYOUTS.iter().filter(|(name, ..)| is_checked(name)) {
        claims.push(format!("sizeof({name}) == {size}"));
        for (field, offset) in fields.iter().filter(|(field, _)| !field.starts_with('_')) {
            let field = field.trim_start_matches("r#");
            claims.push(format!("offsetof({name}, {field}) == {offset}"));
        }
    }
    for (name, table, index, since, sizes) in FUNCTIONS {
        if *since > OLDEST_HEADERS && !headers.mention(name) {
            continue;
        }
        claims.extend(headers.claims_on_parameters(name, sizes));
        let table = format!("{table:?}");
        let member = name["ze".len()..].trim_start_matches(table.trim_end_matches("Exp"));
        let word_starts = |letter: char| match letter {
            'A'..='Z' => format!("_{}", letter.to_ascii_lowercase()),
            _ => letter.into(),
        };
        let table: String = table.chars().map(word_starts).collect();
        claims.push(format!(
            "offsetof(ze{table}_dditable_t, pfn{member}) == {index} * 8"
        ));
    }
    headers.assert_all(&claims);
}
