//! The wording of diagnoses and warnings.

use super::halt::{AccessError, InvalidAccess, UndefinedBehaviour, Use};
use super::hazards::{Hazard, HazardKind};
use super::memory::{AllocationKind, Memory};
use crate::launch::{Argument, Launch};
use crate::program::{Scope, Trap, UndefReason};
use crate::race::{AccessKind, Agent, ByteAccess, Race, Region};
use crate::signature::Parameter;
use crate::spirv::{Code, Site};
use crate::uncertainty::Origin;

/// An access within this many bytes of address 0 is taken to come from a null pointer.
const NEAR_NULL: u64 = 1 << 16;

/// All that is needed to name the instructions, work-items and addresses of one call.
pub(crate) struct Messages<'a> {
    pub code: &'a Code,
    pub launch: &'a Launch,
    pub parameters: &'a [Parameter],
    pub arguments: &'a [Argument],
    pub memory: &'a Memory<'a>,
}

impl Messages<'_> {
    pub fn undefined_behaviour(
        &self,
        site: Site,
        item: u64,
        behaviour: &UndefinedBehaviour,
    ) -> String {
        let mut message = self.describe(site, item, behaviour);
        if let Some(address) = behaviour.address()
            && let Some(arguments) = self.arguments_reaching(address)
        {
            let noun = match self.region_of(address) {
                Some(Region::Image) => "image",
                _ => "buffer",
            };
            message += &format!("; the {noun} is {arguments}");
        }
        message
    }

    /// Names the arguments that point into the same buffer as an address, if any does.
    fn arguments_reaching(&self, address: u64) -> Option<String> {
        let allocation = &self.memory.allocations[self.memory.nearest(address)?];
        let AllocationKind::Buffer(buffer) = allocation.kind else {
            return None;
        };

        let mut names = Vec::new();
        for (number, (argument, parameter)) in (1..).zip(self.arguments.iter().zip(self.parameters))
        {
            if argument.buffers().contains(&buffer) {
                names.push(match &parameter.name {
                    Some(name) => format!("argument {number} (`{name}`)"),
                    None => format!("argument {number}"),
                });
            }
        }
        (!names.is_empty()).then(|| names.join(" and "))
    }

    fn describe(&self, site: Site, item: u64, behaviour: &UndefinedBehaviour) -> String {
        use UndefinedBehaviour::*;
        let who = self.launch.item(item);
        let at = self.code.quote(site);
        match behaviour {
            InvalidAccess(access) => {
                let (heading, action) = self.invalid_access(access);
                format!("{heading}: {who} {action}, at {at}")
            }
            InvalidPixelAccess(access) => {
                let (heading, action) = self.invalid_pixel_access(access);
                format!("{heading}: {who} {action}, at {at}")
            }
            InvalidHandle => format!("an image or a sampler that does not exist: {who}, at {at}"),
            DataRace(race) => self.data_race(race),
            Divergence { scope, absent_item } => {
                let absent = self.launch.item(*absent_item);
                let group = match scope {
                    Scope::Group => "work-group",
                    _ => "sub-group",
                };
                format!(
                    "divergent barrier or group operation: {who} reaches {at} without {absent}; \
                     all of a {group} must execute it together"
                )
            }
            Trap(trap) => format!("{}: {who}, at {at}", describe_trap(*trap)),
            UndefinedUse(usage, origin) => {
                let usage = match usage {
                    Use::Branch => "decides a branch",
                    Use::Address => "is used as an address",
                    Use::Divisor => "is used as a divisor",
                    Use::CopySize => "is used as the size of a copy",
                    Use::Pixel => "selects a pixel",
                };
                let origin = self.origin(origin);
                format!("an undefined value {usage}: {who}, at {at}; {origin}")
            }
            UndefinedOutput { address, origin } => format!(
                "an undefined value reaches an output: {who} stores it to {}, at {at}; {}",
                self.address(*address),
                self.origin(origin)
            ),
            Unreachable => format!("unreachable code is reached: {who}, at {at}"),
            PrivateAtomic => format!("an atomic on private memory: {who}, at {at}"),
            AccessDuringCopy { address, copy } => format!(
                "an access to memory that is still being copied: {who} accesses {}, at {at}, \
                 before the wait for {}; only wait_group_events completes a copy",
                self.address(*address),
                self.code.quote(*copy)
            ),
            UnfinishedCopy => format!(
                "an asynchronous copy is never waited for: the work-group of {who} starts it at \
                 {at}; pass its event to wait_group_events before the kernel ends"
            ),
            BrokenRestrict { address, parameter } => format!(
                "a broken restrict promise: {} is written, and is reached both through {}, which \
                 is marked NoAlias or Restrict, and through another pointer; {who}, at {at}; pass \
                 separate buffers, or remove the mark",
                self.address(*address),
                self.code.quote(*parameter)
            ),
            ConstantMemoryChanges { address } => format!(
                "constant memory changes: {} is written, and is read through a constant pointer \
                 in the same launch; {who}, at {at}; pass separate buffers, or make the pointer \
                 global",
                self.address(*address)
            ),
            PrintfMismatch(why) => {
                format!("printf does not match its format: {why}; {who}, at {at}")
            }
            FailedAssert(text) => format!("a failed assert: {text}; {who}, at {at}"),
        }
    }

    pub fn hazard(&self, hazard: &Hazard) -> String {
        let who = self.launch.item(hazard.item);
        let at = self.code.quote(hazard.site);

        let event = match hazard.kind {
            HazardKind::StrayLoad => "read out of bounds".into(),
            HazardKind::StrayStore | HazardKind::GuardedStrayStore => "write out of bounds".into(),
            HazardKind::Divergence | HazardKind::GuardedDivergence => {
                "reach a barrier or a group operation without the rest of its group".into()
            }
            HazardKind::EndlessLoop => "never leave a loop".into(),
            HazardKind::Trap(trap) => format!("meet {}", describe_trap(trap)),
            HazardKind::Unreachable => "reach unreachable code or a failed assert".into(),
            HazardKind::ShortVector => {
                return format!(
                    "{who} may access the fourth component of a 3-vector, which is out of bounds, \
                     at {at}"
                );
            }
        };
        format!(
            "depending on {}, {who} may {event}, at {at}",
            hazard.openness
        )
    }

    pub fn step_limit(&self, site: Site, item: u64, limit: u64) -> String {
        format!(
            "{} is still running at {} after its work-group has executed {limit} instructions",
            self.launch.item(item),
            self.code.quote(site)
        )
    }

    pub fn same_value_race(&self, race: &Race) -> String {
        format!(
            "work-items write the same value to {} with nothing to order them: {}, and {}",
            self.address(race.address),
            self.byte_access(&race.earlier),
            self.byte_access(&race.later)
        )
    }

    pub fn optimistic_read(&self, race: &Race) -> String {
        format!(
            "a read of {} races with an atomic: {}, and {}. The value only leads to a \
             compare-and-exchange of that place, as OpenCL 1.2 has no atomic load, so it counts as \
             open",
            self.address(race.address),
            self.byte_access(&race.earlier),
            self.byte_access(&race.later)
        )
    }

    /// Names an address by its allocation and offset, if it has any.
    pub fn address(&self, address: u64) -> String {
        match self.memory.place(address) {
            Some(place) => place.to_string(),
            None => format!("the address {address:#x}"),
        }
    }

    pub fn data_race(&self, race: &Race) -> String {
        let Race { earlier, later, .. } = race;
        // An image has no atomics.
        let or_atomics = match self.region_of(race.address) {
            Some(Region::Image) => "",
            _ => ", or use atomics",
        };
        let remedy = if earlier.kind.is_atomic() && later.kind.is_atomic() {
            "widen the atomics' scope to cover both".to_owned()
        } else if self.launch.item(earlier.item).group != self.launch.item(later.item).group {
            format!("no barrier orders different work-groups; give each its own place{or_atomics}")
        } else if let Some(barrier) = race.barrier {
            format!(
                "there is a barrier between them, {}, but its flags do not name this memory; add {}",
                self.code.quote(barrier),
                self.fence_flag(race.address)
            )
        } else {
            format!("put a barrier between them whose flags name this memory{or_atomics}")
        };
        format!(
            "data race on {}: {}, and {}, with nothing to order them; {remedy}",
            self.address(race.address),
            self.byte_access(earlier),
            self.byte_access(later)
        )
    }

    fn region_of(&self, address: u64) -> Option<Region> {
        let index = self.memory.nearest(address)?;
        Some(self.memory.allocations[index].region())
    }

    /// Names the flag with which a barrier orders the memory at an address.
    fn fence_flag(&self, address: u64) -> &'static str {
        match self.region_of(address) {
            Some(Region::Image) => "CLK_IMAGE_MEM_FENCE, which SPIR-V calls ImageMemory",
            Some(Region::Local) => "CLK_LOCAL_MEM_FENCE, which SPIR-V calls WorkgroupMemory",
            _ => "CLK_GLOBAL_MEM_FENCE, which SPIR-V calls CrossWorkgroupMemory",
        }
    }

    fn byte_access(&self, access: &ByteAccess) -> String {
        let verb = match access.kind {
            _ if access.agent == Agent::OptimisticRead => "reads it",
            AccessKind::Read => "reads it",
            AccessKind::Write => "writes it",
            AccessKind::AtomicRead => "reads it atomically",
            AccessKind::AtomicWrite => "writes it atomically",
        };
        let who = self.launch.item(access.item);
        let at = self.code.quote(access.site);
        match access.agent {
            Agent::Item(_) | Agent::OptimisticRead => format!("{who} {verb} at {at}"),
            Agent::Group => format!("the work-group of {who} {verb} at {at}"),
        }
    }

    /// Returns the heading of the message, and what the work-item does.
    fn invalid_access(&self, access: &InvalidAccess) -> (&'static str, String) {
        let InvalidAccess { address, size, .. } = *access;
        let verb = if access.writes { "writes" } else { "reads" };
        let action = format!("{verb} {size} byte{}", plural_suffix(size));

        let Some(place) = self.memory.place(address) else {
            if address < NEAR_NULL || address.wrapping_neg() < NEAR_NULL {
                let action = format!("{action} at offset {} from null", address as i64);
                return ("null pointer", action);
            }
            let action =
                format!("{action} at the address {address:#x}, which is in no buffer or variable");
            return ("out-of-bounds access", action);
        };

        let (heading, detail) = match access.error {
            AccessError::OutOfBounds => {
                let heading = if access.writes {
                    "out-of-bounds write"
                } else {
                    "out-of-bounds read"
                };
                let size = place.allocation_size as u64;
                let detail = format!("which has {size} byte{}", plural_suffix(size));
                (heading, detail)
            }
            AccessError::Misaligned(alignment) => (
                "misaligned access",
                format!("through a pointer that must be aligned to {alignment} bytes"),
            ),
            AccessError::ReadOnly => (
                "store to constant memory",
                "which the kernel has declared read-only".into(),
            ),
            AccessError::OutsideLifetime => ("access outside a lifetime", "which has ended".into()),
            AccessError::WrongSpace(space) => (
                "pointer of the wrong storage class",
                format!("through a {space} pointer"),
            ),
        };
        (heading, format!("{action} at {place}, {detail}"))
    }

    fn origin(&self, origin: &Origin) -> String {
        let mut text = format!("the value comes from {}", self.code.quote(origin.site));
        text += match origin.reason {
            UndefReason::Undef => "",
            UndefReason::NeverWritten => ", which reads uninitialised memory",
            UndefReason::WideShift => ", a shift by the width or more",
            UndefReason::WideBitField => ", a bit field that passes the width",
            UndefReason::OutOfRange => ", whose float is out of the integer's range",
            UndefReason::ZeroRemainder => ", a remainder by zero",
            UndefReason::NotFinite => {
                ", whose fast-math flags rule out the NaN or infinity that it met"
            }
            UndefReason::BadBounds => ", whose minimum is above its maximum",
            UndefReason::BadDomain => ", which is not defined for its operands",
            UndefReason::LeftAllocation => ", which is marked InBounds and leaves its object",
            UndefReason::Misaligned => ", whose argument lacks the alignment that it promises",
            UndefReason::DotOverflow => ", which overflows before its last addition",
            UndefReason::InactiveLane => ", which reads a lane that is inactive or absent",
            UndefReason::BeyondBlock => ", whose block has no element for this work-item",
            UndefReason::NoBitSet => ", whose ballot has no bit set",
            UndefReason::FilteredNotFinite => ", a linear filter over an infinity or a NaN",
        };
        if let Some(address) = origin.address {
            text += &format!(" at {}", self.address(address));
        }
        text
    }
}

