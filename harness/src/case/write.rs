//! From a [`Case`] back to TOML, laid out as a person would write it.

use std::sync::Arc;

use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};
use zediff_reference::Launch;

use super::{
    Arg, Buffer, Case, Contents, Expect, Expression, Language, Scalar, Text, Tolerance, number,
};
use crate::diagnostic::Rejection;
use crate::element::ElementType;
use crate::source::{MAX_FILE_BYTES, Spanned, read_at_most};
use crate::text;

/// Longer contents go to a file of their own.
const MAX_INLINE_ELEMENTS: usize = 1 << 16;
const LINE_WIDTH: usize = 100;

/// A case as files for one folder.
#[derive(Default)]
pub struct Written {
    pub toml: String,
    /// What cannot be text, by the file names that `toml` uses.
    pub attachments: Vec<(String, Arc<Vec<u8>>)>,
}

impl Case {
    /// The case in a form that needs none of the files that it was read from.
    pub fn write(&self) -> Result<Written, Rejection> {
        let mut out = Written::default();
        if let Some(description) = &self.description {
            out.key("description", description.to_toml_value());
        }
        if !self.links.is_empty() {
            out.key(
                "links",
                list(self.links.iter().map(ToTomlValue::to_toml_value)),
            );
        }
        self.write_outline(&mut out)?;
        self.write_code(&mut out)?;
        Ok(out)
    }

    /// The launch, the buffers and the arguments as TOML, without the kernel's code.
    pub fn outline(&self) -> Result<String, Rejection> {
        let mut out = Written::default();
        self.write_outline(&mut out).map(|()| out.toml)
    }

    fn write_outline(&self, out: &mut Written) -> Result<(), Rejection> {
        out.table("launch");
        out.launch(&self.launch);
        for (index, buffer) in self.buffers.iter().enumerate() {
            self.write_buffer(index, buffer, out)?;
        }
        for before in &self.before {
            out.table("[before]");
            before
                .entry
                .iter()
                .for_each(|entry| out.key("entry", entry.to_toml_value()));
            out.key(
                "args",
                list(before.args.iter().map(|arg| self.arg_to_toml(arg))),
            );
            out.launch(&before.launch);
        }
        self.write_call(out);
        Ok(())
    }

    fn write_buffer(
        &self,
        index: usize,
        buffer: &Buffer,
        out: &mut Written,
    ) -> Result<(), Rejection> {
        let (ty, len) = (buffer.ty, buffer.len(&self.launch)?);
        let value = |bits| number::to_toml(ty, bits);
        out.table(&format!("buffers.{}", buffer.name.to_toml_key()));
        out.key("type", ty.name().to_toml_value());
        out.key("len", expression(&buffer.len));
        if let Some((name, _)) = Buffer::MEMORIES[1..]
            .iter()
            .find(|(_, memory)| *memory == buffer.memory)
        {
            out.key("memory", name.to_toml_value());
        }
        match buffer.contents {
            Contents::Fill(bits) => out.key("fill", value(bits)),
            Contents::Iota { start, step } => {
                let value =
                    |bits| number::to_toml(if ty.is_float() { ElementType::F64 } else { ty }, bits);
                out.key(
                    "iota",
                    format!("{{ start = {}, step = {} }}", value(start), value(step)),
                );
            }
            Contents::Random(random) => {
                let (min, max) = match (
                    ty.is_float(),
                    ty.integer(random.min) <= ty.integer(random.max),
                ) {
                    (false, false) => in_other_signedness(ty, random.min, random.max),
                    _ => (value(random.min), value(random.max)),
                };
                out.key(
                    "random",
                    format!(
                        "{{ seed = {}, min = {min}, max = {max} }}",
                        integer(random.seed.into())
                    ),
                );
            }
            Contents::Data(_) => {
                let bytes = buffer.initial_bytes(&self.launch)?;
                if len <= MAX_INLINE_ELEMENTS {
                    out.key(
                        "data",
                        list((0..len).map(|index| value(ty.get(&bytes, index)))),
                    );
                } else {
                    out.attach(format!("buffer-{index}.bin"), bytes);
                }
            }
        }
        let expected = |bits: &Option<u64>| bits.map_or_else(|| "any".to_toml_value(), value);
        match buffer.expect.as_deref() {
            Some(Expect::All(bits)) => out.key("expect", expected(bits)),
            Some(Expect::Each(values)) => out.key("expect", list(values.iter().map(expected))),
            Some(Expect::Data(bytes)) if len <= MAX_INLINE_ELEMENTS => {
                out.key(
                    "expect",
                    list((0..bytes.len() / ty.size()).map(|index| value(ty.get(bytes, index)))),
                );
            }
            Some(Expect::Data(bytes)) => {
                let name = format!("expect-{index}.bin");
                out.key(
                    "expect",
                    format!("{{ file = \"{name}\", format = \"raw\" }}"),
                );
                out.attachments.push((name, Arc::clone(bytes)));
            }
            Some(Expect::Skipping(_)) | None => {}
        }
        match buffer.tolerance {
            Some(Tolerance::Ulp(steps)) => out.key(
                "tolerance",
                format!("{{ ulp = {} }}", integer(steps.into())),
            ),
            Some(Tolerance::Distance { abs, rel }) => {
                out.key("tolerance", format!("{{ abs = {abs:?}, rel = {rel:?} }}"))
            }
            None => {}
        }
        Ok(())
    }

