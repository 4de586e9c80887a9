//! Runs the whole kernels in `tests/data/kernels`.
//!
//! Each test is a line `== NAME`, then its settings, then a line `--` and its text. The text is
//! assembly for [`build::module`], unless the setting `opencl` is given. Sub-groups have 4 lanes.
//!
//! | setting | meaning |
//! | --- | --- |
//! | `launch G S` | G groups of S work-items; 1 and 1 if left out |
//! | `out TYPE V...` | what the buffer `out`, which starts as zeros, must hold at the end |
//! | `in TYPE V...` | what the buffer `in` holds |
//! | `undefined WORDS`, `invalid WORDS`, `unsupported WORDS` | the error, and words of it |
//! | `warning WORDS`, `printed WORDS` | words of the warnings, or of what printf writes |
//! | `judge INDEX V allowed\|open\|wrong` | how a device's value V in `out[INDEX]` is judged |
//! | `excuses KIND...` | all that the kernel excuses, of `value`, `write`, `hang` and `crash` |
//! | `embedded` | the device has the embedded profile, and rounds toward zero |
//! | `opencl OPTIONS` | the text is OpenCL C, compiled once for each of the options between `;` |
//! | `build OPTIONS` | the driver's build options |
//! | `spec ID BITS` | the value of a specialization constant |
//! | `physical32` | addresses have 32 bits |
//! | `alias` | both parameters point to `out` |
//! | `out-image SIZE ORDER`, `in-image SIZE ORDER` | the buffer is an image: see [`images`] |

use zediff_reference::{
    Allowed, Argument, Call, DiagnosisKind, Judgement, Kernel, Launch, Misbehaviour, Module,
    Options, Outcome, Type,
};

use crate::build::{IN, OUT};
use crate::{DataFile, assert_all, build, data_files, images, pointer_to, tools, values};

pub struct Test {
    pub name: String,
    settings: Vec<Setting>,
    text: String,
}

struct Setting {
    key: String,
    value: String,
}

/// The setting `out` or `in`.
struct BufferSetting<'a> {
    ty: &'a str,
    elements: Vec<&'a str>,
}

/// One of the modules that a test stands for.
pub struct Variant<'a> {
    /// The options with which OpenCL C was compiled.
    options: &'a str,
    pub module: Result<Module, String>,
}

pub fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    for DataFile { name, text } in data_files("kernels") {
        for section in format!("\n{text}").split("\n== ").skip(1) {
            tests.push(Test::parse(&name, section));
        }
    }
    tests
}

impl Test {
    fn parse(file: &str, section: &str) -> Self {
        let Some((head, text)) = section.split_once("\n--\n") else {
            panic!("{file}: no text in {section}");
        };
        let mut lines = head.lines();
        let name = format!("{file}: {}", lines.next().unwrap());
        let mut settings = Vec::new();
        for line in lines {
            let (key, value) = line.split_once(' ').unwrap_or((line, ""));
            settings.push(Setting {
                key: key.into(),
                value: value.into(),
            });
        }
        Self {
            name,
            settings,
            text: text.into(),
        }
    }

