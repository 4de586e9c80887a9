//! Sorts a case's options into those for clang and those for the driver.
//!
//! A host gives one string of options to `clBuildProgram`, and users paste it into either
//! `compile_options` or `build_options`. Each option in it goes to the tool that understands it.

use std::path::{self, Path};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Code, FrontEnd, KernelSpec, Language, Strictness};
use crate::source::Spanned;
use crate::text;

/// The options whose value may be the next word.
const WITH_VALUE: [&str; 10] = [
    "-D",
    "-U",
    "-I",
    "-include",
    "-imacros",
    "-isystem",
    "-s",
    "-igc_opts",
    "-Xclang",
    "-mllvm",
];
/// How the options begin that act on source text, and mean nothing to a module.
const ONLY_FOR_SOURCE: [&str; 5] = ["-D", "-U", "-I", "-include", "-O"];
/// How the options begin that act on source text, and on the driver's back end too.
const FOR_BOTH: [&str; 6] = [
    "-cl-std=",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-uniform-work-group-size",
];
/// How the options begin that only a driver knows.
const ONLY_FOR_DRIVER: [&str; 8] = [
    "-cl-intel-",
    "-cl-nv-",
    "-cl-arm-",
    "-cl-qcom-",
    "-cl-no-subgroup-ifp",
    "-ze-",
    "-igc_opts",
    "-fno-bin-",
];
/// Makes clang leave the code as it is, whatever the level of optimisation.
pub const NO_PASSES: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];
/// The version of OpenCL C if no option names one.
const DEFAULT_STANDARD: u32 = 120;

/// One option, with its value if that is a word of its own.
#[derive(Clone, Copy)]
struct OptionWords<'a>(&'a [String]);

impl OptionWords<'_> {
    fn starts_with_any(self, beginnings: &[&str]) -> bool {
        beginnings.iter().any(|start| self.0[0].starts_with(start))
    }

    fn is_only_for_driver(self) -> bool {
        // Intel's `-s FILE` names the source for a profiler.
        self.0[0] == "-s" || self.starts_with_any(&ONLY_FOR_DRIVER)
    }

    /// Returns the value of the option `flag`, whether or not a space comes before it.
    fn value_of(&self, flag: &str) -> Option<&str> {
        match self.0 {
            [name, value] if name == flag => Some(value),
            [joined] => joined.strip_prefix(flag),
            _ => None,
        }
    }
}

fn options(mut words: &[String]) -> Vec<OptionWords<'_>> {
    let mut options = Vec::new();
    while let Some(first) = words.first() {
        let has_value = WITH_VALUE.contains(&first.as_str()) && words.len() > 1;
        let (option, rest) = words.split_at(if has_value { 2 } else { 1 });
        options.push(OptionWords(option));
        words = rest;
    }
    options
}

/// Returns the words of the options that `is_kept` accepts.
fn select(words: &[String], is_kept: impl Fn(OptionWords) -> bool) -> Vec<String> {
    let kept = options(words).into_iter().filter(|&option| is_kept(option));
    kept.flat_map(|option| option.0).cloned().collect()
}

