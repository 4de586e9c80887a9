//! Checking a case against its kernel's signature, and laying out its arguments. Drivers check none
//! of this, and would run on garbage.

use zediff_reference::{
    Address, AddressSpace, Argument, Kernel, Launch, Module, Parameter, StoredAddress, Type,
};

use super::{Arg, Case, Expression, KernelSpec, Scalar, SpecConstant, images};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::{Span, Spanned};
use crate::text;
use crate::verdict::Verdict;

/// The size of the largest argument that is passed by value.
pub const MAX_VALUE_BYTES: u64 = 1 << 20;

impl KernelSpec {
    /// Returns the SpecId and the bits of each specialization constant that the case sets.
    pub fn bind_spec_constants(&self, module: &Module) -> Result<Vec<(u32, u64)>, Rejection> {
        Rejection::gather(self.spec_constants.iter().map(|given| {
            check_spec_constant(given, module)?;
            Ok((given.id, given.bits))
        }))
    }
}

fn check_spec_constant(given: &Spanned<SpecConstant>, module: &Module) -> Result<(), Diagnostic> {
    let id = given.id;
    let declared = module.spec_constants();
    let Some((_, ty)) = declared.iter().find(|(declared_id, _)| *declared_id == id) else {
        let message = format!("the module has no specialization constant {id}");
        let remedy = if declared.is_empty() {
            "remove it: the module has none".to_owned()
        } else {
            let ids = text::joined(declared.iter().map(|(id, _)| id), ", ");
            format!("its SpecIds are {ids}")
        };
        return Err(Diagnostic::at(&given.span, message).remedy(remedy));
    };

    if !accepts_scalar(ty, given.ty) {
        let message = format!(
            "specialization constant {id} is {ty}, and the case gives {}",
            given.ty
        );
        let remedy = format!("write {}", example_argument(ty));
        return Err(Diagnostic::at(&given.span, message).remedy(remedy));
    }
    Ok(())
}

impl Case {
    /// Returns the arguments of one of the case's launches, as the kernel takes them.
    pub fn bind(
        &self,
        kernel: &Kernel,
        args: &Spanned<Vec<Spanned<Arg>>>,
        launch: &Spanned<Launch>,
    ) -> Result<Vec<Argument>, Rejection> {
        check_argument_count(kernel, args)?;
        check_group_size(kernel, launch)?;

        let pairs = args.iter().zip(kernel.parameters()).enumerate();
        let arguments = Rejection::gather(pairs.map(|(index, (arg, parameter))| {
            self.bind_argument(&describe_parameter(index, parameter), arg, &parameter.ty)
        }))?;
        self.check_shared_images(args, &arguments)?;
        Ok(arguments)
    }

    /// Binds one argument to a parameter of type `ty`, which messages call `subject`.
    fn bind_argument(
        &self,
        subject: &str,
        arg: &Spanned<Arg>,
        ty: &Type,
    ) -> Result<Argument, Rejection> {
        if let (Arg::Image(image), &Type::Image(ty)) = (&arg.value, ty)
            && image.fits(ty)
        {
            return Ok(Argument::Image(self.bind_image(image, ty, &arg.span)?));
        }
        match &arg.value {
            Arg::Sampler(sampler) if *ty == Type::Sampler => Ok(Argument::Sampler(*sampler)),
            Arg::Local { ty: element, len } if is_local_pointer(ty) => {
                let len = len.count(&self.launch, 1, &arg.span)?;
                let bytes = len.saturating_mul(element.size() as u64);
                Ok(Argument::Local { bytes })
            }
            Arg::Buffer { index, offset } if is_buffer_pointer(ty) => {
                Ok(Argument::Pointer(self.address(*index, offset, &arg.span)?))
            }
            Arg::Null if is_buffer_pointer(ty) => Ok(Argument::Null),
            _ if matches!(ty, Type::Pointer { .. } | Type::Image(_) | Type::Sampler) => {
                Err(type_mismatch(subject, arg, ty).into())
            }
            _ if ty.size() > MAX_VALUE_BYTES => {
                let limit = MAX_VALUE_BYTES >> 20;
                let message = format!("{subject} passes the limit of {limit} MiB for a value");
                Err(Diagnostic::at(&arg.span, message).with_verdict(Verdict::Unsupported))
            }
            _ => {
                let mut writer = ValueWriter {
                    case: self,
                    bytes: vec![0; ty.size() as usize],
                    addresses: Vec::new(),
                };
                writer.write(subject, arg, ty, 0)?;
                Ok(Argument::Value {
                    bytes: writer.bytes,
                    addresses: writer.addresses,
                })
            }
        }
    }