    /// Returns the value of each setting with this key.
    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.settings
            .iter()
            .filter(move |setting| setting.key == key)
            .map(|setting| setting.value.as_str())
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    fn buffer(&self, key: &str) -> BufferSetting<'_> {
        let mut words = self.get(key).unwrap_or("i32 _").split_whitespace();
        BufferSetting {
            ty: words.next().unwrap(),
            elements: words.collect(),
        }
    }

    /// Returns the whole module's assembly, or `None` for a test in OpenCL C.
    pub fn assembly(&self) -> Option<String> {
        if self.has("opencl") {
            return None;
        }
        let address_bits = if self.has("physical32") { 32 } else { 64 };
        let out = self.buffer("out").ty;
        let input = self.buffer("in").ty;
        Some(build::module(&self.text, out, input, address_bits))
    }

    pub fn variants(&self) -> Vec<Variant<'_>> {
        if let Some(text) = self.assembly() {
            let module = Module::from_assembly(&text).map_err(|error| error.to_string());
            return vec![Variant {
                options: "",
                module,
            }];
        }
        let mut variants = Vec::new();
        for options in self.get("opencl").unwrap().split(';') {
            let module = tools::compile(&self.text, options)
                .and_then(|binary| Module::from_binary(&binary).map_err(|error| error.to_string()));
            variants.push(Variant { options, module });
        }
        variants
    }

    fn check_variants(&self) -> Vec<Result<(), String>> {
        let mut results = Vec::new();
        for Variant { options, module } in self.variants() {
            let result = module.and_then(|module| self.check_module(&module));
            results.push(result.map_err(|why| format!("{} {options}\n    {why}", self.name)));
        }
        results
    }

    fn check_module(&self, module: &Module) -> Result<(), String> {
        let specialization: Vec<_> = self
            .all("spec")
            .map(parse_pair)
            .map(|[id, bits]| (id as u32, bits))
            .collect();
        match module.kernel("k", &specialization) {
            Ok(kernel) => self.check_run(&kernel),
            Err(error) if error.violations.is_empty() => {
                self.check_message("unsupported", &error.to_string())
            }
            Err(error) => self.check_message("invalid", &error.to_string()),
        }
    }

    fn check_run(&self, kernel: &Kernel) -> Result<(), String> {
        let out = self.buffer("out");
        let size = values::size(out.ty);
        let zeros = vec![0; out.elements.len() * size];
        let input = self.input_bytes();
        let buffers = build::buffers(&zeros, &input);

        let arguments = self.arguments(kernel);
        let [groups, group_size] = parse_pair(self.get("launch").unwrap_or("1 1"));
        let calls = [Call {
            kernel,
            launch: Launch::linear(groups as u32, group_size as u32),
            arguments: &arguments,
        }];
        let options = self.options();

        let outcome = match zediff_reference::run(&calls, &buffers, &options) {
            Ok(outcome) => outcome,
            Err(diagnosis) => {
                let key = match diagnosis.kind() {
                    DiagnosisKind::Undefined => "undefined",
                    _ => "unsupported",
                };
                return self.check_message(key, &diagnosis.to_string());
            }
        };
        self.check_messages_of_success(kernel, &outcome)?;
        let actual: Vec<_> = outcome.buffer(OUT).unwrap_or(&zeros).chunks(size).collect();
        check_output(&out, &actual, &outcome)?;

        let allowed = zediff_reference::allowed(&calls, &buffers, &options)
            .map_err(|diagnosis| diagnosis.to_string())?;
        self.check_excuses(&allowed)?;
        self.check_judgements(out.ty, &actual, &allowed)
    }

    pub fn arguments(&self, kernel: &Kernel) -> Vec<Argument> {
        let second_buffer = if self.has("alias") { OUT } else { IN };
        let buffers = [(OUT, "out"), (second_buffer, "in")];
        let mut arguments = Vec::new();
        for (parameter, (buffer, name)) in kernel.parameters().iter().zip(buffers) {
            arguments.push(match parameter.ty {
                Type::Image(ty) => {
                    let setting = self.get(&format!("{name}-image")).unwrap();
                    images::argument(buffer, ty, self.buffer(name).ty, setting)
                }
                _ => pointer_to(buffer),
            });
        }
        arguments
    }

    fn check_excuses(&self, allowed: &Allowed) -> Result<(), String> {
        let mut kinds = Vec::new();
        let mut excuse = "";
        for (kind, misbehaviour) in [
            ("value", Misbehaviour::WrongValue),
            ("write", Misbehaviour::StrayWrite),
            ("hang", Misbehaviour::Hang),
            ("crash", Misbehaviour::Crash),
        ] {
            if let Some(found) = allowed.excuse(misbehaviour) {
                kinds.push(kind);
                excuse = found;
            }
        }

        let kinds = kinds.join(" ");
        if kinds != self.get("excuses").unwrap_or("") {
            return Err(format!("it excuses `{kinds}`: {excuse}"));
        }
        Ok(())
    }

    fn input_bytes(&self) -> Vec<u8> {
        let input = self.buffer("in");
        let bytes_of = |text: &&str| values::bytes(input.ty, &text.replace('_', "0"));
        input.elements.iter().flat_map(bytes_of).collect()
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.sub_group_size = 4;
        options.step_limit = 100_000;
        options.float_rules.embedded_profile = self.has("embedded");
        options.float_rules.rounds_f32_toward_zero = self.has("embedded");
        let build_options = self.get("build").unwrap_or("");
        options.float_rules = options.float_rules.with_build_options(build_options);
        options
    }

    /// Checks that there is a setting `key`, and that `message` has the words of each such setting.
    fn check_message(&self, key: &str, message: &str) -> Result<(), String> {
        let is_in_message = |words: &str| message.contains(&words.replace("\\n", "\n"));
        if self.has(key) && self.all(key).all(is_in_message) {
            Ok(())
        } else {
            Err(format!("{key}: {message}"))
        }
    }

    /// Checks that a run which succeeded was meant to, and has the right warnings and output.
    fn check_messages_of_success(&self, kernel: &Kernel, outcome: &Outcome) -> Result<(), String> {
        for key in ["undefined", "invalid", "unsupported"] {
            if self.has(key) {
                return Err(format!("it ran, and is not {key}"));
            }
        }
        if self.has("warning") || !outcome.warnings().is_empty() {
            let warnings = [kernel.warnings(), outcome.warnings()].concat();
            self.check_message("warning", &warnings.join("\n"))?;
        }
        if self.has("printed") {
            self.check_message("printed", outcome.printed())?;
        }
        Ok(())
    }

    /// Checks that the interval run allows the exact result, and agrees with each `judge` setting.
    fn check_judgements(&self, ty: &str, exact: &[&[u8]], allowed: &Allowed) -> Result<(), String> {
        let size = values::size(ty);
        let judge = |index: usize, bytes: &[u8]| match allowed.judge(OUT, index * size, bytes) {
            Judgement::Allowed => "allowed",
            Judgement::Open(_) => "open",
            _ => "wrong",
        };

        for (index, bytes) in exact.iter().enumerate() {
            if judge(index, bytes) == "wrong" {
                return Err(format!(
                    "the interval run does not allow the exact result in element {index}"
                ));
            }
        }
        for line in self.all("judge") {
            let words: Vec<_> = line.split(' ').collect();
            let (index, value, expected) = (words[0], words[1], words[2]);
            let found = judge(index.parse().unwrap(), &values::bytes(ty, value));
            if found != expected {
                return Err(format!("judge {line}: it is {found}"));
            }
        }
        Ok(())
    }
}

