//! Printing images and samplers.
//!
//! C has no variables that hold an image, and no value for an image with its sampler. So the
//! instructions that only move these are left out, and each use names the parameter or the constant
//! that its operand comes from.

use rspirv::spirv::{AccessQualifier, Dim, SamplerAddressingMode, SamplerFilterMode};

use super::printer::{Printer, operand, refuse, refuse_opcode};
use super::types::Sign::{Signed, Unsigned};
use super::types::{c_type, with_sign};
use super::{Feature, Printed};
use crate::ir::{Id, ImageUse, Instruction, InstructionExt, Op, Operand, Scalar};

const CHOSEN_HANDLE: &str = "an image or a sampler that is chosen at run time";

/// What an `OpTypeImage` says.
struct ImageType {
    dim: Dim,
    is_depth: bool,
    is_array: bool,
    access: AccessQualifier,
}

impl ImageType {
    fn of(ty: &Instruction) -> Printed<Self> {
        let (Some(&Operand::Dim(dim)), Some(&Operand::AccessQualifier(access))) =
            (ty.operands.get(1), ty.operands.get(7))
        else {
            return refuse_opcode(ty);
        };
        Ok(Self {
            dim,
            is_depth: ty.literal_at(2) == 1,
            is_array: ty.literal_at(3) == 1,
            access,
        })
    }

    /// The functions that give the size along each axis, after `get_image_`.
    fn size_functions(&self) -> Vec<&'static str> {
        let mut functions = match self.dim {
            Dim::Dim3D => vec!["width", "height", "depth"],
            Dim::Dim2D => vec!["width", "height"],
            _ => vec!["width"],
        };
        if self.is_array {
            functions.push("array_size");
        }
        functions
    }
}

/// The operands of a read or a write that select the pixel.
struct Target {
    image: String,
    /// The image, the sampler if there is one, and the coordinates, with commas between them.
    arguments: String,
    is_depth: bool,
}

