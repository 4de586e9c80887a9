//! From a [`Case`] back to TOML, laid out as a person would write it.

use std::path::Path;
use std::sync::Arc;

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};
use zediff_reference::Launch;

use super::macros::Definition;
use super::{
    ADDRESSING_NAMES, Arg, Buffer, Case, Contents, Ending, Expect, Expression, FILTER_NAMES,
    ImageArg, Pointer, Random, Recorded, Scalar, SpecConstant, Text, Tolerance, name_in, number,
};
use crate::diagnostic::Rejection;
use crate::element::ElementType;
use crate::image::{ORDERS, StoredChannel};
use crate::memory_kind::MemoryKind;
use crate::source::{MAX_FILE_BYTES, Spanned, read_at_most};
use crate::text;

/// Longer contents go to a file of their own.
const MAX_INLINE_ELEMENTS: usize = 1 << 16;
const LINE_WIDTH: usize = 100;

/// A case as files for one folder.
#[derive(Default)]
pub struct Written {
    pub toml: String,
    pub attachments: Vec<Attachment>,
}

/// A file that a written case refers to.
pub struct Attachment {
    pub name: String,
    pub contents: Arc<Vec<u8>>,
}

impl Case {
    /// Writes the case in a form that needs none of the files that it was read from.
    pub fn write(&self) -> Result<Written, Rejection> {
        let mut out = Written::default();
        if let Some(description) = &self.description {
            out.key("description", description.to_toml_value());
        }
        if !self.links.is_empty() {
            out.key("links", list_of_strings(&self.links));
        }
        self.write_outline(&mut out)?;
        self.write_code(&mut out)?;
        if let Some(recorded) = &self.recorded {
            self.write_recorded(recorded, &mut out);
        }
        Ok(out)
    }

    /// Returns the launch, the buffers and the arguments as TOML, without the kernel's code.
    pub fn outline(&self) -> Result<String, Rejection> {
        let mut out = Written::default();
        self.write_outline(&mut out)?;
        Ok(out.toml)
    }

    /// The table `[kernel]` comes last, so that the code can be added to it.
    fn write_outline(&self, out: &mut Written) -> Result<(), Rejection> {
        out.table("launch");
        out.launch(&self.launch);
        for (index, buffer) in self.buffers.iter().enumerate() {
            self.write_buffer(index, buffer, out)?;
        }
        for before in &self.before {
            out.table("[before]");
            self.write_call(before.entry.as_deref(), &before.args, out);
            out.launch(&before.launch);
        }
        out.table("kernel");
        self.write_call(self.kernel.entry.as_deref(), &self.args, out);
        self.write_options(out);
        Ok(())
    }

    fn write_buffer(
        &self,
        index: usize,
        buffer: &Buffer,
        out: &mut Written,
    ) -> Result<(), Rejection> {
        let ty = buffer.ty;
        // Raw bytes would mean nothing to a reader.
        let is_inline = buffer.len(&self.launch)? <= MAX_INLINE_ELEMENTS && self.recorded.is_none();

        out.table(&format!("buffers.{}", buffer.name.to_toml_key()));
        out.key("type", ty.name().to_toml_value());
        out.key("len", expression(&buffer.len));
        for (name, memory) in Buffer::MEMORY_NAMES {
            if memory == buffer.memory && memory != MemoryKind::default() {
                out.key("memory", name.to_toml_value());
            }
        }

        match buffer.contents {
            Contents::Fill(bits) => out.key("fill", number::to_toml(ty, bits)),
            Contents::Iota { start, step } => out.key("iota", iota(ty, start, step)),
            Contents::Random(recipe) => out.key("random", random(ty, recipe)),
            Contents::Data(_) => {
                let bytes = buffer.initial_bytes(&self.launch)?;
                if is_inline {
                    out.key("data", list_of_elements(ty, &bytes));
                } else {
                    out.file_key("file", format!("buffer-{index}.bin"), bytes);
                }
            }
        }

        if !buffer.pointers.is_empty() {
            let pointers = buffer.pointers.iter();
            out.key(
                "pointers",
                list(pointers.map(|pointer| self.pointer_to_toml(pointer))),
            );
        }

        let expected = |bits: &Option<u64>| match bits {
            Some(bits) => number::to_toml(ty, *bits),
            None => "any".to_toml_value(),
        };
        match buffer.expect.as_deref() {
            Some(Expect::All(bits)) => out.key("expect", expected(bits)),
            Some(Expect::Each(values)) => out.key("expect", list(values.iter().map(expected))),
            Some(Expect::Data(bytes)) if is_inline => {
                out.key("expect", list_of_elements(ty, bytes))
            }
            Some(Expect::Data(bytes)) => {
                let name = format!("expect-{index}.bin");
                let table = format!("{{ file = \"{name}\", format = \"raw\" }}");
                out.key("expect", table);
                out.attach(name, Arc::clone(bytes));
            }
            Some(Expect::Skipping(_)) | None => {}
        }

        if let Some(allowed) = buffer.tolerance {
            out.key("tolerance", tolerance(allowed));
        }
        Ok(())
    }