/// Parses a setting that consists of two integers.
fn parse_pair(text: &str) -> [u64; 2] {
    let (first, second) = text.split_once(' ').unwrap();
    [first, second].map(|word| values::parse("i64", word))
}

/// Compares the elements of `out` with the setting, in which `pad` is padding and `_` is anything.
fn check_output(
    expected: &BufferSetting,
    actual: &[&[u8]],
    outcome: &Outcome,
) -> Result<(), String> {
    let ty = expected.ty;
    for (index, &text) in expected.elements.iter().enumerate() {
        let is_padding = outcome.is_padding(OUT, index * values::size(ty));
        let is_right = match text {
            "_" => true,
            "pad" => is_padding,
            _ => values::matches(ty, text, actual[index]) && !is_padding,
        };
        if !is_right {
            let elements: Vec<_> = actual.iter().map(|bytes| values::show(ty, bytes)).collect();
            return Err(format!("out is {}", elements.join(" ")));
        }
    }
    Ok(())
}

#[test]
fn kernels_in_assembly_do_what_their_settings_say() {
    let tests = tests();
    let in_assembly = tests.iter().filter(|test| !test.has("opencl"));
    assert_all(in_assembly.flat_map(Test::check_variants));
}

#[test]
fn kernels_in_opencl_c_do_what_their_settings_say() {
    if !tools::are_installed(&tools::FRONT_END) {
        return;
    }
    let tests = tests();
    let in_opencl_c = tests.iter().filter(|test| test.has("opencl"));
    assert_all(in_opencl_c.flat_map(Test::check_variants));
}