    /// Returns the address of element `offset` of the buffer with this index.
    pub(super) fn address(
        &self,
        index: usize,
        offset: &Expression,
        span: &Span,
    ) -> Result<Address, Rejection> {
        let buffer = &self.buffers[index];
        let offset = offset.count(&self.launch, 0, span)?;
        let len = buffer.len(&self.launch)? as u64;
        if offset > len {
            let message = format!(
                "offset {offset} lies beyond `{}`, which has {}",
                buffer.name,
                text::counted(len, "element")
            );
            let remedy = "an offset counts elements, not bytes";
            return Err(Diagnostic::at(span, message).remedy(remedy).into());
        }
        Ok(Address {
            buffer: index,
            offset: offset * buffer.ty.size() as u64,
        })
    }
}

fn check_argument_count(
    kernel: &Kernel,
    args: &Spanned<Vec<Spanned<Arg>>>,
) -> Result<(), Diagnostic> {
    let parameters = kernel.parameters();
    if args.len() == parameters.len() {
        return Ok(());
    }

    let message = format!(
        "`{}` takes {}, and the case gives {}",
        kernel.name(),
        text::counted(parameters.len(), "argument"),
        args.len()
    );
    let signature = parameters.iter().map(|parameter| match &parameter.name {
        Some(name) => format!("{name}: {}", parameter.ty),
        None => parameter.ty.to_string(),
    });
    let remedy = format!("give one for each of ({})", text::joined(signature, ", "));
    Err(Diagnostic::at(&args.span, message).remedy(remedy))
}

fn check_group_size(kernel: &Kernel, launch: &Spanned<Launch>) -> Result<(), Diagnostic> {
    if let Some(required) = kernel.needs().group_size
        && required != launch.group_size
    {
        let sides = text::joined(required, " x ");
        let message = format!("`{}` accepts only groups of {sides}", kernel.name());
        let remedy = format!("set `group_size = {required:?}`");
        return Err(Diagnostic::at(&launch.span, message).remedy(remedy));
    }
    Ok(())
}

fn describe_parameter(index: usize, parameter: &Parameter) -> String {
    let number = index + 1;
    match &parameter.name {
        Some(name) => format!("parameter {number} (`{name}`)"),
        None => format!("parameter {number}"),
    }
}

/// Lays out an argument that is passed by value.
struct ValueWriter<'a> {
    case: &'a Case,
    bytes: Vec<u8>,
    /// The addresses that the device must fill in, each with its offset in `bytes`.
    addresses: Vec<(usize, Address)>,
}

