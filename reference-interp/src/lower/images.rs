//! Images and samplers: their declarations, and the reads, writes and queries.

use rspirv::spirv::{
    AccessQualifier, Dim, ImageOperands, Op as Opcode, SamplerAddressingMode, SamplerFilterMode,
};

use super::builder::Signedness;
use super::types::{Kind, Shape};
use super::{FamilyResult, Inst, LowerResult, Lowerer, invalid, invalid_with_remedy, unsupported};
use crate::float::Format;
use crate::image::{
    Addressing, COMPONENTS, Filter, ImageAccess, ImageKind, ImageType, Sampler, TexelType,
};
use crate::program::{ImageProperty, Op, PixelAccess, Scalar, Slot};
use crate::spirv::{Operand, Operands};

/// An image operand, which may come with a sampler.
struct ImageValue {
    ty: ImageType,
    image: Slot,
    sampler: Option<Slot>,
}

impl Lowerer<'_> {
    pub(super) fn lower_image(&mut self, inst: &Inst) -> FamilyResult {
        let slots = match inst.op {
            Opcode::SampledImage => self.join_sampled_image(inst)?,
            Opcode::Image => {
                let sampled = self.sampled_image_operand(inst)?;
                if !matches!(inst.ty.kind, Kind::Image(ty) if ty == sampled.ty) {
                    return Err(invalid("its result type is not that of the image"));
                }
                vec![sampled.image]
            }
            Opcode::ImageSampleExplicitLod => {
                let sampled = self.sampled_image_operand(inst)?;
                self.read_image(inst, sampled)?
            }
            Opcode::ImageRead => {
                let image = self.image_operand(inst)?;
                self.read_image(inst, image)?
            }
            Opcode::ImageWrite => self.write_image(inst)?,
            Opcode::ImageQuerySize => self.query_size(inst)?,
            Opcode::ImageQuerySizeLod => {
                self.require_first_level(inst, 1)?;
                self.query_size(inst)?
            }
            Opcode::ImageQueryOrder => self.query_format(inst, ImageProperty::ChannelOrder)?,
            Opcode::ImageQueryFormat => self.query_format(inst, ImageProperty::ChannelType)?,
            _ => return Ok(None),
        };
        Ok(Some(slots))
    }

    /// Returns the first operand, which must be an image.
    fn image_operand(&mut self, inst: &Inst) -> LowerResult<ImageValue> {
        let value = self.operand(inst, 0)?;
        value.ty.check_supported()?;
        let Kind::Image(ty) = value.ty.kind else {
            return Err(invalid("its first operand must be an image"));
        };
        Ok(ImageValue {
            ty,
            image: value.slots[0],
            sampler: None,
        })
    }

    /// Returns the first operand, which must be a sampled image.
    fn sampled_image_operand(&mut self, inst: &Inst) -> LowerResult<ImageValue> {
        let value = self.operand(inst, 0)?;
        value.ty.check_supported()?;
        let Kind::SampledImage(ty) = value.ty.kind else {
            return Err(invalid("its first operand must come from OpSampledImage"));
        };
        Ok(ImageValue {
            ty,
            image: value.slots[0],
            sampler: Some(value.slots[1]),
        })
    }

    fn join_sampled_image(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let image = self.image_operand(inst)?;
        let sampler = self.operand(inst, 1)?;
        sampler.ty.check_supported()?;
        inst.ty.check_supported()?;
        if !matches!(sampler.ty.kind, Kind::Sampler) {
            return Err(invalid("its second operand must be a sampler"));
        }
        if !matches!(inst.ty.kind, Kind::SampledImage(ty) if ty == image.ty) {
            return Err(invalid("its result type is not that image with a sampler"));
        }
        Ok(vec![image.image, sampler.slots[0]])
    }

    fn read_image(&mut self, inst: &Inst, image: ImageValue) -> LowerResult<Vec<Slot>> {
        let ty = image.ty;
        if ty.access == ImageAccess::WriteOnly {
            let remedy = "make it ReadOnly or ReadWrite";
            return Err(invalid_with_remedy("the image is WriteOnly", remedy));
        }
        // OpenCL C has no such function, so no driver's behaviour is known.
        if image.sampler.is_some()
            && (ty.access == ImageAccess::ReadWrite || ty.kind == ImageKind::OneDBuffer)
        {
            return Err(unsupported(format!("a sampler on a {ty}")));
        }

        let shape = inst.ty.shape()?;
        let texel = self.texel_type(inst, ty, shape, 2)?;
        let mut slots = self.builder.new_slots(component_count(ty));
        let access = self.pixel_access(inst, image, texel, slots.clone())?;
        self.builder.push(Op::ReadImage(access));
        // Translators sample a depth as a vector, of which only the first component means anything.
        while slots.len() < shape.len {
            let site = self.builder.site;
            slots.push(self.builder.undefined(shape.scalar.bits(), site));
        }
        Ok(slots)
    }

    fn write_image(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let image = self.image_operand(inst)?;
        if image.ty.access == ImageAccess::ReadOnly {
            let remedy = "make it WriteOnly or ReadWrite";
            return Err(invalid_with_remedy("the image is ReadOnly", remedy));
        }

        let value = self.components(inst, 2)?;
        let texel = self.texel_type(inst, image.ty, value.shape, 3)?;
        let components = value.slots[..component_count(image.ty)].to_vec();
        let access = self.pixel_access(inst, image, texel, components)?;
        if access.has_float_coordinates {
            return Err(invalid("the coordinates of a write are integers"));
        }
        self.builder.program.effects.writes_images = true;
        self.builder.push(Op::WriteImage(access));
        Ok(Vec::new())
    }

    /// Adds the coordinates, which are the second operand.
    fn pixel_access(
        &mut self,
        inst: &Inst,
        image: ImageValue,
        texel: TexelType,
        components: Vec<Slot>,
    ) -> LowerResult<Box<PixelAccess>> {
        let given = self.components(inst, 1)?;
        let has_float_coordinates = match given.shape.scalar {
            Scalar::Int(32) => false,
            Scalar::Float(Format::F32) => true,
            _ => return Err(invalid("coordinates are 32-bit integers or floats")),
        };
        let axes = image.ty.kind.axes();
        let Some(coordinates) = given.slots.get(..axes) else {
            return Err(invalid(format!("a {} needs {axes} coordinates", image.ty)));
        };
        if has_float_coordinates && image.sampler.is_none() && inst.op == Opcode::ImageRead {
            return Err(unsupported("a read at float coordinates without a sampler"));
        }
        Ok(Box::new(PixelAccess {
            image: image.image,
            sampler: image.sampler,
            coordinates: coordinates.to_vec(),
            has_float_coordinates,
            components,
            texel,
        }))
    }

    /// Works out what is read or written, from its `shape` and the image operands at `position`.
    fn texel_type(
        &mut self,
        inst: &Inst,
        image: ImageType,
        shape: Shape,
        position: usize,
    ) -> LowerResult<TexelType> {
        if shape.len != COMPONENTS && shape.len != component_count(image) {
            return Err(invalid("a colour is a vector of four components"));
        }
        let mask = match inst.operands.get(position) {
            Some(&Operand::ImageOperands(mask)) => mask,
            _ => ImageOperands::empty(),
        };
        let signs = ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND;
        let others = mask - signs - ImageOperands::LOD - ImageOperands::NONTEMPORAL;
        if !others.is_empty() {
            let operand = Operand::ImageOperands(others);
            return Err(unsupported(format!("the image operand {operand}")));
        }
        if mask.contains(ImageOperands::LOD) {
            self.require_first_level(inst, position + 1)?;
        }

        match (shape.scalar, mask & signs) {
            (Scalar::Int(32), ImageOperands::SIGN_EXTEND) => Ok(TexelType::Signed),
            (Scalar::Int(32), ImageOperands::ZERO_EXTEND) => Ok(TexelType::Unsigned),
            (Scalar::Int(32), ImageOperands::NONE) => Ok(TexelType::Integer),
            (Scalar::Float(format @ (Format::F16 | Format::F32)), ImageOperands::NONE) => {
                self.needs.f16 |= format == Format::F16;
                Ok(TexelType::Float(format))
            }
            (_, ImageOperands::NONE) => Err(invalid(
                "a pixel's components are 32-bit integers, or floats of 16 or 32 bits",
            )),
            _ => Err(invalid(
                "only 32-bit integers take SignExtend or ZeroExtend, and only one of the two",
            )),
        }
    }

    /// Checks that the level of detail at `position` is the constant 0.
    fn require_first_level(&mut self, inst: &Inst, position: usize) -> LowerResult<()> {
        let level = self.operand_of_len(inst, position, 1)?.slots[0];
        if self.builder.as_constant(level) != Some(0) {
            return Err(unsupported("an image with mipmaps"));
        }
        Ok(())
    }

    fn query_size(&mut self, inst: &Inst) -> LowerResult<Vec<Slot>> {
        let image = self.image_operand(inst)?;
        let shape = inst.ty.shape()?;
        let axes = image.ty.kind.axes();
        inst.require_result(shape.with_len(axes))?;
        let bits = shape.int_bits()?;
        let size = |axis| self.query(image.image, ImageProperty::Size(axis), bits);
        Ok((0..axes).map(size).collect())
    }

    fn query_format(&mut self, inst: &Inst, property: ImageProperty) -> LowerResult<Vec<Slot>> {
        let image = self.image_operand(inst)?;
        let shape = inst.ty.shape()?;
        inst.require_result(shape.with_len(1))?;
        Ok(vec![self.query(image.image, property, shape.int_bits()?)])
    }

    fn query(&mut self, image: Slot, property: ImageProperty, bits: u32) -> Slot {
        let value = self.builder.define(|to| Op::QueryImage {
            to,
            image,
            property,
        });
        self.builder.resize(value, 32, bits, Signedness::Unsigned)
    }
}

