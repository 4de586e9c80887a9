//! One launch of a program, or one build that failed, and the raw case that stands for it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::{As, Bytes};
use zediff_interposer::protocol::{self, Geometry, Inputs};
use zediff_reference::{Launch, Sampler};

use super::images::{self, ImageLayout};
use super::module::{Module, Modules};
use super::registry::KernelName;
use crate::case::{
    Arg, Buffer, Case, CaseBuilder, Contents, Ending, Expression, ImageArg, Recorded,
    RecordedBuffer, Scalar,
};
use crate::device::ProgramDevice;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::image::StoredChannel;
use crate::memory_kind::MemoryKind;
use crate::source::unplaced;
use crate::text;
use crate::verdict::Verdict;

/// Every device that zediff knows takes groups of this size.
const MAX_GUESSED_GROUP: u64 = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    pub subject: Subject,
    /// A build has an empty name, unless it has dropped this kernel.
    pub kernel: KernelName,
    pub device: ProgramDevice,
    /// An error says why the launch cannot be checked.
    pub(super) content: Result<Content, String>,
}

/// All the numbers count from 1.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Subject {
    Launch { number: u64, of_kernel: u64 },
    FailedBuild { number: u64 },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Content {
    module: Module,
    launch: Launch,
    has_open_group_size: bool,
    has_changed_variables: bool,
    sub_group_size: Option<u32>,
    arguments: Vec<Argument>,
    regions: Vec<Region>,
    ending: Ending,
}

/// See [`protocol::Argument`].
#[derive(Clone, Serialize, Deserialize)]
enum Argument {
    Bytes(Vec<u8>),
    Buffer(usize),
    Size(u64),
    Image(usize, ImageLayout),
    Sampler(Sampler),
}

#[derive(Clone, Serialize, Deserialize)]
struct Region {
    name: String,
    /// Bytes, unless the region is an image.
    ty: ElementType,
    memory: MemoryKind,
    address: Option<u64>,
    overlaps: bool,
    #[serde(with = "As::<Arc<Bytes>>")]
    before: Arc<Vec<u8>>,
    #[serde(with = "As::<Option<Arc<Bytes>>>")]
    after: Option<Arc<Vec<u8>>>,
}

impl Submission {
    /// Returns the name of the result, such as `blur#3`.
    pub fn name(&self) -> String {
        match self.subject {
            Subject::Launch { of_kernel, .. } => format!("{}#{of_kernel}", self.kernel.plain),
            Subject::FailedBuild { number } => format!("build#{number}"),
        }
    }

    pub fn can_be_checked(&self) -> bool {
        self.content.is_ok()
    }

    /// Returns how many bytes of the program's memory this holds.
    pub(super) fn size(&self) -> usize {
        let regions = self.content.iter().flat_map(|content| &content.regions);
        let copies = regions.flat_map(|region| region.after.iter().chain([&region.before]));
        copies.map(|bytes| bytes.len()).sum()
    }

    /// Makes the raw case. That of a build has no arguments.
    pub fn to_case(&self, modules: &Modules) -> Result<Case, Rejection> {
        let content = self.content.as_ref();
        let content =
            content.map_err(|it| Diagnostic::new(it).with_verdict(Verdict::Unsupported))?;
        let mut builder = CaseBuilder::default();
        for region in &content.regions {
            builder.add_buffer(region.to_buffer());
        }
        for argument in &content.arguments {
            builder.add_argument(argument.to_arg());
        }

        let module = &content.module;
        let mut case = builder.build(modules.code(&module.files)?, content.launch);
        if !self.kernel.mangled.is_empty() {
            case.kernel.entry = Some(unplaced(self.kernel.mangled.clone()));
        }
        case.kernel.build_options = module.options.clone();
        case.kernel.spec_constants = module.spec_constants().map(unplaced).collect();
        case.recorded = Some(Arc::new(Recorded {
            device: self.device.identity.name.trim().to_owned(),
            device_json: None,
            sub_group_size: content.sub_group_size,
            has_open_group_size: content.has_open_group_size,
            has_changed_variables: content.has_changed_variables,
            ending: content.ending.clone(),
            buffers: content.regions.iter().map(Region::to_recorded).collect(),
        }));
        Ok(case)
    }
}