impl ValueWriter<'_> {
    /// Writes `arg` as a value of type `ty` that begins at byte `start`.
    fn write(
        &mut self,
        subject: &str,
        arg: &Spanned<Arg>,
        ty: &Type,
        start: usize,
    ) -> Result<(), Rejection> {
        let members = members(ty, start).unwrap_or_default();
        match (&arg.value, ty) {
            (Arg::Buffer { index, offset }, _) if can_hold_address(ty) => {
                let address = self.case.address(*index, offset, &arg.span)?;
                self.addresses.push((start, address));
            }
            (Arg::Buffer { .. }, Type::Int { bits }) => {
                let message = format!(
                    "{subject} is {bits} bits wide, so the buffer's 64-bit address would be cut"
                );
                let remedy = "make it a 64-bit integer or a global pointer";
                return Err(Diagnostic::at(&arg.span, message).remedy(remedy).into());
            }
            // The bytes are zero already.
            (Arg::Null, Type::Pointer { .. } | Type::Int { bits: 64 }) => {}
            (Arg::Numbers { ty: given, lanes }, _) if accepts_lanes(ty, *given, lanes.len()) => {
                self.write_numbers(*given, lanes, &arg.span, start)?;
            }
            (Arg::Packed(parts), _) => {
                check_packed_size(subject, parts, ty, &arg.span)?;
                self.write_packed(parts, start)?;
            }
            (Arg::Struct(given), _) if given.len() == members.len() => {
                let pairs = given.iter().zip(&members).enumerate();
                Rejection::gather(pairs.map(|(index, (arg, member))| {
                    let subject = format!("member {} of {subject}", index + 1);
                    self.write(&subject, arg, member.ty, member.start)
                }))?;
            }
            // An aggregate with one member is only a wrapper, which a case may always leave out, so
            // the argument may be meant for what is inside.
            _ => match &members[..] {
                [only] => self.write(subject, arg, only.ty, only.start)?,
                _ => return Err(type_mismatch(subject, arg, ty).into()),
            },
        }
        Ok(())
    }

    fn write_numbers(
        &mut self,
        ty: ElementType,
        lanes: &[Scalar],
        span: &Span,
        start: usize,
    ) -> Result<(), Diagnostic> {
        let slots = self.bytes[start..].chunks_exact_mut(ty.size());
        for (lane, slot) in lanes.iter().zip(slots) {
            let bits = lane.bits(ty, &self.case.launch, span)?;
            slot.copy_from_slice(&bits.to_le_bytes()[..ty.size()]);
        }
        Ok(())
    }

    fn write_packed(&mut self, parts: &[Spanned<Arg>], mut start: usize) -> Result<(), Rejection> {
        for part in parts {
            match &part.value {
                Arg::Numbers { ty, lanes } => self.write_numbers(*ty, lanes, &part.span, start)?,
                Arg::Buffer { index, offset } => {
                    let address = self.case.address(*index, offset, &part.span)?;
                    self.addresses.push((start, address));
                }
                _ => {}
            }
            start += packed_size(part)?;
        }
        Ok(())
    }
}

fn packed_size(part: &Spanned<Arg>) -> Result<usize, Diagnostic> {
    match &part.value {
        Arg::Numbers { ty, lanes } => Ok(ty.size() * lanes.len()),
        Arg::Buffer { .. } | Arg::Null => Ok(StoredAddress::SIZE),
        Arg::Local { .. } | Arg::Struct(_) | Arg::Packed(_) | Arg::Image(_) | Arg::Sampler(_) => {
            let message = "`packed` holds only numbers and addresses";
            Err(Diagnostic::at(&part.span, message)
                .remedy("list those in the order of their bytes"))
        }
    }
}

fn check_packed_size(
    subject: &str,
    parts: &[Spanned<Arg>],
    ty: &Type,
    span: &Span,
) -> Result<(), Diagnostic> {
    let given: usize = parts.iter().map(packed_size).sum::<Result<_, _>>()?;
    if given as u64 == ty.size() {
        return Ok(());
    }
    let size = text::counted(ty.size(), "byte");
    let message = format!("{subject} has {size}, and the case packs {given}");
    Err(Diagnostic::at(span, message).remedy("give the padding too; an address takes 8 bytes"))
}

/// A member of a struct, or an element of an array.
pub struct Member<'a> {
    /// Its first byte in the whole value.
    pub start: usize,
    pub ty: &'a Type,
}

/// Lists the members of a struct or an array that begins at byte `start`.
pub fn members(ty: &Type, start: usize) -> Option<Vec<Member<'_>>> {
    let member = |offset: u64, ty| Member {
        start: start + offset as usize,
        ty,
    };
    match ty {
        Type::Struct { members, .. } => {
            let placed = members.iter().map(|(offset, ty)| member(*offset, ty));
            Some(placed.collect())
        }
        Type::Array { element, len } if element.size() > 0 => {
            let placed = (0..*len).map(|index| member(index * element.size(), element));
            Some(placed.collect())
        }
        _ => None,
    }
}

