//! Writes the arguments, the launch and the buffers of one guess as TOML. Comments in the TOML tell
//! the user what was guessed.

use zediff_reference::{AddressSpace, ImageAccess, ImageType, Kernel, Type};

use super::guess::{Guess, WORK_ITEMS};
use super::hints::Hints;
use crate::element::ElementType;

/// The size of a work-group, unless the kernel suggests one or requires a larger sub-group.
const DEFAULT_GROUP_SIZE: u32 = 16;
/// The size of a work-group along each axis, if the launch has several.
const DEFAULT_GROUP_SIDE: u32 = 4;
/// An image has a pixel for each work-item along each of its axes.
const IMAGE_SIDES: [&str; 3] = ["items_x", "items_y", "items_z"];
const SAMPLER: &str =
    "{ sampler = { address = \"clamp-to-edge\", filter = \"nearest\", normalized = false } }";
/// The size of an argument in local memory, when each work-item gets more than one pointee.
const LARGE_LOCAL_BYTES: usize = 32 << 10;

/// Writes the rest of a case, beginning with the `args` key of its `[kernel]` table.
pub fn write(kernel: &Kernel, guess: Guess, hints: &Hints) -> String {
    let mut writer = Writer {
        guess,
        hints,
        buffers: Vec::new(),
    };
    let mut toml = writer.arguments(kernel);
    toml += &writer.launch_table(kernel);
    for (index, buffer) in writer.buffers.iter().enumerate() {
        toml += &writer.buffer_table(buffer, index);
    }
    toml
}

struct Writer<'a> {
    guess: Guess,
    hints: &'a Hints,
    /// The buffers that the arguments so far point to.
    buffers: Vec<GuessedBuffer>,
}

#[derive(Clone)]
struct GuessedBuffer {
    name: String,
    element: ElementType,
    elements_per_item: u64,
    /// Present if the buffer holds the pixels of an image.
    image: Option<ImageType>,
}