impl Printer<'_> {
    /// Whether an instruction only holds or moves an image or a sampler.
    pub fn only_moves_handle(&self, instruction: &Instruction) -> bool {
        let handles = &self.handles;
        match (instruction.op(), instruction.id()) {
            (Op::Load | Op::CopyObject | Op::SampledImage | Op::Image, Some(id)) => {
                handles.is_handle(id)
            }
            (Op::Variable, Some(id)) => handles.points_to_handle(id),
            (Op::Store, _) => instruction.id_at(1).is_some_and(|id| handles.is_handle(id)),
            _ => false,
        }
    }

    /// Prints the type of a parameter that is an image or a sampler.
    pub fn handle_type(&mut self, value: Id) -> Printed {
        if self.definition(value)?.op() != Op::FunctionParameter {
            return refuse(CHOSEN_HANDLE);
        }
        self.features.insert(Feature::Images);
        let ty = self.definition(self.type_id(value)?)?;
        if ty.op() == Op::TypeSampler {
            return Ok("sampler_t".to_owned());
        }

        let image = ImageType::of(ty)?;
        let access = match image.access {
            AccessQualifier::ReadOnly => "read_only",
            AccessQualifier::WriteOnly => "write_only",
            AccessQualifier::ReadWrite => {
                self.require_version_2();
                "read_write"
            }
        };
        let dimensions = match image.dim {
            Dim::Dim1D => "1d",
            Dim::DimBuffer => "1d_buffer",
            Dim::Dim2D => "2d",
            Dim::Dim3D => "3d",
            _ => return refuse_opcode(ty),
        };
        if image.dim == Dim::Dim3D && image.access != AccessQualifier::ReadOnly {
            self.require_extension("cl_khr_3d_image_writes");
        }
        let array = if image.is_array { "_array" } else { "" };
        let mut depth = "";
        if image.is_depth {
            self.require_extension("cl_khr_depth_images");
            depth = "_depth";
        }
        Ok(format!("{access} image{dimensions}{array}{depth}_t"))
    }

    /// Prints an image or a sampler as an operand.
    pub fn handle(&mut self, handle: Id) -> Printed {
        let Some(origin) = self.handles.origin(handle) else {
            return refuse(CHOSEN_HANDLE);
        };
        match (origin.op(), &origin.operands[..]) {
            (Op::FunctionParameter, _) => Ok(self.name(origin.expect_id())),
            (
                Op::ConstantSampler,
                &[
                    Operand::SamplerAddressingMode(addressing),
                    Operand::LiteralBit32(normalized),
                    Operand::SamplerFilterMode(filter),
                ],
            ) => self.declare(self.name(origin.expect_id()), |_, name| {
                let flags = sampler_flags(addressing, normalized != 0, filter);
                Ok(format!("constant sampler_t {name} = {flags};"))
            }),
            _ => refuse(CHOSEN_HANDLE),
        }
    }

    pub fn read_image(&mut self, read: &Instruction) -> Printed {
        let Some(usage) = ImageUse::of(read, self.types) else {
            return refuse_opcode(read);
        };
        let target = self.target(read)?;
        let call = |suffix| format!("read_image{suffix}({})", target.arguments);
        let signed = format!("as_uint4({})", call("i"));
        let value = match (usage.scalar, usage.is_signed) {
            (Scalar::Float(16), _) => call("h"),
            (Scalar::Float(_), _) => call("f"),
            (_, Some(true)) => signed,
            (_, Some(false)) => call("ui"),
            (_, None) => format!("{} ? {signed} : {}", is_signed(&target.image), call("ui")),
        };
        if target.is_depth {
            let ty = c_type(self.result_shape(read)?, Unsigned);
            return Ok(format!("({ty})({value})"));
        }
        Ok(value)
    }

    pub fn write_image(&mut self, write: &Instruction) -> Printed {
        let Some(usage) = ImageUse::of(write, self.types) else {
            return refuse_opcode(write);
        };
        let target = self.target(write)?;
        let texel = operand(write, 2)?;
        let shape = self.shape_of(texel)?;
        let value = if target.is_depth && shape.is_vector() {
            self.lane(texel, 0)?
        } else {
            self.value(texel)?
        };

        let call = |suffix, value| format!("write_image{suffix}({}, {value});", target.arguments);
        let signed = call("i", with_sign(shape, Signed, &value));
        Ok(match (usage.scalar, usage.is_signed) {
            (Scalar::Float(16), _) => call("h", value),
            (Scalar::Float(_), _) => call("f", value),
            (_, Some(true)) => signed,
            (_, Some(false)) => call("ui", value),
            (_, None) => {
                let unsigned = call("ui", value);
                format!("if ({}) {signed} else {unsigned}", is_signed(&target.image))
            }
        })
    }

    fn target(&mut self, access: &Instruction) -> Printed<Target> {
        let Some((image, sampler)) = self.handles.parts(operand(access, 0)?) else {
            return refuse(CHOSEN_HANDLE);
        };
        let ty = self.image_type(image)?;
        let image = self.handle(image)?;
        let mut arguments = vec![image.clone()];
        if let Some(sampler) = sampler {
            arguments.push(self.handle(sampler)?);
        }
        arguments.push(self.coordinates(operand(access, 1)?, ty.size_functions().len())?);
        Ok(Target {
            image,
            arguments: arguments.join(", "),
            is_depth: ty.is_depth,
        })
    }

    /// Prints the coordinates of an image with this many axes. C takes four in place of three.
    fn coordinates(&mut self, value: Id, axes: usize) -> Printed {
        let shape = self.shape_of(value)?;
        let wanted = shape.scalar.with_lanes(axes.next_power_of_two() as u32);
        if shape == wanted {
            return self.signed_value(value);
        }
        let mut lanes = vec!["0".to_owned(); wanted.lanes as usize];
        for (axis, lane) in lanes.iter_mut().enumerate().take(axes) {
            *lane = self.lane(value, axis as u64)?;
        }
        Ok(format!(
            "({})({})",
            c_type(wanted, Signed),
            lanes.join(", ")
        ))
    }

    pub fn image_size(&mut self, query: &Instruction) -> Printed {
        let image = operand(query, 0)?;
        let name = self.handle(image)?;
        let shape = self.result_shape(query)?;
        let component = c_type(shape.scalar.with_lanes(1), Unsigned);
        let mut sizes = Vec::new();
        for function in self.image_type(image)?.size_functions() {
            sizes.push(format!("({component})get_image_{function}({name})"));
        }
        Ok(format!(
            "({})({})",
            c_type(shape, Unsigned),
            sizes.join(", ")
        ))
    }

    /// Prints a query of an image's format, as its distance from the constant `first`.
    pub fn image_format(&mut self, query: &Instruction, function: &str, first: &str) -> Printed {
        let image = self.handle(operand(query, 0)?)?;
        Ok(format!("get_image_{function}({image}) - {first}"))
    }

    fn image_type(&self, image: Id) -> Printed<ImageType> {
        ImageType::of(self.definition(self.type_id(image)?)?)
    }
}

/// Prints the test of whether an image of integers has signed ones. OpenCL's constants for the
/// signed types are less than those for the unsigned ones.
fn is_signed(image: &str) -> String {
    format!("get_image_channel_data_type({image}) <= CLK_SIGNED_INT32")
}

fn sampler_flags(
    addressing: SamplerAddressingMode,
    is_normalized: bool,
    filter: SamplerFilterMode,
) -> String {
    let normalized = if is_normalized { "TRUE" } else { "FALSE" };
    let addressing = match addressing {
        SamplerAddressingMode::None => "NONE",
        SamplerAddressingMode::ClampToEdge => "CLAMP_TO_EDGE",
        SamplerAddressingMode::Clamp => "CLAMP",
        SamplerAddressingMode::Repeat => "REPEAT",
        SamplerAddressingMode::RepeatMirrored => "MIRRORED_REPEAT",
    };
    let filter = match filter {
        SamplerFilterMode::Nearest => "NEAREST",
        SamplerFilterMode::Linear => "LINEAR",
    };
    format!("CLK_NORMALIZED_COORDS_{normalized} | CLK_ADDRESS_{addressing} | CLK_FILTER_{filter}")
}