fn is_buffer_pointer(ty: &Type) -> bool {
    use AddressSpace::{Constant, Generic, Global};
    matches!(ty, Type::Pointer { space, .. } if matches!(space, Global | Constant | Generic))
}

pub fn is_local_pointer(ty: &Type) -> bool {
    matches!(ty, Type::Pointer { space, .. } if *space == AddressSpace::Local)
}

fn can_hold_address(ty: &Type) -> bool {
    is_buffer_pointer(ty) || *ty == Type::Int { bits: 64 }
}

/// Whether a number of the type `given` can be passed for a `ty`.
fn accepts_scalar(ty: &Type, given: ElementType) -> bool {
    match *ty {
        Type::Bool => given.size() == 1,
        // Intel's extension keeps a bfloat16 in an integer.
        Type::Int { bits: 16 } | Type::BFloat if given == ElementType::BF16 => true,
        Type::Int { bits } => !given.is_float() && given.bits() == bits,
        Type::Float { bits } => {
            given.is_float() && given.bits() == bits && given != ElementType::BF16
        }
        _ => false,
    }
}

/// Whether `count` numbers of the type `given` can be passed for a `ty`.
fn accepts_lanes(ty: &Type, given: ElementType, count: usize) -> bool {
    match ty {
        Type::Vector { element, len } => {
            // A 3-vector may be given as it is stored, with a fourth lane.
            let is_padded = *len == 3 && count == 4;
            accepts_scalar(element, given) && (count == *len as usize || is_padded)
        }
        Type::Array { element, len } => accepts_scalar(element, given) && count as u64 == *len,
        scalar => accepts_scalar(scalar, given) && count == 1,
    }
}

fn type_mismatch(subject: &str, arg: &Spanned<Arg>, ty: &Type) -> Diagnostic {
    let given = match &arg.value {
        Arg::Buffer { .. } => "a buffer".to_owned(),
        Arg::Null => "a null pointer".to_owned(),
        Arg::Numbers { ty, lanes } if lanes.len() == 1 => ty.to_string(),
        Arg::Numbers { ty, lanes } => format!("{ty}x{}", lanes.len()),
        Arg::Local { .. } => "work-group memory".to_owned(),
        Arg::Struct(members) => format!("a struct of {}", text::counted(members.len(), "member")),
        Arg::Packed(_) => "packed bytes".to_owned(),
        Arg::Image(image) => image.describe(),
        Arg::Sampler(_) => "a sampler".to_owned(),
    };
    let message = format!("{subject} has the type {ty}, and the case gives {given}");
    Diagnostic::at(&arg.span, message).remedy(format!("write {}", example_argument(ty)))
}

/// Shows how a case writes an argument of this type.
fn example_argument(ty: &Type) -> String {
    match ty {
        Type::Bool => "true".to_owned(),
        Type::Image(image) => images::example(*image),
        Type::Sampler => {
            "{ sampler = { address = \"clamp-to-edge\", filter = \"nearest\" } }".to_owned()
        }
        Type::Pointer { .. } if is_local_pointer(ty) => "{ local = \"TYPE\", len = N }".to_owned(),
        Type::Pointer { .. } if is_buffer_pointer(ty) => "\"BUFFER\"".to_owned(),
        Type::Pointer { .. } => "{ null = true }".to_owned(),
        Type::Vector { element, len } => {
            let lanes = vec!["V"; *len as usize].join(", ");
            format!("{{ {element} = [{lanes}] }}")
        }
        Type::Array { element, len } => {
            format!("{{ struct = [{len} times {}] }}", example_argument(element))
        }
        Type::Struct { members, .. } => {
            let members = members.iter().map(|(_, ty)| example_argument(ty));
            format!("{{ struct = [{}] }}", text::joined(members, ", "))
        }
        scalar => format!("{{ {scalar} = V }}"),
    }
}