    fn write_call(&self, entry: Option<&String>, args: &[Spanned<Arg>], out: &mut Written) {
        if let Some(entry) = entry {
            out.key("entry", entry.to_toml_value());
        }
        out.key("args", list(args.iter().map(|arg| self.arg_to_toml(arg))));
    }

    fn write_options(&self, out: &mut Written) {
        let kernel = &self.kernel;
        let code = &kernel.code;
        if let Some(translator) = code.translator {
            out.key("translator", translator.name().to_toml_value());
        }

        if self.is_compiled_by_driver() {
            out.key("front_end", "driver".to_toml_value());
        }
        if !kernel.allow.is_empty() {
            let names = kernel.allow.iter().map(|allowance| allowance.name());
            out.key("allow", list(names.map(|name| name.to_toml_value())));
        }

        let compile_options = text::shell_line(&code.compile_options);
        let translator_options = text::shell_line(&code.translator_options);
        for (key, options) in [
            ("compile_options", &compile_options),
            ("translator_options", &translator_options),
            ("build_options", &kernel.build_options),
        ] {
            if !options.is_empty() {
                out.key(key, options.to_toml_value());
            }
        }

        if !kernel.spec_constants.is_empty() {
            let entries = kernel.spec_constants.iter().map(|constant| {
                let SpecConstant { id, ty, bits } = constant.value;
                format!("{id} = {{ {ty} = {} }}", number::to_toml(ty, bits))
            });
            let entries = text::joined(entries, ", ");
            out.key("spec_constants", format!("{{ {entries} }}"));
        }
    }

    fn write_code(&self, out: &mut Written) -> Result<(), Rejection> {
        let code = &self.kernel.code;
        let mut library_names = Vec::new();
        for (index, library) in code.link.iter().enumerate() {
            let name = format!("link-{index}.{}", library.language.extension());
            out.attach(name.clone(), read_file(&library.path)?);
            library_names.push(name);
        }
        if !library_names.is_empty() {
            out.key("link", list_of_strings(&library_names));
        }

        for header in &code.headers {
            let name = header.file_name().unwrap_or_default().display();
            out.attach(name.to_string(), read_file(header)?);
        }

        match (&code.text, code.language.inline_key()) {
            (Text::File(path), None) => {
                let name = format!("given.{}", code.language.extension());
                out.file_key("file", name, read_file(path)?);
            }
            (text, key) => {
                let source = text.read(&code.span)?;
                out.key(key.unwrap_or("spirv"), multi_line_string(&source.text));
            }
        }

        if let Some(macros) = &code.macros {
            out.table("kernel.macros");
            for (name, definition) in &macros.0 {
                let value = match definition {
                    Definition::Undefined => false.to_toml_value(),
                    Definition::Opaque => true.to_toml_value(),
                    Definition::Text(text) => text.to_toml_value(),
                };
                out.key(name, value);
            }
        }

        if let Some(recording) = &self.kernel.recording {
            let source = recording.read(&recording.span)?;
            out.table("kernel.recording");
            out.key("text", multi_line_string(&source.text));
        }
        Ok(())
    }

