//! Holding a case against its kernel's signature. Drivers check none of this, and would run on garbage.

use zediff_reference::{Address, AddressSpace, Argument, Kernel, Launch, Module, Parameter, Type};

use super::{Arg, Case, Expression, KernelSpec, Scalar, number};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::{Span, Spanned};
use crate::text;
use crate::verdict::Verdict;

/// The size of the largest argument that is passed by value.
const MAX_VALUE_BYTES: u64 = 1 << 20;

/// A library can have tens of thousands of entry points.
const MAX_LISTED_CHOICES: usize = 50;

impl KernelSpec {
    /// The full name of the entry point that the case means.
    pub fn entry_point<'m>(&self, module: &'m Module) -> Result<&'m str, Rejection> {
        self.entry_named(self.entry.as_ref(), module)
    }

    /// By its name or by any unique part of it, mangled or not.
    pub fn entry_named<'m>(
        &self,
        entry: Option<&Spanned<String>>,
        module: &'m Module,
    ) -> Result<&'m str, Rejection> {
        let all = module.entry_points();
        if all.is_empty() {
            let diagnostic = Diagnostic::at(&self.code.span, "the module has no entry point");
            let remedy = "mark a function as one: `kernel` in OpenCL C, `spir_kernel` in LLVM IR, OpEntryPoint in SPIR-V";
            return Err(diagnostic
                .remedy(remedy)
                .with_verdict(Verdict::InvalidKernel));
        }
        let wanted = entry.map_or("", |entry| entry.as_str());
        let mut matching: Vec<&str> = all
            .iter()
            .copied()
            .filter(|name| name.contains(wanted))
            .collect();
        if matching.is_empty() {
            matching.extend(
                all.iter()
                    .filter(|name| text::demangled(name).contains(wanted)),
            );
        }
        if let Some(&exact) = matching.iter().find(|&&name| name == wanted) {
            return Ok(exact);
        }
        let (problem, choices) = match (entry, &matching[..]) {
            (_, [only]) => return Ok(only),
            (None, _) => (
                format!(
                    "the module has {} entry points, and the case chooses none",
                    all.len()
                ),
                &all,
            ),
            (Some(_), []) => (format!("the module has no entry point `{wanted}`"), &all),
            (Some(_), _) => (
                format!(
                    "`{wanted}` is part of {} entry points' names",
                    matching.len()
                ),
                &matching,
            ),
        };
        let span = entry.map_or(&self.code.span, |entry| &entry.span);
        let mut remedy = format!(
            "set `entry` to one of {}",
            text::quoted(choices.iter().take(MAX_LISTED_CHOICES))
        );
        if choices.len() > MAX_LISTED_CHOICES {
            remedy += &format!(" and {} more", choices.len() - MAX_LISTED_CHOICES);
        }
        Err(Diagnostic::at(span, problem).remedy(remedy).into())
    }

    /// Each specialization constant's SpecId and bits.
    pub fn bind_spec_constants(&self, module: &Module) -> Result<Vec<(u32, u64)>, Rejection> {
        Rejection::gather(self.spec_constants.iter().map(|given| {
            let declared = module.spec_constants();
            let Some((id, ty)) = declared.iter().find(|(id, _)| *id == given.id) else {
                let remedy = match declared.len() {
                    0 => "remove it: the module has none".to_owned(),
                    _ => format!(
                        "its SpecIds are {}",
                        text::joined(declared.iter().map(|(id, _)| id), ", ")
                    ),
                };
                let message = format!("the module has no specialization constant {}", given.id);
                return Err(Diagnostic::at(&given.span, message).remedy(remedy).into());
            };
            if is_scalar_of(given.ty, ty) {
                return Ok((*id, given.bits));
            }
            let message = format!(
                "specialization constant {id} is {ty}, and the case gives {}",
                given.ty
            );
            Err(Diagnostic::at(&given.span, message)
                .remedy(format!("write {}", example(ty)))
                .into())
        }))
    }
}