    fn write_call(&self, out: &mut Written) {
        let kernel = &self.kernel;
        out.table("kernel");
        if let Some(entry) = &kernel.entry {
            out.key("entry", entry.to_toml_value());
        }
        out.key(
            "args",
            list(self.args.iter().map(|arg| self.arg_to_toml(arg))),
        );
        kernel
            .code
            .translator
            .iter()
            .for_each(|translator| out.key("translator", translator.name().to_toml_value()));
        let [compile_options, translator_options] = [
            &kernel.code.compile_options,
            &kernel.code.translator_options,
        ]
        .map(text::shell_line);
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
            let each = kernel.spec_constants.iter().map(
                |Spanned {
                     value: constant, ..
                 }| {
                    format!(
                        "{} = {{ {} = {} }}",
                        constant.id,
                        constant.ty,
                        number::to_toml(constant.ty, constant.bits)
                    )
                },
            );
            out.key(
                "spec_constants",
                format!("{{ {} }}", text::joined(each, ", ")),
            );
        }
    }

    fn write_code(&self, out: &mut Written) -> Result<(), Rejection> {
        let code = &self.kernel.code;
        let names: Vec<_> = code
            .link
            .iter()
            .enumerate()
            .map(|(index, (language, _))| format!("link-{index}.{}", language.extension()))
            .collect();
        for (name, (_, path)) in names.iter().zip(&code.link) {
            let bytes = read_at_most(path, MAX_FILE_BYTES)
                .map_err(|error| Rejection::unreadable(path, &error, None))?;
            out.attachments.push((name.clone(), Arc::new(bytes)));
        }
        if !names.is_empty() {
            out.key("link", list(names.iter().map(ToTomlValue::to_toml_value)));
        }
        match (
            &code.text,
            Language::INLINE_KEYS
                .iter()
                .find(|(_, language)| *language == code.language),
        ) {
            (Text::File(path), None) => {
                let bytes = read_at_most(path, MAX_FILE_BYTES)
                    .map_err(|error| Rejection::unreadable(path, &error, None))?;
                out.attach(
                    format!("given.{}", code.language.extension()),
                    Arc::new(bytes),
                );
            }
            (text, key) => out.key(
                key.map_or("spirv", |(key, _)| key),
                long_text(&text.read(&code.span)?.text),
            ),
        }
        if let Some(recording) = &self.kernel.recording {
            out.table("kernel.recording");
            out.key("text", long_text(&recording.read(&recording.span)?.text));
        }
        Ok(())
    }

    fn arg_to_toml(&self, arg: &Arg) -> String {
        match arg {
            Arg::Buffer { index, offset } => {
                match (self.buffers[*index].name.to_toml_value(), offset) {
                    (name, Expression::Literal(0)) => name,
                    (name, offset) => {
                        format!("{{ buffer = {name}, offset = {} }}", expression(offset))
                    }
                }
            }
            Arg::Null => "{ null = true }".to_owned(),
            Arg::Numbers { ty, lanes } => {
                let lane = |lane: &Scalar| match lane {
                    Scalar::Bits(bits) => number::to_toml(*ty, *bits),
                    Scalar::Computed(computed) => expression(computed),
                };
                match &lanes[..] {
                    [scalar] => format!("{{ {ty} = {} }}", lane(scalar)),
                    _ => format!(
                        "{{ {ty} = [{}] }}",
                        text::joined(lanes.iter().map(lane), ", ")
                    ),
                }
            }
            Arg::Local { ty, len } => format!("{{ local = \"{ty}\", len = {} }}", expression(len)),
            Arg::Struct(members) => {
                format!(
                    "{{ struct = [{}] }}",
                    text::joined(members.iter().map(|arg| self.arg_to_toml(arg)), ", ")
                )
            }
        }
    }
}

impl Written {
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

    fn table(&mut self, name: &str) {
        let gap = if self.toml.is_empty() { "" } else { "\n" };
        self.toml += &format!("{gap}[{name}]\n");
    }

    fn key(&mut self, key: &str, value: String) {
        self.toml += &format!("{key} = {value}\n");
    }

    fn attach(&mut self, name: String, bytes: Arc<Vec<u8>>) {
        self.key("file", name.to_toml_value());
        self.attachments.push((name, bytes));
    }
}

/// Bounds that are in order only if the lower one is read as signed, or the upper one as unsigned.
fn in_other_signedness(ty: ElementType, min: u64, max: u64) -> (String, String) {
    let min = i128::from(min) - if min > max { 1 << ty.bits() } else { 0 };
    (integer(min), integer(max.into()))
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

fn long_text(text: &str) -> String {
    let text = text.replace("\r\n", "\n");
    let builder = TomlStringBuilder::new(&text);
    builder
        .as_ml_literal()
        .unwrap_or_else(|| builder.as_ml_basic())
        .to_toml_value()
}

/// On one line if that is short, and otherwise on as many filled lines as it takes.
fn list(items: impl Iterator<Item = String>) -> String {
    let lines = text::filled(items, LINE_WIDTH);
    match &lines[..] {
        [line] => format!("[{line}]"),
        _ => format!("[\n  {},\n]", lines.join(",\n  ")),
    }
}
