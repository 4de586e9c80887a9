//! Whole kernels. Each starts with `== NAME`, then settings, then `--` and its text.
//!
//! | setting | meaning |
//! | --- | --- |
//! | `launch G S` | G groups of S work-items; 1 and 1 if left out. Sub-groups have 4 lanes |
//! | `out TYPE V...`, `in TYPE V...` | the two buffers: what `out` must hold (it starts as zeros), and what `in` holds |
//! | `undefined`, `invalid`, `unsupported`, `warning`, `printed`, each with words | what must be said |
//! | `judge INDEX V allowed\|open\|wrong` | how a device's element is judged |
//! | `opencl OPTIONS` | the text is OpenCL C, compiled once for each of the options between `;` |
//! | `build OPTIONS`, `spec ID BITS`, `physical32`, `alias` | build options; a specialization constant; 32-bit addresses; `in` is `out` |
//!
//! Other text is assembly for [`build::module`].

use zediff_reference::{
    Address, Argument, Buffer, Call, DiagnosisKind, Judgement, Launch, Module, Options,
};

use crate::{assert_all, build, data_files, tools, values};

pub struct Test {
    pub name: String,
    settings: Vec<(String, String)>,
    text: String,
}

pub fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    for (file, text) in data_files("kernels") {
        for section in format!("\n{text}").split("\n== ").skip(1) {
            let (head, text) = section
                .split_once("\n--\n")
                .unwrap_or_else(|| panic!("{file}: no text in {section}"));
            let mut lines = head.lines();
            let name = format!("{file}: {}", lines.next().unwrap());
            let settings = lines
                .map(|line| line.split_once(' ').unwrap_or((line, "")))
                .map(|(key, rest)| (key.into(), rest.into()))
                .collect();
            tests.push(Test {
                name,
                settings,
                text: text.into(),
            });
        }
    }
    tests
}