fn component_count(ty: ImageType) -> usize {
    if ty.is_depth { 1 } else { COMPONENTS }
}

/// Reads the operands of an OpTypeImage.
pub(super) fn read_image_type(operands: &[Operand]) -> LowerResult<ImageType> {
    let [depth, arrayed, multisampled] = [2, 3, 4].map(|position| operands.literal(position));
    if multisampled != Some(0) {
        return Err(unsupported("multisampled images"));
    }
    let kind = match (operands.get(1), arrayed, depth) {
        (Some(Operand::Dim(Dim::Dim1D)), Some(0), Some(0)) => ImageKind::OneD,
        (Some(Operand::Dim(Dim::Dim1D)), Some(1), Some(0)) => ImageKind::OneDArray,
        (Some(Operand::Dim(Dim::DimBuffer)), Some(0), Some(0)) => ImageKind::OneDBuffer,
        (Some(Operand::Dim(Dim::Dim2D)), Some(0), Some(0 | 1)) => ImageKind::TwoD,
        (Some(Operand::Dim(Dim::Dim2D)), Some(1), Some(0 | 1)) => ImageKind::TwoDArray,
        (Some(Operand::Dim(Dim::Dim3D)), Some(0), Some(0)) => ImageKind::ThreeD,
        _ => return Err(unsupported("a kind of image that OpenCL does not have")),
    };
    let access = match operands.get(7) {
        Some(Operand::AccessQualifier(AccessQualifier::ReadOnly)) => ImageAccess::ReadOnly,
        Some(Operand::AccessQualifier(AccessQualifier::WriteOnly)) => ImageAccess::WriteOnly,
        Some(Operand::AccessQualifier(AccessQualifier::ReadWrite)) => ImageAccess::ReadWrite,
        _ => return Err(unsupported("an OpTypeImage without an access qualifier")),
    };
    Ok(ImageType {
        kind,
        is_depth: depth == Some(1),
        access,
    })
}

/// Reads the operands of an OpConstantSampler.
pub(super) fn read_constant_sampler(operands: &[Operand]) -> LowerResult<Sampler> {
    let [
        Operand::SamplerAddressingMode(addressing),
        Operand::LiteralBit32(normalized @ (0 | 1)),
        Operand::SamplerFilterMode(filter),
    ] = operands
    else {
        return Err(invalid("its second operand is 0 or 1"));
    };
    let addressing = match addressing {
        SamplerAddressingMode::None => Addressing::None,
        SamplerAddressingMode::ClampToEdge => Addressing::ClampToEdge,
        SamplerAddressingMode::Clamp => Addressing::Clamp,
        SamplerAddressingMode::Repeat => Addressing::Repeat,
        SamplerAddressingMode::RepeatMirrored => Addressing::MirroredRepeat,
    };
    let filter = match filter {
        SamplerFilterMode::Nearest => Filter::Nearest,
        SamplerFilterMode::Linear => Filter::Linear,
    };
    Ok(Sampler::new(addressing, filter, *normalized == 1))
}