fn plural_suffix(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

fn describe_trap(trap: Trap) -> String {
    let text = match trap {
        Trap::DivisionByZero => "integer division by zero",
        Trap::DivisionOverflow => "overflow in a division of the least integer by -1",
        Trap::SignedWrap => "signed overflow in an instruction marked NoSignedWrap",
        Trap::UnsignedWrap => "unsigned overflow in an instruction marked NoUnsignedWrap",
        Trap::VectorIndex => "a vector index out of bounds",
        Trap::FalseAssumption => "an assumption that is false",
        Trap::NotUniform => "an operand that must be the same in the whole group, and is not",
        Trap::NoSuchLane => "a broadcast from a work-item that the group lacks",
        Trap::ClusterSize => "a cluster size that is not a power of two, or exceeds the sub-group",
        Trap::PartialSubGroup => "a block or matrix instruction in a sub-group that is not full",
        Trap::SubGroupSize(size) => {
            return format!(
                "an instruction that needs sub-groups of {size}, in one of another size"
            );
        }
        Trap::BlockColumn => "a 2-D block whose first column does not start on four bytes",
        Trap::MemoryWidth => {
            "a 2-D block in a matrix whose width is below 64 bytes, above 16 MiB, or not a \
             multiple of both four bytes and an element"
        }
        Trap::MemoryHeight => "a 2-D block in a matrix that has no rows, or more than 2^24",
        Trap::MemoryPitch => {
            "a 2-D block in a matrix whose pitch is below its width, or not a multiple of 16 bytes"
        }
        Trap::ZeroStride => "an asynchronous copy with a stride of zero",
        Trap::ForbiddenWrite => "a write through a parameter marked NoWrite or NoReadWrite",
        Trap::ForbiddenRead => "a read through a parameter marked NoReadWrite",
        Trap::Misaligned(alignment) => {
            return format!("misaligned block access, which needs {alignment} bytes");
        }
    };
    text.into()
}
