//! Turns a raw case into ordinary ones, by the types of its kernel's parameters.

use std::ops::Range;
use std::sync::Arc;

use zediff_reference::{
    Address, AddressSpace, Addressing, ChannelOrder, ChannelType, Filter, ImageFormat, Module,
    Parameter, Sampler, StoredAddress, Type,
};

use super::limits::UNTRACKED_MEMORY;
use super::pointers::{self, AddressMap, Boundary};
use super::types::{element_type, innermost_type, lane_type};
use crate::case::{
    Arg, Buffer, Case, Contents, Expression, ImageArg, KernelSpec, MAX_VALUE_BYTES, Member,
    Pointer, Recorded, Scalar, is_local_pointer, members,
};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::{Spanned, unplaced};
use crate::text;
use crate::verdict::Verdict;

/// Where a number that looks like an address is taken for one. A pointer is always taken for one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LookAlikes {
    Everywhere,
    /// Memory that was never written often holds old addresses.
    InArguments,
    Nowhere,
}

const UNTRACKED_IMAGE: &str = "an image that zediff cannot copy: it has mipmaps, several samples \
    in a pixel or a packed layout, or an extension made it";

/// The readings in the order in which they are tried.
const RULES: [(LookAlikes, Boundary); 4] = [
    (LookAlikes::Everywhere, Boundary::Start),
    (LookAlikes::InArguments, Boundary::Start),
    (LookAlikes::Nowhere, Boundary::Start),
    (LookAlikes::Everywhere, Boundary::End),
];

/// Makes a raw argument that fits a parameter: zeros, the least local memory, or an image of one
/// pixel, whose buffer is added to `buffers`.
pub fn least_argument(ty: &Type, buffers: &mut Vec<Buffer>) -> Arg {
    match *ty {
        Type::Image(ty) => {
            let order = if ty.is_depth {
                ChannelOrder::Depth
            } else {
                ChannelOrder::R
            };
            let format =
                ImageFormat::new(order, ChannelType::F32).expect("both orders take floats");
            let name = format!("image{}", buffers.len() + 1);
            let pixel = Contents::Data(Arc::new(vec![0; format.pixel_size()]));
            buffers.push(Buffer::new(
                name,
                ElementType::F32,
                Expression::Literal(1),
                pixel,
            ));
            Arg::Image(ImageArg::new(buffers.len() - 1, ty.kind, [1; 3], format))
        }
        Type::Sampler => Arg::Sampler(Sampler::new(
            Addressing::ClampToEdge,
            Filter::Nearest,
            false,
        )),
        _ => Arg::Local {
            ty: ElementType::U8,
            len: Expression::Literal(1),
        },
    }
}

/// Gives each specialization constant the module's type for it. A driver ignores a constant that
/// the module lacks.
pub fn retype_constants(kernel: &mut KernelSpec, module: &Module) {
    if kernel.spec_constants.is_empty() {
        return;
    }
    let declared = module.spec_constants();
    kernel.spec_constants.retain_mut(|constant| {
        let found = declared.iter().find(|(id, _)| *id == constant.id);
        let Some(ty) = found.and_then(|(_, ty)| element_type(ty)) else {
            return false;
        };
        constant.value.ty = ty;
        constant.value.bits = ty.get(&constant.bits.to_le_bytes(), 0);
        true
    });
}

/// Lists the distinct readings of a raw case. There is at least one.
pub fn readings(
    raw: &Case,
    recorded: &Recorded,
    parameters: &[Parameter],
) -> Result<Vec<Case>, Rejection> {
    if raw.args.len() < parameters.len() {
        let given = text::counted(raw.args.len(), "argument");
        let message = format!("the program set only {given} in a way that zediff can see");
        return Err(Diagnostic::new(message).with_verdict(Verdict::Unsupported));
    }
    let map = AddressMap::of(raw, recorded)?;
    let mut cases = Vec::new();
    let mut address_lists = Vec::new();
    for (look_alikes, boundary) in RULES {
        if boundary == Boundary::End && !map.has_neighbours() {
            continue;
        }
        let mut reader = Reader {
            map: &map,
            look_alikes,
            boundary,
            pointees: vec![None; raw.buffers.len()],
            addresses: Vec::new(),
            has_look_alikes: false,
        };
        let case = reader.read(raw, parameters)?;
        if !address_lists.contains(&reader.addresses) {
            address_lists.push(reader.addresses);
            cases.push(case);
        }
        if cases.len() == 1 && !reader.has_look_alikes && !map.has_neighbours() {
            break;
        }
    }
    Ok(cases)
}

/// Makes one reading. Until the end, every buffer but an image is of bytes, and so every offset
/// is in bytes.
struct Reader<'a> {
    map: &'a AddressMap,
    look_alikes: LookAlikes,
    boundary: Boundary,
    /// The type that a pointer into each buffer has claimed for it.
    pointees: Vec<Option<ElementType>>,
    /// Every place that the case points to.
    addresses: Vec<Address>,
    has_look_alikes: bool,
}

