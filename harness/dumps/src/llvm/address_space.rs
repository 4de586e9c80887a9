//! IGC's address spaces.

pub const PRIVATE: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const CONSTANT: u32 = 2;
pub const LOCAL: u32 = 3;
pub const GENERIC: u32 = 4;
/// Address space `FIRST_SURFACE + N` is the surface with binding table index N.
pub const FIRST_SURFACE: u32 = 131_072;
/// In the spaces from here on, a pointer is the handle of a surface.
pub const FIRST_BINDLESS: u32 = 1 << 21;

/// The top three bits of a generic pointer say which space it points into.
const TAG_SHIFT: u32 = 61;
const PRIVATE_TAG: u64 = 1;
const LOCAL_TAG: u64 = 2;

pub fn cast(address: u64, from: u32, to: u32) -> u64 {
    match (from, to) {
        (PRIVATE, GENERIC) => address | PRIVATE_TAG << TAG_SHIFT,
        (LOCAL, GENERIC) => address | LOCAL_TAG << TAG_SHIFT,
        (GENERIC, _) => untagged(address).1,
        _ => address,
    }
}

/// Returns the space and the address that a generic pointer stands for.
pub fn untagged(pointer: u64) -> (u32, u64) {
    let space = match pointer >> TAG_SHIFT {
        PRIVATE_TAG => PRIVATE,
        LOCAL_TAG => LOCAL,
        _ => GLOBAL,
    };
    (space, pointer % (1 << TAG_SHIFT))
}