impl Test {
    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.settings
            .iter()
            .filter(move |(found, _)| found == key)
            .map(|(_, rest)| rest.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    fn buffer(&self, key: &str) -> (&str, Vec<&str>) {
        let mut words = self.get(key).unwrap_or("i32 _").split_whitespace();
        (words.next().unwrap(), words.collect())
    }

    /// `None` for OpenCL C.
    pub fn assembly(&self) -> Option<String> {
        let address_bits = if self.get("physical32").is_some() {
            32
        } else {
            64
        };
        self.get("opencl").is_none().then(|| {
            build::module(
                &self.text,
                self.buffer("out").0,
                self.buffer("in").0,
                address_bits,
            )
        })
    }

    /// Whether `said` holds the words of each setting `key`, and there is one.
    fn says(&self, key: &str, said: &str) -> Result<(), String> {
        let holds = self.get(key).is_some()
            && self
                .all(key)
                .all(|words| said.contains(&words.replace("\\n", "\n")));
        if holds {
            Ok(())
        } else {
            Err(format!("{key}: {said}"))
        }
    }

    /// Each module that the test stands for, with the options that made it.
    pub fn modules(&self) -> Vec<(&str, Result<Module, String>)> {
        let Some(list) = self.get("opencl") else {
            return Vec::from_iter(self.assembly().map(|text| {
                (
                    "",
                    Module::from_assembly(&text).map_err(|error| error.to_string()),
                )
            }));
        };
        let compile = |options| {
            Module::from_binary(&tools::compile(&self.text, options)?)
                .map_err(|error| error.to_string())
        };
        list.split(';')
            .map(|options| (options, compile(options)))
            .collect()
    }

    fn check_each(&self) -> Vec<Result<(), String>> {
        let check = |(options, module): (&str, Result<Module, String>)| {
            module
                .and_then(|module| self.check(&module))
                .map_err(|why| format!("{} {options}\n    {why}", self.name))
        };
        self.modules().into_iter().map(check).collect()
    }

    fn check(&self, module: &Module) -> Result<(), String> {
        let numbers = |text: &str| {
            text.split(' ')
                .map(|word| values::parse("i64", word))
                .collect::<Vec<_>>()
        };
        let specialization: Vec<_> = self
            .all("spec")
            .map(numbers)
            .map(|pair| (pair[0] as u32, pair[1]))
            .collect();
        let kernel = match module.kernel("k", &specialization) {
            Ok(kernel) => kernel,
            Err(invalid) => {
                return self.says(
                    if invalid.violations.is_empty() {
                        "unsupported"
                    } else {
                        "invalid"
                    },
                    &invalid.to_string(),
                );
            }
        };
        let ((ty, expected), (input_ty, input)) = (self.buffer("out"), self.buffer("in"));
        let input: Vec<_> = input
            .iter()
            .flat_map(|text| values::bytes(input_ty, &text.replace('_', "0")))
            .collect();
        let (size, zeros) = (values::size(ty), vec![0; expected.len() * values::size(ty)]);
        let buffers = [
            Buffer {
                name: "out",
                bytes: &zeros,
            },
            Buffer {
                name: "in",
                bytes: &input,
            },
        ];
        let arguments = [0, usize::from(self.get("alias").is_none())]
            .map(|buffer| Argument::Pointer(Address { buffer, offset: 0 }));
        let launch = numbers(self.get("launch").unwrap_or("1 1"));
        let calls = [Call {
            kernel: &kernel,
            launch: Launch::linear(launch[0] as u32, launch[1] as u32),
            arguments: &arguments[..kernel.parameters().len()],
        }];
        let mut options = Options::default();
        (options.sub_group_size, options.step_limit) = (4, 100_000);
        options.float_rules = options
            .float_rules
            .with_build_options(self.get("build").unwrap_or(""));

        let outcome = match zediff_reference::run(&calls, &buffers, &options) {
            Ok(outcome) => outcome,
            Err(diagnosis) => {
                return self.says(
                    if diagnosis.kind() == DiagnosisKind::Undefined {
                        "undefined"
                    } else {
                        "unsupported"
                    },
                    &diagnosis.to_string(),
                );
            }
        };
        if let Some(key) = ["undefined", "invalid", "unsupported"]
            .into_iter()
            .find(|key| self.get(key).is_some())
        {
            return Err(format!("it ran, and is not {key}"));
        }
        if self.get("warning").is_some() || !outcome.warnings().is_empty() {
            self.says(
                "warning",
                &[kernel.warnings(), outcome.warnings()].concat().join("\n"),
            )?;
        }
        if self.get("printed").is_some() {
            self.says("printed", outcome.printed())?;
        }
        let actual: Vec<_> = outcome.buffer(0).unwrap_or(&zeros).chunks(size).collect();
        let fits = |(index, text): (usize, &&str)| match *text {
            "pad" => outcome.is_padding(0, index * size),
            text => {
                values::matches(ty, text, actual[index])
                    && (text == "_" || !outcome.is_padding(0, index * size))
            }
        };
        if !expected.iter().enumerate().all(fits) {
            return Err(format!(
                "out is {}",
                actual
                    .iter()
                    .map(|bytes| values::show(ty, bytes))
                    .collect::<Vec<_>>()
                    .join(" ")
            ));
        }

        let allowed = zediff_reference::allowed(&calls, &buffers, &options)
            .map_err(|diagnosis| diagnosis.to_string())?;
        let judge = |index: usize, bytes: &[u8]| match allowed.judge(0, index * size, bytes) {
            Judgement::Allowed => "allowed",
            Judgement::Open(_) => "open",
            _ => "wrong",
        };
        if let Some(index) = (0..actual.len()).find(|&index| judge(index, actual[index]) == "wrong")
        {
            return Err(format!(
                "the interval run does not allow the exact result in element {index}"
            ));
        }
        self.all("judge").try_for_each(|line| {
            let words: Vec<_> = line.split(' ').collect();
            let found = judge(words[0].parse().unwrap(), &values::bytes(ty, words[1]));
            if found == words[2] {
                Ok(())
            } else {
                Err(format!("judge {line}: it is {found}"))
            }
        })
    }
}

#[test]
fn kernels_in_assembly_do_what_their_settings_say() {
    assert_all(
        tests()
            .iter()
            .filter(|test| test.get("opencl").is_none())
            .flat_map(Test::check_each),
    );
}

#[test]
fn kernels_in_opencl_c_do_what_their_settings_say() {
    if tools::have(&tools::FRONT_END) {
        assert_all(
            tests()
                .iter()
                .filter(|test| test.get("opencl").is_some())
                .flat_map(Test::check_each),
        );
    }
}