    fn write_recorded(&self, recorded: &Recorded, out: &mut Written) {
        out.table("recorded");
        out.key("device", recorded.device.to_toml_value());
        if let Some(json) = &recorded.device_json {
            out.file_key("device_file", "device.json".to_owned(), Arc::clone(json));
        }
        if let Some(size) = recorded.sub_group_size {
            out.key("sub_group_size", size.to_string());
        }
        out.flag("open_group_size", recorded.has_open_group_size);
        out.flag("changed_variables", recorded.has_changed_variables);
        match &recorded.ending {
            Ending::Finished => {}
            Ending::Crashed(message) => out.key("crashed", message.to_toml_value()),
            Ending::Hung(message) => out.key("hung", message.to_toml_value()),
        }

        for (index, (buffer, seen)) in self.buffers.iter().zip(&recorded.buffers).enumerate() {
            if seen.address.is_none() && seen.result.is_none() && !seen.overlaps {
                continue;
            }
            out.table(&format!("recorded.buffers.{}", buffer.name.to_toml_key()));
            if let Some(address) = seen.address {
                out.key("address", format!("\"{address:#x}\""));
            }
            if let Some(bytes) = &seen.result {
                out.file_key("result", format!("result-{index}.bin"), Arc::clone(bytes));
            }
            out.flag("overlaps", seen.overlaps);
        }
    }

    fn pointer_to_toml(&self, Pointer { at, buffer, offset }: &Pointer) -> String {
        let name = self.buffers[*buffer].name.to_toml_value();
        match offset {
            Expression::Literal(0) => format!("{{ at = {at}, buffer = {name} }}"),
            _ => format!(
                "{{ at = {at}, buffer = {name}, offset = {} }}",
                expression(offset)
            ),
        }
    }

    fn arg_to_toml(&self, arg: &Arg) -> String {
        match arg {
            Arg::Buffer { index, offset } => {
                let name = self.buffers[*index].name.to_toml_value();
                match offset {
                    Expression::Literal(0) => name,
                    _ => format!("{{ buffer = {name}, offset = {} }}", expression(offset)),
                }
            }
            Arg::Null => "{ null = true }".to_owned(),
            Arg::Numbers { ty, lanes } => {
                let values = lanes.iter().map(|lane| match lane {
                    Scalar::Bits(bits) => number::to_toml(*ty, *bits),
                    Scalar::Computed(computed) => expression(computed),
                });
                let values = text::joined(values, ", ");
                if lanes.len() == 1 {
                    format!("{{ {ty} = {values} }}")
                } else {
                    format!("{{ {ty} = [{values}] }}")
                }
            }
            Arg::Local { ty, len } => format!("{{ local = \"{ty}\", len = {} }}", expression(len)),
            Arg::Struct(members) => self.aggregate_to_toml("struct", members),
            Arg::Packed(parts) => self.aggregate_to_toml("packed", parts),
            Arg::Image(image) => self.image_to_toml(image),
            Arg::Sampler(sampler) => format!(
                "{{ sampler = {{ address = \"{}\", filter = \"{}\", normalized = {} }} }}",
                name_in(&ADDRESSING_NAMES, sampler.addressing),
                name_in(&FILTER_NAMES, sampler.filter),
                sampler.is_normalized
            ),
        }
    }

    fn image_to_toml(&self, image: &ImageArg) -> String {
        let mut keys = format!(
            "image = {}, size = [{}], channels = \"{}\"",
            self.buffers[image.buffer].name.to_toml_value(),
            text::joined(image.size.iter().map(expression), ", "),
            name_in(&ORDERS, image.format.order)
        );
        if StoredChannel::of(image.format).is_normalized {
            keys += ", normalized = true";
        }
        if image.is_array {
            keys += ", array = true";
        }
        format!("{{ {keys} }}")
    }

    fn aggregate_to_toml(&self, key: &str, parts: &[Spanned<Arg>]) -> String {
        let parts = parts.iter().map(|part| self.arg_to_toml(part));
        format!("{{ {key} = [{}] }}", text::joined(parts, ", "))
    }
}

