//! Addresses that a kernel leaves in its buffers. Each device has its own bits for one, so they are
//! compared as a buffer and an offset.

use std::iter;
use std::ops::Range;

use zediff_reference::{Address, Outcome, StoredAddress};

use super::prepared::PreparedCase;
use crate::device::Execution;
use crate::element::ElementType;

/// Above these bits of an address, a device may keep a tag or extend the sign.
const SIGNIFICANT_BITS: u64 = (1 << 48) - 1;

/// The addresses that the reference has left in one buffer, in the order of their offsets.
#[derive(Default)]
pub struct AddressSlots(Vec<StoredAddress>);

impl AddressSlots {
    pub fn of(outcome: &Outcome, buffer: usize) -> Self {
        Self(outcome.addresses_in(buffer))
    }

    /// Finds the address that some of these bytes belong to.
    pub fn overlapping(&self, bytes: Range<usize>) -> Option<StoredAddress> {
        let ends_before =
            |slot: &StoredAddress| slot.at.offset as usize + StoredAddress::SIZE <= bytes.start;
        let slot = self.0.get(self.0.partition_point(ends_before))?;
        ((slot.at.offset as usize) < bytes.end).then_some(*slot)
    }
}

/// Rewrites a device's address as the reference's, wherever the reference has left one.
pub fn translate(prepared: &PreparedCase, outcome: &Outcome, execution: &mut Execution) {
    if execution.addresses.is_empty() {
        return;
    }
    let sizes: Vec<_> = prepared
        .inputs
        .iter()
        .map(|bytes| bytes.len() as u64)
        .collect();
    // The end of one buffer may be the start of another, so the expected buffer is tried first.
    let place_of = |bits: u64, expected_buffer: usize| {
        let mut buffers = iter::once(expected_buffer).chain(0..sizes.len());
        buffers.find_map(|buffer| {
            let offset = bits.wrapping_sub(*execution.addresses.get(buffer)?) & SIGNIFICANT_BITS;
            (offset <= sizes[buffer]).then_some(Address { buffer, offset })
        })
    };

    for (index, actual) in execution.buffers.iter_mut().enumerate() {
        let expected = prepared.output(outcome, index);
        if expected == &actual[..] {
            continue;
        }
        for slot in outcome.addresses_in(index) {
            let bits = read(actual, slot.at);
            // Equal bits are an integer that merely looks like an address.
            if bits != read(expected, slot.at)
                && let Some(translated) =
                    place_of(bits, slot.target.buffer).and_then(|place| outcome.address_bits(place))
            {
                let bytes = &mut actual[slot.at.offset as usize..][..StoredAddress::SIZE];
                bytes.copy_from_slice(&translated.to_le_bytes());
            }
        }
    }
}

/// Says what a [translated](translate) buffer holds in place of an address.
pub fn describe_wrong(
    prepared: &PreparedCase,
    outcome: &Outcome,
    execution: &Execution,
    slot: StoredAddress,
) -> String {
    let buffers = &prepared.bound.case.buffers;
    let name = |Address { buffer, offset }| format!("byte {offset} of `{}`", buffers[buffer].name);
    let bits = read(&execution.buffers[slot.at.buffer], slot.at);
    let actual = match outcome.place_of(bits) {
        Some(place) => format!("that of {}", name(place)),
        None => format!("{bits:#x}, which is in no buffer"),
    };
    format!(
        "{} should hold the address of {}, and holds {actual}",
        name(slot.at),
        name(slot.target)
    )
}

fn read(bytes: &[u8], at: Address) -> u64 {
    ElementType::U64.get(&bytes[at.offset as usize..], 0)
}