impl Case {
    /// The arguments of one of its launches, as the kernel takes them.
    pub fn bind(
        &self,
        kernel: &Kernel,
        args: &Spanned<Vec<Spanned<Arg>>>,
        launch: &Spanned<Launch>,
    ) -> Result<Vec<Argument>, Rejection> {
        let parameters = kernel.parameters();
        if args.len() != parameters.len() {
            let takes = text::counted(parameters.len(), "argument");
            let message = format!(
                "`{}` takes {takes}, and the case gives {}",
                kernel.name(),
                args.len()
            );
            let signature = parameters.iter().map(|parameter| match &parameter.name {
                Some(name) => format!("{name}: {}", parameter.ty),
                None => parameter.ty.to_string(),
            });
            let remedy = format!("give one for each of ({})", text::joined(signature, ", "));
            return Err(Diagnostic::at(&args.span, message).remedy(remedy).into());
        }
        if let Some(required) = kernel
            .needs()
            .group_size
            .filter(|&required| required != launch.group_size)
        {
            let message = format!(
                "`{}` accepts only groups of {}",
                kernel.name(),
                text::joined(required, " x ")
            );
            return Err(Diagnostic::at(&launch.span, message)
                .remedy(format!("set `group_size = {required:?}`"))
                .into());
        }
        let pairs = args.iter().zip(parameters).enumerate();
        Rejection::gather(
            pairs.map(|(index, (arg, parameter))| self.bind_one(index, arg, parameter)),
        )
    }

    fn bind_one(
        &self,
        index: usize,
        arg: &Spanned<Arg>,
        parameter: &Parameter,
    ) -> Result<Argument, Rejection> {
        let name = parameter
            .name
            .as_ref()
            .map(|name| format!(" (`{name}`)"))
            .unwrap_or_default();
        let subject = format!("parameter {}{name}", index + 1);
        match (&arg.value, &parameter.ty) {
            (
                Arg::Local { ty, len },
                Type::Pointer {
                    space: AddressSpace::Local,
                    ..
                },
            ) => {
                let len = len.count(&self.launch, 1, &arg.span)?;
                Ok(Argument::Local {
                    bytes: len.saturating_mul(ty.size() as u64),
                })
            }
            (Arg::Buffer { index, offset }, ty) if points_to_buffers(ty) => {
                Ok(Argument::Pointer(self.address(*index, offset, &arg.span)?))
            }
            (Arg::Null, ty) if points_to_buffers(ty) => Ok(Argument::Null),
            (_, ty @ Type::Pointer { .. }) => Err(misfit(&subject, arg, ty).into()),
            (_, ty) if ty.size() > MAX_VALUE_BYTES => {
                let message = format!(
                    "{subject} passes the limit of {} MiB for a value",
                    MAX_VALUE_BYTES >> 20
                );
                Err(Diagnostic::at(&arg.span, message).with_verdict(Verdict::Unsupported))
            }
            (_, ty) => {
                let mut value = Value {
                    case: self,
                    bytes: vec![0; ty.size() as usize],
                    addresses: Vec::new(),
                };
                value.put(&subject, arg, ty, 0)?;
                Ok(Argument::Value {
                    bytes: value.bytes,
                    addresses: value.addresses,
                })
            }
        }
    }

    fn address(
        &self,
        index: usize,
        offset: &Expression,
        span: &Span,
    ) -> Result<Address, Rejection> {
        let buffer = &self.buffers[index];
        let (offset, len) = (
            offset.count(&self.launch, 0, span)?,
            buffer.len(&self.launch)? as u64,
        );
        if offset > len {
            let message = format!(
                "offset {offset} lies beyond `{}`, which has {}",
                buffer.name,
                text::counted(len, "element")
            );
            return Err(Diagnostic::at(span, message)
                .remedy("an offset counts elements, not bytes")
                .into());
        }
        Ok(Address {
            buffer: index,
            offset: offset * buffer.ty.size() as u64,
        })
    }
}

/// An argument by value, while it is laid out.
struct Value<'a> {
    case: &'a Case,
    bytes: Vec<u8>,
    addresses: Vec<(usize, Address)>,
}

impl Value<'_> {
    fn put(
        &mut self,
        subject: &str,
        arg: &Spanned<Arg>,
        ty: &Type,
        at: usize,
    ) -> Result<(), Rejection> {
        let members = members(ty);
        match (&arg.value, ty, &members[..]) {
            (Arg::Buffer { index, offset }, ..) if holds_address(ty) => {
                self.addresses
                    .push((at, self.case.address(*index, offset, &arg.span)?));
                Ok(())
            }
            (Arg::Buffer { .. }, Type::Int { bits }, _) => {
                let message = format!(
                    "{subject} is {bits} bits wide, so the buffer's 64-bit address would be cut"
                );
                Err(Diagnostic::at(&arg.span, message)
                    .remedy("make it a 64-bit integer or a global pointer")
                    .into())
            }
            (Arg::Null, Type::Pointer { .. } | Type::Int { bits: 64 }, _) => Ok(()),
            (Arg::Numbers { ty: given, lanes }, ..) if takes_lanes(ty, *given, lanes.len()) => {
                for (lane, bytes) in lanes
                    .iter()
                    .zip(self.bytes[at..].chunks_exact_mut(given.size()))
                {
                    let bits = lane.bits(*given, &self.case.launch, &arg.span)?;
                    bytes.copy_from_slice(&bits.to_le_bytes()[..given.size()]);
                }
                Ok(())
            }
            // A list of one may be meant for what is inside a wrapper, and a wrapper may always be left out.
            (Arg::Struct(given), ..) if given.len() == members.len() => {
                let each =
                    given
                        .iter()
                        .zip(&members)
                        .enumerate()
                        .map(|(index, (arg, &(offset, ty)))| {
                            self.put(
                                &format!("member {} of {subject}", index + 1),
                                arg,
                                ty,
                                at + offset,
                            )
                        });
                Rejection::gather(each).map(drop)
            }
            (_, _, &[(offset, inner)]) => self.put(subject, arg, inner, at + offset),
            _ => Err(misfit(subject, arg, ty).into()),
        }
    }
}