impl Content {
    pub fn of_build(module: Module) -> Self {
        Self {
            module,
            launch: Launch::linear(1, 1),
            has_open_group_size: false,
            has_changed_variables: false,
            sub_group_size: None,
            arguments: Vec::new(),
            regions: Vec::new(),
            ending: Ending::Finished,
        }
    }

    /// `results` has the contents of each region that the launch changed.
    pub fn of_launch(
        module: Module,
        launch: &protocol::Launch,
        inputs: Inputs,
        ending: Ending,
        results: Vec<Option<Vec<u8>>>,
    ) -> Result<Self, String> {
        let geometry = inputs.geometry;
        let names: Vec<_> = (0..inputs.regions.len())
            .map(|it| name_region(it, &inputs))
            .collect();
        let overlaps = find_overlaps(&inputs.regions);
        let mut results = results.into_iter();
        let mut regions = Vec::new();
        for ((region, name), overlaps) in inputs.regions.into_iter().zip(names).zip(overlaps) {
            regions.push(Region {
                name,
                ty: ElementType::U8,
                memory: match region.kind {
                    protocol::MemoryKind::Host => MemoryKind::Host,
                    protocol::MemoryKind::Shared => MemoryKind::Shared,
                    _ => MemoryKind::Device,
                },
                address: region.kind.has_address().then_some(region.start),
                overlaps,
                before: Arc::new(region.bytes),
                after: results.next().flatten().map(Arc::new),
            });
        }

        let arguments = read_arguments(inputs.arguments)?;
        for argument in &arguments {
            if let Argument::Image(index, layout) = argument
                && let Some(region) = regions.get_mut(*index)
            {
                region.ty = StoredChannel::of(layout.format).element;
            }
        }
        Ok(Self {
            module,
            launch: launch_of(&geometry)?,
            has_open_group_size: geometry.group.is_none(),
            has_changed_variables: !launch.has_fresh_variables,
            sub_group_size: geometry.sub_group_size,
            arguments,
            regions,
            ending,
        })
    }
}

/// Reads the arguments before the first that is not set.
fn read_arguments(given: Vec<protocol::Argument>) -> Result<Vec<Argument>, String> {
    let mut arguments = Vec::new();
    for (number, argument) in (1..).zip(given) {
        let unknown = |what| format!("argument {number} is {what}, which zediff does not have");
        arguments.push(match argument {
            protocol::Argument::Unset => break,
            protocol::Argument::Bytes(bytes) => Argument::Bytes(bytes),
            protocol::Argument::Buffer(index) => Argument::Buffer(index as usize),
            protocol::Argument::Size(size) => Argument::Size(size),
            protocol::Argument::Image(index, image) => {
                Argument::Image(index as usize, images::layout_of(image).map_err(unknown)?)
            }
            protocol::Argument::Sampler(sampler) => {
                Argument::Sampler(images::sampler_of(sampler).map_err(unknown)?)
            }
        });
    }
    Ok(arguments)
}

impl Argument {
    fn to_arg(&self) -> Arg {
        let ty = ElementType::U8;
        match self {
            Self::Bytes(bytes) => Arg::Numbers {
                ty,
                lanes: bytes
                    .iter()
                    .map(|&byte| Scalar::Bits(byte.into()))
                    .collect(),
            },
            Self::Buffer(index) => Arg::Buffer {
                index: *index,
                offset: Expression::Literal(0),
            },
            Self::Size(size) => Arg::Local {
                ty,
                len: Expression::Literal((*size).max(1).into()),
            },
            Self::Image(index, layout) => Arg::Image(ImageArg::new(
                *index,
                layout.kind,
                layout.size,
                layout.format,
            )),
            Self::Sampler(sampler) => Arg::Sampler(*sampler),
        }
    }
}

impl Region {
    fn to_buffer(&self) -> Buffer {
        let len = Expression::Literal((self.before.len() / self.ty.size()) as i128);
        let contents = Contents::Data(Arc::clone(&self.before));
        Buffer {
            memory: self.memory,
            ..Buffer::new(self.name.clone(), self.ty, len, contents)
        }
    }