impl Writer<'_> {
    fn arguments(&mut self, kernel: &Kernel) -> String {
        let mut toml = "args = [\n".to_owned();
        for (position, parameter) in kernel.parameters().iter().enumerate() {
            let name = parameter_name(parameter.name.as_deref(), position);
            let ty = &parameter.ty;
            let note = match ty {
                Type::Pointer {
                    space: AddressSpace::Local,
                    ..
                } => "; guessed: the length",
                Type::Pointer { .. } => "",
                Type::Image(_) => "; guessed: the size and the format",
                _ if DeviceArray::recognize(ty).is_some() => "; taken for a oneDeviceArray",
                _ => "; guessed: the value",
            };
            let argument = match ty {
                Type::Image(image) => self.image(&name, *image, position),
                Type::Sampler => SAMPLER.to_owned(),
                _ => self.argument(&name, ty),
            };
            toml += &format!("  {argument},  # {name}: {ty}{note}\n");
        }
        toml + "]\n"
    }

    /// Writes a value of this type. Each pointer in it gets a new buffer, named after `name`.
    fn argument(&mut self, name: &str, ty: &Type) -> String {
        if let Some(array) = DeviceArray::recognize(ty) {
            return self.device_array(name, &array);
        }
        match ty {
            Type::Struct { members, .. } => {
                let mut parts = Vec::new();
                for (_, member) in members {
                    parts.push(self.argument(name, member));
                }
                struct_of(&parts)
            }
            Type::Array { element, len } => {
                let mut parts = Vec::new();
                for _ in 0..*len {
                    parts.push(self.argument(name, element));
                }
                struct_of(&parts)
            }
            Type::Pointer { space, pointee, .. } => match space {
                AddressSpace::Local => self.local_memory(pointee.as_deref()),
                AddressSpace::Private => "{ null = true }".to_owned(),
                _ => format!("\"{}\"", self.add_buffer(name, pointee.as_deref()).name),
            },
            Type::Vector { element, len } => {
                let ones = vec!["1"; *len as usize].join(", ");
                format!("{{ {element} = [{ones}] }}")
            }
            Type::Int { bits: 32.. } => format!("{{ {ty} = {} }}", self.guess.integers.argument),
            Type::Bool => "{ u8 = 1 }".to_owned(),
            _ => format!("{{ {ty} = 1 }}"),
        }
    }

    /// Writes the image for the parameter at this position, and adds its buffer.
    fn image(&mut self, name: &str, ty: ImageType, position: usize) -> String {
        let (channels, count) = if ty.is_depth {
            ("depth", 1)
        } else {
            ("rgba", 4)
        };
        let element = self.hints.channels.get(&position).copied();
        let buffer = GuessedBuffer {
            name: self.unused_name(name),
            element: element.unwrap_or(ElementType::F32),
            elements_per_item: count,
            image: Some(ty),
        };
        let name = &buffer.name;
        let size = &IMAGE_SIDES[..ty.kind.axes()];
        let array = if ty.kind.is_array() {
            ", array = true"
        } else {
            ""
        };
        let toml =
            format!("{{ image = \"{name}\", size = {size:?}, channels = \"{channels}\"{array} }}");
        self.buffers.push(buffer);
        toml
    }

    /// Writes an array whose elements all lie along its first dimension.
    fn device_array(&mut self, name: &str, array: &DeviceArray) -> String {
        let buffer = self.add_buffer(name, array.pointee);
        let bytes_per_item = buffer.elements_per_item * buffer.element.size() as u64;
        let bytes = format!("{{ i64 = {} }}", work_items_times(bytes_per_item));
        let len = format!("{{ i64 = {} }}", work_items_times(buffer.elements_per_item));

        let mut extents = vec![len.clone()];
        for _ in 1..array.dimensions {
            extents.push("{ i64 = 1 }".to_owned());
        }
        let pointer = format!("\"{}\"", buffer.name);
        struct_of(&[pointer, bytes, struct_of(&extents), len])
    }

    fn local_memory(&self, pointee: Option<&Type>) -> String {
        let (element, count) = self.elements_of(pointee);
        if self.guess.size.pointees_per_item == 1 {
            format!("{{ local = \"{element}\", len = \"group_size * {count}\" }}")
        } else {
            let len = LARGE_LOCAL_BYTES / element.size();
            format!("{{ local = \"{element}\", len = {len} }}")
        }
    }

    /// Gives the name of a buffer a number if it is already taken.
    fn unused_name(&self, name: &str) -> String {
        if self.buffers.iter().any(|buffer| buffer.name == name) {
            format!("{name}-{}", self.buffers.len())
        } else {
            name.to_owned()
        }
    }

    /// Adds a buffer for a pointer to point to.
    fn add_buffer(&mut self, name: &str, pointee: Option<&Type>) -> GuessedBuffer {
        let (element, count) = self.elements_of(pointee);
        let buffer = GuessedBuffer {
            name: self.unused_name(name),
            element,
            elements_per_item: count * self.guess.size.pointees_per_item,
            image: None,
        };
        self.buffers.push(buffer.clone());
        buffer
    }

    /// Returns the type of a pointee's elements, and how many of them it has.
    fn elements_of(&self, pointee: Option<&Type>) -> (ElementType, u64) {
        match pointee {
            // A pointer to bytes is often one whose type was erased.
            None | Some(Type::Int { bits: 8 }) => (self.hints.default_element, 1),
            Some(pointee) => {
                let element = uniform_scalar(pointee).unwrap_or(ElementType::U8);
                let count = pointee.size().div_ceil(element.size() as u64);
                (element, count.max(1))
            }
        }
    }

    fn launch_table(&self, kernel: &Kernel) -> String {
        let needs = kernel.needs();
        let dimensions = self.guess.dimensions;
        let group_size = match needs.group_size {
            Some([x, 1, 1]) => format!("{x}  # the kernel requires it"),
            Some(extents) => format!("{extents:?}  # the kernel requires it"),
            None if self.guess.size.is_single => {
                "1  # guessed; no guess with more work-items was free of undefined behaviour".into()
            }
            None if dimensions > 1 => {
                format!("{:?}  # guessed", vec![DEFAULT_GROUP_SIDE; dimensions])
            }
            None => {
                let default = needs.sub_group_size.unwrap_or(0).max(DEFAULT_GROUP_SIZE);
                let size = self.hints.group_size.unwrap_or(default.into());
                format!("{size}  # guessed")
            }
        };
        let groups = match self.guess.size.groups {
            groups if dimensions == 1 => groups.to_string(),
            groups => format!("{:?}", vec![groups; dimensions]),
        };
        format!("\n[launch]\ngroups = {groups}  # guessed\ngroup_size = {group_size}\n")
    }

    /// Writes the table of one buffer. `seed` makes its floats differ from those of the others.
    fn buffer_table(&self, buffer: &GuessedBuffer, seed: usize) -> String {
        let GuessedBuffer { name, element, .. } = buffer;
        let len = match buffer.image {
            Some(image) => {
                let pixels = IMAGE_SIDES[..image.kind.axes()].join(" * ");
                format!("\"{pixels} * {}\"", buffer.elements_per_item)
            }
            None => work_items_times(buffer.elements_per_item),
        };
        let is_output = buffer
            .image
            .is_some_and(|it| it.access == ImageAccess::WriteOnly);
        let contents = if is_output {
            "fill = 0".to_owned()
        } else if element.is_float() {
            format!("random = {{ seed = {seed}, min = 0.5, max = 2 }}")
        } else {
            format!("fill = {}", self.guess.integers.fill)
        };
        format!(
            "\n[buffers.{name}]\n\
             # Guessed: the type, the length and the contents.\n\
             type = \"{element}\"\n\
             len = {len}\n\
             {contents}\n"
        )
    }
}