impl Written {
    fn table(&mut self, name: &str) {
        if !self.toml.is_empty() {
            self.toml.push('\n');
        }
        self.toml += &format!("[{name}]\n");
    }

    fn key(&mut self, key: &str, value: String) {
        self.toml += &format!("{key} = {value}\n");
    }

    fn launch(&mut self, launch: &Launch) {
        let extent = |sides: [u64; 3]| match &sides[..launch.dimensions as usize] {
            [side] => integer((*side).into()),
            sides => list(sides.iter().map(|&side| integer(side.into()))),
        };
        self.key("groups", extent(launch.groups.map(u64::from)));
        self.key("group_size", extent(launch.group_size.map(u64::from)));
        if launch.offset != [0; 3] {
            self.key("offset", extent(launch.offset));
        }
    }

    fn attach(&mut self, name: String, contents: Arc<Vec<u8>>) {
        self.attachments.push(Attachment { name, contents });
    }

    /// Writes a key that is false if it is left out.
    fn flag(&mut self, key: &str, is_set: bool) {
        if is_set {
            self.key(key, true.to_toml_value());
        }
    }

    /// Attaches a file, and names it with this key.
    fn file_key(&mut self, key: &str, name: String, bytes: Arc<Vec<u8>>) {
        self.key(key, name.to_toml_value());
        self.attach(name, bytes);
    }
}

fn read_file(path: &Path) -> Result<Arc<Vec<u8>>, Rejection> {
    match read_at_most(path, MAX_FILE_BYTES) {
        Ok(bytes) => Ok(Arc::new(bytes)),
        Err(error) => Err(Rejection::unreadable(path, &error, None)),
    }
}

// Each function below returns a TOML value.

fn iota(element: ElementType, start: u64, step: u64) -> String {
    let ty = Contents::iota_type(element);
    let start = number::to_toml(ty, start);
    let step = number::to_toml(ty, step);
    format!("{{ start = {start}, step = {step} }}")
}

fn random(ty: ElementType, Random { seed, min, max }: Random) -> String {
    let seed = integer(seed.into());
    let (min, max) = if ty.is_float() || ty.integer(min) <= ty.integer(max) {
        (number::to_toml(ty, min), number::to_toml(ty, max))
    } else {
        // The bounds are in order only if the lower one is read as signed, or the upper one as
        // unsigned.
        let mut lower = i128::from(min);
        if min > max {
            lower -= 1 << ty.bits();
        }
        (integer(lower), integer(max.into()))
    };
    format!("{{ seed = {seed}, min = {min}, max = {max} }}")
}

fn tolerance(tolerance: Tolerance) -> String {
    match tolerance {
        Tolerance::Ulp(steps) => format!("{{ ulp = {} }}", integer(steps.into())),
        Tolerance::Distance { abs, rel } => format!("{{ abs = {abs:?}, rel = {rel:?} }}"),
    }
}

/// TOML promises no integers beyond those of an i64, so others go in quotes.
fn integer(value: i128) -> String {
    if i64::try_from(value).is_ok() {
        value.to_string()
    } else {
        format!("\"{value}\"")
    }
}

fn expression(expression: &Expression) -> String {
    match expression {
        Expression::Literal(value) => integer(*value),
        other => format!("\"{other}\""),
    }
}

fn multi_line_string(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let builder = TomlStringBuilder::new(&text);
    builder
        .as_ml_literal()
        .unwrap_or_else(|| builder.as_ml_basic())
        .to_toml_value()
}

/// A short list takes one line, and a longer one as many filled lines as it needs.
fn list(items: impl Iterator<Item = String>) -> String {
    let lines = text::filled(items, LINE_WIDTH);
    match &lines[..] {
        [line] => format!("[{line}]"),
        _ => format!("[\n  {},\n]", lines.join(",\n  ")),
    }
}

fn list_of_strings(strings: &[String]) -> String {
    list(strings.iter().map(ToTomlValue::to_toml_value))
}

fn list_of_elements(ty: ElementType, bytes: &[u8]) -> String {
    let len = bytes.len() / ty.size();
    list((0..len).map(|index| number::to_toml(ty, ty.get(bytes, index))))
}