    fn to_recorded(&self) -> RecordedBuffer {
        RecordedBuffer {
            address: self.address,
            result: self.after.clone(),
            overlaps: self.overlaps,
        }
    }
}

/// Names a region for the first argument that leads to it, and for how the program made it.
fn name_region(index: usize, inputs: &Inputs) -> String {
    let region = &inputs.regions[index];
    let kind = match region.kind {
        protocol::MemoryKind::Buffer => "buffer",
        protocol::MemoryKind::SubBuffer => "sub_buffer",
        protocol::MemoryKind::Svm => "svm",
        protocol::MemoryKind::Device => "device_memory",
        protocol::MemoryKind::Host => "host_memory",
        protocol::MemoryKind::Shared => "shared_memory",
        protocol::MemoryKind::Image => "image",
    };
    let addresses = region.start..region.start.saturating_add(region.bytes.len() as u64);
    let leads_here = |argument: &protocol::Argument| match argument {
        protocol::Argument::Buffer(other) | protocol::Argument::Image(other, _) => {
            *other as usize == index
        }
        protocol::Argument::Bytes(bytes) if region.kind.has_address() => {
            let word = bytes[..].try_into().map(u64::from_le_bytes);
            word.is_ok_and(|address| addresses.contains(&address))
        }
        _ => false,
    };
    match inputs.arguments.iter().position(leads_here) {
        Some(argument) => format!("arg{}_{kind}", argument + 1),
        None => format!("indirect{}_{kind}", index + 1),
    }
}

/// Tells of each region whether it shares a byte with another.
fn find_overlaps(regions: &[protocol::Region]) -> Vec<bool> {
    let end = |index: usize| regions[index].start + regions[index].span;
    let mut order = Vec::from_iter(0..regions.len());
    order.sort_by_key(|&index| (regions[index].parent, regions[index].start));

    let mut overlaps = vec![false; regions.len()];
    for family in order.chunk_by(|&a, &b| regions[a].parent == regions[b].parent) {
        let mut furthest = family[0];
        for &index in &family[1..] {
            if regions[index].start < end(furthest) {
                overlaps[index] = true;
                overlaps[furthest] = true;
            }
            if end(index) > end(furthest) {
                furthest = index;
            }
        }
    }
    overlaps
}

fn launch_of(geometry: &Geometry) -> Result<Launch, String> {
    let Geometry { global, offset, .. } = *geometry;
    let items = global
        .iter()
        .fold(1, |product: u64, &side| product.saturating_mul(side));
    if items == 0 {
        return Err("the launch has no work-items, so nothing ran".to_owned());
    }
    if items > Launch::MAX_ITEMS {
        let limit = Launch::MAX_ITEMS;
        return Err(format!(
            "{items} work-items pass the limit of {limit} for a launch"
        ));
    }

    let group = geometry.group.unwrap_or_else(|| guess_group(global));
    if (0..3).any(|axis| global[axis].checked_rem(group[axis]) != Some(0)) {
        let sides = |extent: [u64; 3]| text::joined(extent, " x ");
        return Err(format!(
            "the groups are of unequal size: {} work-items in groups of {}",
            sides(global),
            sides(group)
        ));
    }
    let is_used = |&axis: &usize| global[axis] > 1 || offset[axis] > 0;
    let last_used_axis = (0..3).rfind(is_used).unwrap_or(0);
    Ok(Launch {
        groups: [0, 1, 2].map(|axis| (global[axis] / group[axis]) as u32),
        group_size: group.map(|side| side as u32),
        offset,
        dimensions: geometry.dimensions.unwrap_or(last_used_axis as u32 + 1),
    })
}

/// Chooses the largest group that divides the work-items evenly.
fn guess_group(global: [u64; 3]) -> [u64; 3] {
    let mut room = MAX_GUESSED_GROUP;
    global.map(|items| {
        let side = (1..=room)
            .rfind(|&side| items.is_multiple_of(side))
            .unwrap_or(1);
        room /= side;
        side
    })
}
