//! Images and samplers, by the chapter "Image Addressing and Filtering" of the OpenCL SPIR-V
//! Environment Specification, which Level Zero adopts.
//!
//! `description`, `format` and `sampler` have the public types. `addressing` finds the pixels that
//! a coordinate selects, and `conversion` turns their channels into a kernel's values and back.
//! Nothing here touches memory: `machine/access/images` does that.

mod addressing;
mod conversion;
mod description;
mod format;
mod sampler;

pub(crate) use addressing::{Axis, Tap};
pub(crate) use conversion::{Conversion, Numbers, TexelType};
pub use description::{Image, ImageAccess, ImageKind, ImageType};
pub use format::{ChannelOrder, ChannelType, ImageFormat};
pub use sampler::{Addressing, Filter, Sampler};

/// A kernel reads and writes red, green, blue and alpha, whichever of them the image has.
pub(crate) const COMPONENTS: usize = 4;
/// The index of alpha among the components.
pub(crate) const ALPHA: usize = 3;
