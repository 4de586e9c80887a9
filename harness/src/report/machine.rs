//! Collects facts about this machine, mostly those that an issue tracker's form asks for.

use std::process::Command;
use std::{env, fs};

use crate::text;

/// Boot parameters can be private, so only those that start with one of these are given.
const GPU_PARAMETER_PREFIXES: [&str; 4] = ["i915.", "xe.", "intel_iommu", "iommu"];
const GPU_KERNEL_MODULES: [&str; 2] = ["i915", "xe"];
/// The vector extensions of x86, widest first.
const VECTOR_EXTENSIONS: [&str; 3] = ["avx512f", "avx2", "avx"];
/// The PCI classes of VGA, 3D and other display controllers.
const DISPLAY_CLASSES: [&str; 3] = ["0300", "0302", "0380"];
/// A package counts as part of the driver if its name contains one of these.
const DRIVER_PACKAGE_WORDS: [&str; 7] = [
    "igc",
    "gmm",
    "opencl",
    "level-zero",
    "ocloc",
    "libze",
    "pocl",
];

/// Returns the name and release of the Linux distribution.
pub fn distribution() -> String {
    let release = read_trimmed("/etc/os-release");
    let name = release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="))
        .unwrap_or("unknown");
    name.trim_matches('"').to_owned()
}

/// Names the processor and its widest vectors, on which a CPU runtime's code depends.
pub fn processor() -> String {
    let info = read_trimmed("/proc/cpuinfo");
    let field = |name: &str| {
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        let found = fields.find(|(key, _)| key.trim() == name);
        found.map_or("unknown", |(_, value)| value.trim())
    };
    let flags: Vec<&str> = field("flags").split(' ').collect();
    let vectors = VECTOR_EXTENSIONS.iter().find(|name| flags.contains(name));
    format!(
        "{}, family {}, model {}, with {}",
        field("model name"),
        field("cpu family"),
        field("model"),
        vectors.unwrap_or(&"no AVX")
    )
}

/// Describes the Linux kernel: its release, and its boot parameters and modules for the GPU.
pub fn linux_kernel() -> String {
    let command_line = read_trimmed("/proc/cmdline");
    let parameters: Vec<&str> = command_line
        .split(' ')
        .filter(|parameter| is_gpu_parameter(parameter))
        .collect();

    let loaded_modules = read_trimmed("/proc/modules");
    let modules: Vec<&str> = loaded_modules
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|name| GPU_KERNEL_MODULES.contains(name))
        .collect();

    format!(
        "{}\nboot parameters for the GPU: {}\nmodules: {}",
        read_trimmed("/proc/sys/kernel/osrelease"),
        words_or_none(&parameters),
        words_or_none(&modules)
    )
}

/// Lists the device files of the GPUs.
pub fn dri_devices() -> String {
    command_output("ls", &["-lnR", "/dev/dri"])
}

/// Describes the display controllers on the PCI bus.
pub fn pci_devices() -> String {
    let listings = DISPLAY_CLASSES
        .map(|class| command_output("lspci", &["-vvv", "-k", "-d", &format!("::{class}")]));
    listings.join("\n").trim().to_owned()
}

/// Lists the installed packages that are part of a GPU or OpenCL driver.
pub fn driver_packages() -> String {
    let debian_packages = command_output("dpkg-query", &["--show"]);
    let rpm_packages = command_output("rpm", &["-qa"]);
    let packages = format!("{debian_packages}\n{rpm_packages}");
    let of_drivers = packages
        .lines()
        .filter(|line| DRIVER_PACKAGE_WORDS.iter().any(|word| line.contains(word)));
    text::joined(of_drivers, "\n")
}

/// Returns the user's name from each place that records it.
pub fn user_names() -> Vec<String> {
    let mut names = Vec::new();
    for variable in ["USER", "LOGNAME"] {
        if let Ok(name) = env::var(variable) {
            names.push(name);
        }
    }
    names.push(command_output("id", &["-un"]));
    names
}

pub fn host_name() -> String {
    read_trimmed("/proc/sys/kernel/hostname")
}

fn is_gpu_parameter(parameter: &str) -> bool {
    GPU_PARAMETER_PREFIXES
        .iter()
        .any(|prefix| parameter.starts_with(prefix))
}

fn words_or_none(words: &[&str]) -> String {
    if words.is_empty() {
        "none".to_owned()
    } else {
        words.join(" ")
    }
}

/// Returns what a program prints, which is nothing if the program is absent.
fn command_output(program: &str, args: &[&str]) -> String {
    match Command::new(program).args(args).env("LC_ALL", "C").output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        Err(_) => String::new(),
    }
}

/// Returns the text of a file, which is empty if the file cannot be read.
fn read_trimmed(path: &str) -> String {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.trim().to_owned()
}