/// Splits a driver's options. Unlike a shell, drivers bear with a quote that is never closed.
fn split(line: &str) -> Vec<String> {
    static CHARACTER: LazyLock<Regex> = LazyLock::new(|| text::pattern(r#"=('[^'"\\]')"#));
    // To a driver, the quotes in `-DSEPARATOR=','` are part of the macro.
    shlex::split(&CHARACTER.replace_all(line, "=\"$1\""))
        .unwrap_or_else(|| line.split_whitespace().map(String::from).collect())
}

/// Joins options for a driver, which knows only double quotes.
fn join(words: &[String]) -> String {
    let quote = |word: &String| {
        let escaped = word.replace('"', "\\\"");
        match escaped.split_once('=') {
            _ if !word.contains(char::is_whitespace) => escaped,
            Some((name, value)) if !name.contains(char::is_whitespace) => {
                format!("{name}=\"{value}\"")
            }
            _ => format!("\"{escaped}\""),
        }
    };
    text::joined(words.iter().map(quote), " ")
}

/// Makes each `-I` that starts from the current folder absolute, for a case that may be saved
/// anywhere. Options without such a folder stay as they were typed.
pub fn with_absolute_folders(line: &str) -> String {
    let given = split(line);
    let mut words = Vec::new();
    for option in options(&given) {
        let relative = option
            .value_of("-I")
            .map(Path::new)
            .filter(|folder| folder.is_relative());
        match relative.and_then(|folder| folder.canonicalize().ok()) {
            Some(folder) => words.extend(["-I".to_owned(), folder.display().to_string()]),
            None => words.extend_from_slice(option.0),
        }
    }
    if words == given {
        line.to_owned()
    } else {
        text::shell_line(words)
    }
}

/// The options that a program gives to a driver, with those for the preprocessor set apart.
#[derive(Default)]
pub struct HostOptions {
    /// The folders of `-I`, as the program wrote them.
    pub folders: Vec<String>,
    /// What `-D` and `-U` do, as lines of source.
    pub definitions: String,
    /// All the options but `-I`.
    pub without_folders: String,
    /// All the options but `-I`, `-D` and `-U`.
    pub without_definitions: String,
}

impl HostOptions {
    pub fn parse(line: &str) -> Self {
        let words = split(line);
        let mut parsed = Self::default();
        for option in options(&words) {
            if let Some(folder) = option.value_of("-I") {
                parsed.folders.push(folder.to_owned());
            } else if let Some(definition) = option.value_of("-D") {
                let (name, text) = definition.split_once('=').unwrap_or((definition, "1"));
                parsed.definitions += &format!("#define {name} {text}\n");
            } else if let Some(name) = option.value_of("-U") {
                parsed.definitions += &format!("#undef {name}\n");
            }
        }
        let without = |flags: &[&str]| join(&select(&words, |it| !it.starts_with_any(flags)));
        parsed.without_definitions = without(&["-I", "-D", "-U"]);
        parsed.without_folders = if parsed.folders.is_empty() {
            line.trim().to_owned()
        } else {
            without(&["-I"])
        };
        parsed
    }
}

impl KernelSpec {
    pub fn has_opencl_c(&self) -> bool {
        let mut languages = self.code.link.iter().map(|file| file.language);
        self.code.language == Language::OpenClC || languages.any(|found| found == Language::OpenClC)
    }

    /// Returns the code as zediff's own front end must compile it.
    pub fn code_to_compile(&self) -> Spanned<Code> {
        let mut code = self.code.clone();
        if !self.has_opencl_c() {
            return code;
        }

        let acts_on_source = |option: OptionWords| {
            option.starts_with_any(&ONLY_FOR_SOURCE) || option.starts_with_any(&FOR_BOTH)
        };
        let mut words = select(&code.compile_options, |option| !option.is_only_for_driver());
        words.extend(select(&split(&self.build_options), acts_on_source));
        code.value.compile_options = words;
        if code.front_end == FrontEnd::Driver && code.strictness == Strictness::AsAsked {
            code.value.strictness = Strictness::Literal;
        }
        code
    }

    /// Returns the options for a driver that is given the module.
    pub fn options_for_module(&self) -> String {
        if !self.has_opencl_c() {
            return self.build_options.clone();
        }
        let given = split(&self.build_options);
        let mut words = select(&self.code.compile_options, |option| {
            option.is_only_for_driver()
        });
        words.extend(select(&given, |option| {
            !option.starts_with_any(&ONLY_FOR_SOURCE)
        }));
        if words == given {
            return self.build_options.clone();
        }
        join(&words)
    }

    /// Returns the options for a driver that is given the source. It runs in another folder, so it
    /// is told where the headers are if `with_folders` is set.
    pub fn options_for_source(&self, with_folders: bool) -> String {
        let mut words = self.code.compile_options.clone();
        words.extend(split(&self.build_options));
        let mut options = select(&words, |option| option.value_of("-I").is_none());
        if with_folders {
            for folder in self.code.include_folders(&words) {
                options.extend(["-I".to_owned(), folder]);
            }
        }
        join(&options)
    }

    /// Removes the options for the preprocessor, once it has done its work.
    pub fn remove_preprocessor_options(&mut self) {
        let is_kept =
            |option: OptionWords| !option.starts_with_any(&["-D", "-U", "-I", "-include"]);
        self.code.value.compile_options = select(&self.code.compile_options, is_kept);
        self.build_options = join(&select(&split(&self.build_options), is_kept));
    }

    /// Returns the build options that would act on source text, if the kernel has none.
    pub fn idle_source_options(&self) -> Vec<String> {
        if self.has_opencl_c() {
            return Vec::new();
        }
        select(&split(&self.build_options), |option| {
            option.starts_with_any(&["-D", "-I"])
        })
    }
}

impl Code {
    /// Returns the version of OpenCL C that an option names, as `__OPENCL_C_VERSION__` has it.
    fn named_standard(&self) -> Option<u32> {
        let mut words = self.compile_options.iter().rev();
        let name = words.find_map(|word| word.strip_prefix("-cl-std="))?;
        Some(match name.to_ascii_uppercase().as_str() {
            "CL1.0" => 100,
            "CL1.1" => 110,
            "CL2.0" | "CLC++" | "CLC++1.0" => 200,
            "CL3.0" | "CLC++2021" => 300,
            _ => DEFAULT_STANDARD,
        })
    }

    /// Returns the version of OpenCL C that the source is compiled as.
    pub fn standard(&self) -> u32 {
        let of_driver = self.macros.as_ref().and_then(|macros| macros.standard());
        self.named_standard()
            .or(of_driver)
            .unwrap_or(DEFAULT_STANDARD)
    }

    /// Returns clang's option for the level of optimisation.
    pub fn optimisation_level(&self) -> &str {
        let words = &self.compile_options;
        if words.iter().any(|word| word == "-cl-opt-disable") {
            return "-O0";
        }
        let mut names = options(words).into_iter().map(|option| &option.0[0]);
        let level = names.rfind(|name| name.starts_with("-O"));
        level.map_or("-O2", String::as_str)
    }

    /// Whether clang's optimiser is kept from running, although the source may think that it does.
    pub fn skips_optimiser(&self) -> bool {
        let options = options(&self.compile_options);
        self.strictness != Strictness::AsAsked || options.iter().any(|option| option.0 == NO_PASSES)
    }

    pub fn skip_optimiser(&mut self) {
        self.compile_options.extend(NO_PASSES.map(String::from));
    }

    /// Returns the options for clang, but for the level of optimisation and with whole paths.
    pub fn clang_options(&self) -> Vec<String> {
        let mut words = select(&self.compile_options, |option| {
            !option.starts_with_any(&["-O", "-cl-opt-disable", "-I"])
        });
        for folder in self.include_folders(&self.compile_options) {
            words.extend(["-I".to_owned(), folder]);
        }
        words
    }

    /// Lists the folders in which `#include` looks, as absolute paths.
    fn include_folders(&self, words: &[String]) -> Vec<String> {
        let mut folders = vec![self.folder.clone()];
        for option in options(words) {
            if let Some(folder) = option.value_of("-I") {
                folders.extend([self.case_folder.join(folder), self.folder.join(folder)]);
            }
        }

        let mut paths = Vec::new();
        for folder in folders {
            if let Ok(absolute) = path::absolute(Path::new(".").join(folder))
                && absolute.is_dir()
            {
                paths.push(absolute.display().to_string());
            }
        }
        paths.dedup();
        paths
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::case;

    const HOST: &str = "-cl-std=CL2.0 -D N=4 '-DM=1 + 2' -cl-mad-enable -cl-intel-no-spill -O1";

    fn kernel(key: &str) -> super::KernelSpec {
        let launch = "launch = { groups = 1, group_size = 1 }";
        case(format!(
            "{launch}\nkernel = {{ opencl = '', {key} = \"{HOST}\" }}"
        ))
        .kernel
    }

    #[test]
    fn a_host_string_reaches_both_tools_from_either_key() {
        for key in ["compile_options", "build_options"] {
            let kernel = kernel(key);
            let code = kernel.code_to_compile();
            let for_clang = code.compile_options.join("|");
            assert!(for_clang.starts_with("-cl-std=CL2.0|-D|N=4|-DM=1 + 2|"));
            assert!(!for_clang.contains("intel"));
            assert_eq!((code.standard(), code.optimisation_level()), (200, "-O1"));

            let for_driver = kernel.options_for_module();
            assert!(for_driver.ends_with("-cl-intel-no-spill") && !for_driver.contains("-D"));
            assert_eq!(
                kernel.options_for_source(false),
                "-cl-std=CL2.0 -D N=4 -DM=\"1 + 2\" -cl-mad-enable -cl-intel-no-spill -O1"
            );
        }
    }
}