/// An argument that is passed by value.
struct Value {
    bytes: Vec<u8>,
    /// The numbers that are taken for addresses, by their offsets.
    look_alikes: Vec<(usize, Address)>,
}

impl Reader<'_> {
    fn read(&mut self, raw: &Case, parameters: &[Parameter]) -> Result<Case, Rejection> {
        let mut case = raw.clone();
        case.recorded = None;
        case.args.value.truncate(parameters.len());
        for (index, (arg, parameter)) in case.args.value.iter_mut().zip(parameters).enumerate() {
            arg.value = self.argument(index, arg, &parameter.ty)?;
        }
        if self.look_alikes == LookAlikes::Everywhere {
            self.add_stored_pointers(&mut case);
        }
        self.retype_buffers(&mut case);
        Ok(case)
    }

    fn argument(&mut self, index: usize, raw: &Arg, ty: &Type) -> Result<Arg, Rejection> {
        let unseen = match (ty, raw) {
            (_, Arg::Image(_) | Arg::Sampler(_)) => return Ok(raw.clone()),
            (Type::Image(_), _) => Some(UNTRACKED_IMAGE),
            (Type::Sampler, _) => Some("a sampler that zediff did not see made"),
            _ => None,
        };
        if let Some(what) = unseen {
            let message = format!("argument {} is {what}", index + 1);
            return Err(Diagnostic::new(message).with_verdict(Verdict::Unsupported));
        }

        let is_local = is_local_pointer(ty);
        if ty.size() > MAX_VALUE_BYTES {
            // Binding refuses this, with the reason.
            return Ok(raw.clone());
        }
        let size = ty.size() as usize;
        let mut bytes = match (raw, pointers::bytes_of(raw)) {
            (Arg::Buffer { index, .. }, _) => {
                self.note_pointee(*index, ty);
                return Ok(raw.clone());
            }
            // A size without a value is a zero, unless the parameter is local memory.
            (Arg::Local { .. }, _) if !is_local => vec![0; size],
            (_, Some(bytes)) if !is_local && bytes.len() >= size => bytes,
            _ => return Ok(raw.clone()),
        };
        // Drivers take more bytes than the parameter has, and libraries rely on that.
        bytes.truncate(size);

        let mut look_alikes = Vec::new();
        if self.look_alikes != LookAlikes::Nowhere {
            look_alikes = self.map.find_in(&bytes, 1, self.boundary);
        }
        let arg = self.member(&Value { bytes, look_alikes }, ty, 0);
        if matches!((ty, &arg), (Type::Pointer { .. }, Arg::Packed(_))) {
            let message = format!("argument {} points to {UNTRACKED_MEMORY}", index + 1);
            return Err(Diagnostic::new(message).with_verdict(Verdict::Unsupported));
        }
        Ok(arg)
    }

    /// Reads the part of `value` that starts at byte `start` and has this type.
    fn member(&mut self, value: &Value, ty: &Type, start: usize) -> Arg {
        let range = start..start + ty.size() as usize;
        let bytes = &value.bytes[range.clone()];
        if let Type::Pointer { .. } = ty {
            return self.pointer(bytes, ty);
        }

        let addresses: Vec<_> = value.addresses_in(range.clone()).collect();
        if let (Type::Int { bits: 64 }, [(_, place)]) = (ty, &addresses[..]) {
            self.has_look_alikes = true;
            return self.address(*place);
        }
        if addresses.is_empty()
            && let Some(element) = lane_type(ty)
        {
            return numbers(element, bytes);
        }
        match members(ty, start) {
            Some(members) if value.is_all_in(range.clone(), &members) => {
                let read = |Member { start, ty }| unplaced(self.member(value, ty, start));
                Arg::Struct(members.into_iter().map(read).collect())
            }
            _ => self.packed(value, ty, range),
        }
    }

    fn pointer(&mut self, bytes: &[u8], ty: &Type) -> Arg {
        if bytes.iter().all(|&byte| byte == 0) {
            return Arg::Null;
        }
        match self.place_in_pointer(bytes, ty) {
            Some(place) => self.address(place),
            None => Arg::Packed(vec![unplaced(numbers(ElementType::U8, bytes))]),
        }
    }

    fn place_in_pointer(&mut self, bytes: &[u8], ty: &Type) -> Option<Address> {
        if matches!(
            ty,
            Type::Pointer {
                space: AddressSpace::Local | AddressSpace::Private,
                ..
            }
        ) {
            return None;
        }
        let place = self
            .map
            .place_of(pointers::word_at(bytes, 0)?, self.boundary)?;
        self.note_pointee(place.buffer, ty);
        Some(place)
    }

    /// Keeps every byte of a value that its members do not account for, as in a union.
    fn packed(&mut self, value: &Value, ty: &Type, range: Range<usize>) -> Arg {
        let mut addresses = Vec::new();
        self.find_pointers(value, ty, range.start, &mut addresses);
        for &(at, place) in value.addresses_in(range.clone()) {
            let overlaps = |&(other, _): &(usize, _)| at.abs_diff(other) < StoredAddress::SIZE;
            if !addresses.iter().any(overlaps) {
                self.has_look_alikes = true;
                addresses.push((at, place));
            }
        }
        addresses.sort_by_key(|&(at, _)| at);

        let mut parts = Vec::new();
        let mut next = range.start;
        for (at, place) in addresses {
            if next < at {
                parts.push(numbers(ElementType::U8, &value.bytes[next..at]));
            }
            parts.push(self.address(place));
            next = at + StoredAddress::SIZE;
        }
        if next < range.end {
            parts.push(numbers(ElementType::U8, &value.bytes[next..range.end]));
        }
        Arg::Packed(parts.into_iter().map(unplaced).collect())
    }

    /// Appends the members that are pointers into buffers, with their offsets.
    fn find_pointers(
        &mut self,
        value: &Value,
        ty: &Type,
        start: usize,
        found: &mut Vec<(usize, Address)>,
    ) {
        if let Type::Pointer { .. } = ty {
            let bytes = &value.bytes[start..][..ty.size() as usize];
            found.extend(self.place_in_pointer(bytes, ty).map(|place| (start, place)));
        }
        for Member { start, ty } in members(ty, start).unwrap_or_default() {
            self.find_pointers(value, ty, start, found);
        }
    }

    fn address(&mut self, place: Address) -> Arg {
        self.addresses.push(place);
        Arg::Buffer {
            index: place.buffer,
            offset: Expression::Literal(place.offset.into()),
        }
    }

    fn note_pointee(&mut self, buffer: usize, pointer: &Type) {
        if let Type::Pointer {
            pointee: Some(pointee),
            ..
        } = pointer
        {
            // Compilers pass many a pointer as one to bytes.
            let ty = innermost_type(pointee).filter(|ty| ty.size() > 1);
            self.pointees[buffer] = self.pointees[buffer].or(ty);
        }
    }

    fn add_stored_pointers(&mut self, case: &mut Case) {
        for index in 0..case.buffers.len() {
            if case.is_image(index) {
                continue;
            }
            let buffer = &mut case.buffers[index];
            let Contents::Data(bytes) = &buffer.contents else {
                continue;
            };
            for (at, place) in self.map.find_in(bytes, StoredAddress::SIZE, self.boundary) {
                self.has_look_alikes = true;
                self.addresses.push(place);
                buffer.pointers.push(unplaced(Pointer {
                    at: at as u64,
                    buffer: place.buffer,
                    offset: Expression::Literal(place.offset.into()),
                }));
            }
        }
    }

    /// Gives a buffer the type that pointers claim for it, if its size and all offsets fit that.
    fn retype_buffers(&self, case: &mut Case) {
        let mut types = self.pointees.clone();
        for place in &self.addresses {
            types[place.buffer].take_if(|ty| !place.offset.is_multiple_of(ty.size() as u64));
        }
        for (buffer, ty) in case.buffers.iter_mut().zip(&mut types) {
            let fits = |ty: &ElementType| match buffer.len.value {
                Expression::Literal(len) => len % ty.size() as i128 == 0,
                _ => false,
            };
            *ty = ty.filter(|ty| buffer.ty == ElementType::U8 && fits(ty));
            buffer.ty = ty.unwrap_or(buffer.ty);
        }

        let to_elements = |count: &mut Expression, buffer: usize| {
            if let (Expression::Literal(bytes), Some(ty)) = (count, types[buffer]) {
                *bytes /= ty.size() as i128;
            }
        };
        for arg in case.leaf_args_mut() {
            if let Arg::Buffer { index, offset } = arg {
                to_elements(offset, *index);
            }
        }
        for (index, buffer) in case.buffers.iter_mut().enumerate() {
            to_elements(&mut buffer.len.value, index);
            for Spanned { value: pointer, .. } in &mut buffer.pointers {
                to_elements(&mut pointer.offset, pointer.buffer);
            }
        }
    }
}