/// The struct in which oneAPI.jl passes an array. It holds a pointer, the size in bytes, the extent
/// of each dimension, and the number of elements.
struct DeviceArray<'a> {
    pointee: Option<&'a Type>,
    dimensions: u64,
}

impl<'a> DeviceArray<'a> {
    fn recognize(ty: &'a Type) -> Option<Self> {
        const I64: Type = Type::Int { bits: 64 };

        let Type::Struct { members, .. } = ty else {
            return None;
        };
        let [(_, pointer), (_, I64), (_, extents), (_, I64)] = &members[..] else {
            return None;
        };
        let Type::Pointer { pointee, .. } = pointer else {
            return None;
        };
        match extents {
            Type::Array { element, len } if **element == I64 && *len >= 1 => Some(Self {
                pointee: pointee.as_deref(),
                dimensions: *len,
            }),
            _ => None,
        }
    }
}

/// Names a parameter in a way that is safe as a bare TOML key.
fn parameter_name(declared: Option<&str>, position: usize) -> String {
    match declared {
        None | Some("") => format!("arg{position}"),
        Some(name) => name.replace(|character: char| !character.is_ascii_alphanumeric(), "_"),
    }
}

/// Returns the type of the numbers in a value, if they all have the same one.
fn uniform_scalar(ty: &Type) -> Option<ElementType> {
    match ty {
        Type::Vector { element, .. } | Type::Array { element, .. } => uniform_scalar(element),
        Type::Struct { members, .. } => {
            let mut scalars = members.iter().map(|(_, member)| uniform_scalar(member));
            let first = scalars.next()?;
            if scalars.all(|scalar| scalar == first) {
                first
            } else {
                None
            }
        }
        _ => ElementType::from_name(&ty.to_string()),
    }
}

fn struct_of(members: &[String]) -> String {
    format!("{{ struct = [{}] }}", members.join(", "))
}

/// Writes an expression for the number of work-items times `factor`.
fn work_items_times(factor: u64) -> String {
    if factor == 1 {
        WORK_ITEMS.to_owned()
    } else {
        format!("\"items * {factor}\"")
    }
}
