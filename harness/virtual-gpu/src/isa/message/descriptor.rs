//! The bit fields that the descriptors of all messages share.

/// The message gateway's subfunction that signals a barrier.
const GATEWAY_BARRIER: usize = 4;

/// The bits of a message descriptor, or of an extended one.
#[derive(Clone, Copy)]
pub struct DescriptorBits(pub u32);

impl DescriptorBits {
    /// The field in bits `high:low`, both included.
    pub(super) fn field(self, high: u32, low: u32) -> usize {
        let mask = u32::MAX >> (31 - high + low);
        ((self.0 >> low) & mask) as usize
    }

    /// The same field as a signed number.
    pub(super) fn signed_field(self, high: u32, low: u32) -> i32 {
        (self.0 << (31 - high)) as i32 >> (31 - high + low)
    }

    pub(super) fn is_set(self, bit: u32) -> bool {
        self.field(bit, bit) == 1
    }

    /// How many registers the first part of the payload has.
    pub fn message_length(self) -> usize {
        self.field(28, 25)
    }

    /// How many registers the second part of the payload has. Only an extended descriptor says so.
    pub fn extended_message_length(self) -> usize {
        self.field(10, 6)
    }

    pub fn is_gateway_barrier(self) -> bool {
        self.field(2, 0) == GATEWAY_BARRIER
    }
}