impl Value {
    /// Lists the numbers that are taken for addresses and lie wholly in these bytes.
    fn addresses_in(&self, bytes: Range<usize>) -> impl Iterator<Item = &(usize, Address)> {
        let is_inside = move |at: usize| bytes.start <= at && at + StoredAddress::SIZE <= bytes.end;
        self.look_alikes
            .iter()
            .filter(move |(at, _)| is_inside(*at))
    }

    /// Whether nothing of these bytes is lost if only the members are kept, each by itself.
    fn is_all_in(&self, bytes: Range<usize>, members: &[Member]) -> bool {
        let is_zero = |gap: Range<usize>| self.bytes[gap].iter().all(|&byte| byte == 0);
        let mut next = bytes.start;
        let mut addresses = 0;
        for &Member { start, ty } in members {
            if start < next || !is_zero(next..start) {
                return false;
            }
            next = start + ty.size() as usize;
            addresses += self.addresses_in(start..next).count();
        }
        is_zero(next..bytes.end) && addresses == self.addresses_in(bytes).count()
    }
}

fn numbers(ty: ElementType, bytes: &[u8]) -> Arg {
    let lanes = (0..bytes.len() / ty.size()).map(|index| Scalar::Bits(ty.get(bytes, index)));
    Arg::Numbers {
        ty,
        lanes: lanes.collect(),
    }
}
