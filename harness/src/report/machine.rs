//! What a tracker's form asks about this machine, and what a public report must not give away of it.

use std::process::Command;
use std::{env, fs};

use regex_lite::Regex;

use crate::text;

/// Boot parameters can be private, so only these are given.
const GPU_PARAMETERS: [&str; 4] = ["i915.", "xe.", "intel_iommu", "iommu"];
const PACKAGES: [&str; 7] = [
    "igc",
    "gmm",
    "opencl",
    "level-zero",
    "ocloc",
    "libze",
    "pocl",
];

/// Nothing, if the program is absent or fails.
fn output(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).env("LC_ALL", "C").output();
    output
        .map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned())
        .unwrap_or_default()
}

fn read(path: &str) -> String {
    fs::read_to_string(path)
        .unwrap_or_default()
        .trim()
        .to_owned()
}

pub fn distribution() -> String {
    let release = read("/etc/os-release");
    release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="))
        .unwrap_or("unknown")
        .trim_matches('"')
        .to_owned()
}

pub fn kernel() -> String {
    let (boot, modules) = (read("/proc/cmdline"), read("/proc/modules"));
    let parameters = boot.split(' ').filter(|parameter| {
        GPU_PARAMETERS
            .iter()
            .any(|start| parameter.starts_with(start))
    });
    let drivers = modules
        .lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|name| ["i915", "xe"].contains(name));
    let [parameters, drivers] = [text::joined(parameters, " "), text::joined(drivers, " ")]
        .map(|list| if list.is_empty() { "none".into() } else { list });
    format!(
        "{}\nboot parameters for the GPU: {parameters}\nmodules: {drivers}",
        read("/proc/sys/kernel/osrelease")
    )
}

pub fn dri_devices() -> String {
    output("ls", &["-lnR", "/dev/dri"])
}

/// Of the display controllers.
pub fn pci_devices() -> String {
    ["0300", "0302", "0380"]
        .map(|class| output("lspci", &["-vvv", "-k", "-d", &format!("::{class}")]))
        .join("\n")
        .trim()
        .into()
}

pub fn packages() -> String {
    let listed = output("dpkg-query", &["--show"]) + "\n" + &output("rpm", &["-qa"]);
    text::joined(
        listed
            .lines()
            .filter(|line| PACKAGES.iter().any(|part| line.contains(part))),
        "\n",
    )
}

/// Takes the home folder, the user's name and the host's out of texts.
pub struct Scrubber {
    home: Option<Regex>,
    names: Vec<(Regex, &'static str)>,
}

impl Scrubber {
    pub fn for_this_machine() -> Self {
        let users = ["USER", "LOGNAME"]
            .into_iter()
            .flat_map(env::var)
            .chain([output("id", &["-un"])]);
        Self::new(
            &env::var("HOME").unwrap_or_default(),
            users,
            &read("/proc/sys/kernel/hostname"),
        )
    }

    fn new(home: &str, users: impl Iterator<Item = String>, host: &str) -> Self {
        let pattern = |start: &str, text: &str| {
            Regex::new(&format!(r"{start}{}\b", regex_lite::escape(text)))
                .ok()
                .filter(|_| text.len() > 1)
        };
        let hosts =
            [host, host.split('.').next().unwrap_or(host)].map(|host| (host.to_owned(), "HOST"));
        let names = hosts.into_iter().chain(users.map(|user| (user, "USER")));
        Self {
            home: pattern("", home.trim_end_matches('/')),
            names: names
                .filter_map(|(name, mask)| Some((pattern(r"\b", &name)?, mask)))
                .collect(),
        }
    }

    /// For code, in which a user's name may well be a word with another meaning.
    pub fn paths(&self, text: &str) -> String {
        self.home
            .as_ref()
            .map_or(text.into(), |home| home.replace_all(text, "~"))
            .into_owned()
    }

    pub fn prose(&self, text: &str) -> String {
        self.names
            .iter()
            .fold(self.paths(text), |text, (name, mask)| {
                name.replace_all(&text, *mask).into_owned()
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_go_as_whole_words_only() {
        let scrubber = Scrubber::new(
            "/home/ci/",
            ["ci".to_owned()].into_iter(),
            "rack7.example.org",
        );
        let text =
            "/home/ci/k.cl, /home/city, /scratch/ci/x by ci@rack7 (rack7.example.org): precision";
        assert_eq!(
            scrubber.prose(text),
            "~/k.cl, /home/city, /scratch/USER/x by USER@HOST (HOST): precision"
        );
    }
}