impl Scalar {
    pub fn bits(&self, ty: ElementType, launch: &Launch, span: &Span) -> Result<u64, Diagnostic> {
        match self {
            Self::Bits(bits) => Ok(*bits),
            Self::Computed(expression) => {
                let value = expression
                    .evaluate(launch)
                    .map_err(|error| Diagnostic::at(span, error))?;
                number::fit(ty, value)
                    .map_err(|error| Diagnostic::at(span, format!("with this launch, {error}")))
            }
        }
    }
}

/// The offset and type of each part of an aggregate.
fn members(ty: &Type) -> Vec<(usize, &Type)> {
    match ty {
        Type::Struct { members, .. } => members
            .iter()
            .map(|(offset, ty)| (*offset as usize, ty))
            .collect(),
        Type::Array { element, len } if element.size() > 0 => (0..*len)
            .map(|index| ((index * element.size()) as usize, &**element))
            .collect(),
        _ => Vec::new(),
    }
}

fn points_to_buffers(ty: &Type) -> bool {
    matches!(
        ty,
        Type::Pointer {
            space: AddressSpace::Global | AddressSpace::Constant | AddressSpace::Generic,
            ..
        }
    )
}

fn holds_address(ty: &Type) -> bool {
    points_to_buffers(ty) || *ty == Type::Int { bits: 64 }
}

fn is_scalar_of(given: ElementType, ty: &Type) -> bool {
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

fn takes_lanes(ty: &Type, given: ElementType, count: usize) -> bool {
    match ty {
        // A 3-vector may be given as it is stored, with a fourth lane.
        Type::Vector { element, len } => {
            is_scalar_of(given, element) && (count == *len as usize || (*len, count) == (3, 4))
        }
        Type::Array { element, len } => is_scalar_of(given, element) && count as u64 == *len,
        scalar => is_scalar_of(given, scalar) && count == 1,
    }
}

fn misfit(subject: &str, arg: &Spanned<Arg>, ty: &Type) -> Diagnostic {
    let given = match &arg.value {
        Arg::Buffer { .. } => "a buffer".to_owned(),
        Arg::Null => "a null pointer".to_owned(),
        Arg::Numbers { ty, lanes } if lanes.len() == 1 => ty.to_string(),
        Arg::Numbers { ty, lanes } => format!("{ty}x{}", lanes.len()),
        Arg::Local { .. } => "work-group memory".to_owned(),
        Arg::Struct(members) => format!("a struct of {}", text::counted(members.len(), "member")),
    };
    Diagnostic::at(
        &arg.span,
        format!("{subject} has the type {ty}, and the case gives {given}"),
    )
    .remedy(format!("write {}", example(ty)))
}

/// The form of an argument that fits.
fn example(ty: &Type) -> String {
    match ty {
        Type::Bool => "true".to_owned(),
        Type::Pointer {
            space: AddressSpace::Local,
            ..
        } => "{ local = \"TYPE\", len = N }".to_owned(),
        Type::Pointer { .. } if points_to_buffers(ty) => "\"BUFFER\"".to_owned(),
        Type::Pointer { .. } => "{ null = true }".to_owned(),
        Type::Vector { element, len } => format!(
            "{{ {element} = [{}] }}",
            vec!["V"; *len as usize].join(", ")
        ),
        Type::Array { element, len } => {
            format!("{{ struct = [{len} times {}] }}", example(element))
        }
        Type::Struct { members, .. } => {
            format!(
                "{{ struct = [{}] }}",
                text::joined(members.iter().map(|(_, ty)| example(ty)), ", ")
            )
        }
        scalar => format!("{{ {scalar} = V }}"),
    }
}
