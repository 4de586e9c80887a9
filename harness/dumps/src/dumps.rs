//! The files that IGC writes under `ShaderDumpEnableAll`.
//!
//! The name of each starts with a hash of its module. The IR around a pass is in a file such as
//! `OCL_asm698f_0016_Unify_after_BIImport.ll`, whose number gives its place in the order.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::llvm::{Module, without_metadata};
use crate::place::Site;

/// What stands in place of a pass's name for the IR that no pass has touched.
pub const READER: &str = "SPIR-V reader";

/// The dumps of one build.
pub struct Dumps {
    /// Every file, in the order of the names.
    files: Vec<(String, PathBuf)>,
}

/// The IR as a pass left it.
pub struct Snapshot {
    pub pass: String,
    pub text: String,
}

/// A dump of the IR before or after a pass.
pub struct PassFile<'d> {
    pub pass: &'d str,
    pub is_before: bool,
    pub path: &'d Path,
}

/// The files that the code generator wrote for one kernel, at one SIMD width.
pub struct Generated {
    /// What the names of the files start with.
    pub stem: String,
    /// The vISA of the kernel, and then of each function that it calls.
    pub visa: Vec<String>,
    /// The IR, with the number of its first vISA instruction on each line.
    pub numbered_ir: String,
    /// The machine code, with the number of its vISA instruction on each line.
    pub assembly: String,
}

impl Dumps {
    /// Lists a folder into which IGC has dumped the build of one module.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            files.push((
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            ));
        }
        files.sort();
        Ok(Self { files })
    }

    pub(crate) fn ending_in(&self, suffix: &str) -> impl DoubleEndedIterator<Item = &Path> {
        let files = self.files.iter();
        files
            .filter(move |(name, _)| name.ends_with(suffix))
            .map(|(_, path)| path.as_path())
    }

    /// Whether IGC has dumped anything, which a driver with another compiler never does.
    pub fn exist(&self) -> bool {
        self.files.iter().any(|(name, _)| name.starts_with("OCL_"))
    }

    /// Returns when the last of the files was written.
    pub fn last_written(&self) -> Option<SystemTime> {
        let modified = |(_, path): &(String, PathBuf)| fs::metadata(path).ok()?.modified().ok();
        self.files.iter().filter_map(modified).max()
    }

    pub(crate) fn passes(&self) -> Vec<PassFile<'_>> {
        let mut numbered = Vec::new();
        for (name, path) in &self.files {
            let parts: Vec<&str> = name.trim_end_matches(".ll").splitn(6, '_').collect();
            if let [_, _, number, _, when @ ("before" | "after"), pass] = parts[..]
                && let Ok(number) = number.parse::<u32>()
            {
                let is_before = when == "before";
                numbered.push((
                    number,
                    PassFile {
                        pass,
                        is_before,
                        path,
                    },
                ));
            }
        }
        numbered.sort_by_key(|(number, _)| *number);
        numbered.into_iter().map(|(_, file)| file).collect()
    }

    /// Returns the IR that the reader made, and then that of each pass that changed the code.
    pub(crate) fn snapshots(&self) -> io::Result<Vec<Snapshot>> {
        let mut files = Vec::new();
        files.extend(
            self.ending_in("_beforeUnification.ll")
                .map(|path| (READER, path))
                .take(1),
        );
        let after_passes = self.passes().into_iter().filter(|file| !file.is_before);
        files.extend(after_passes.map(|file| (file.pass, file.path)));

        let mut snapshots = Vec::new();
        let mut last_hash = None;
        for (pass, path) in files {
            let text = read(path)?;
            let hash = Some(hash_of_code(&text));
            // A pass over the call graph dumps single functions, without their types.
            if text.contains("\ntarget triple") && hash != last_hash {
                last_hash = hash;
                let pass = pass.to_owned();
                snapshots.push(Snapshot { pass, text });
            }
        }
        Ok(snapshots)
    }

    /// Returns the line that debug information gives an instruction, which was found in another
    /// build of the same module.
    pub fn line_of(&self, site: &Site) -> Option<u32> {
        let passes = self.passes().into_iter();
        let mut paths = Vec::from_iter(passes.filter(|it| it.pass == site.pass).map(|it| it.path));
        if site.pass == READER {
            paths.extend(self.ending_in("_beforeUnification.ll"));
        }
        paths.into_iter().rev().find_map(|path| {
            let text = read(path).ok()?;
            Module::new(&text).line_of_instruction(&site.function, &site.text)
        })
    }

    /// Lists the finalizer's dumps of one kernel, each with the pass before it. IGC 2 names them as
    /// it does the kernel's other files, and IGC 1 after the kernel, as in `k.027.after.LVN.g4`.
    pub(crate) fn finalizer_passes(&self, stem: &str, kernel: &str) -> Vec<(&str, &Path)> {
        let mut passes = Vec::new();
        for (name, path) in &self.files {
            if let [start, _, "after", pass, .., "g4"] = Vec::from_iter(name.split('.'))[..]
                && [stem, kernel].contains(&start)
            {
                passes.push((pass, path.as_path()));
            }
        }
        passes
    }

    /// IGC may compile a kernel again after it has spilled, and keep either result, so there may be
    /// several. The latest comes first.
    pub(crate) fn generated(&self, kernel: &str, simd_size: u32) -> io::Result<Vec<Generated>> {
        let heading = format!(".kernel \"{kernel}\"");
        let width = format!("_simd{simd_size}_");
        let mut found = Vec::new();
        for (name, path) in self.files.iter().rev() {
            let Some(stem) = name
                .strip_suffix(".visaasm")
                .filter(|it| it.contains(&width))
            else {
                continue;
            };
            let mut visa = vec![read(path)?];
            if !visa[0].lines().any(|line| line.trim_end() == heading) {
                continue;
            }
            for (other, path) in &self.files {
                if other.starts_with(&format!("{stem}_f")) && other.ends_with(".visaasm") {
                    visa.push(read(path)?);
                }
            }
            // A width that the finalizer gave up on has no machine code.
            if let Ok(assembly) = read(&path.with_extension("asm")) {
                found.push(Generated {
                    stem: stem.to_owned(),
                    visa,
                    numbered_ir: read(&path.with_extension("visa.ll")).unwrap_or_default(),
                    assembly,
                });
            }
        }
        Ok(found)
    }
}

pub fn read(path: &Path) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// Hashes the functions and the variables of a dump. The long tables of the maths library count
/// only by their lengths.
fn hash_of_code(text: &str) -> u64 {
    const LONGEST_HASHED_LINE: usize = 4096;

    let mut hasher = DefaultHasher::new();
    for line in text.lines() {
        if line.starts_with('@') && line.len() > LONGEST_HASHED_LINE {
            line.rfind([']', '}']).hash(&mut hasher);
        } else if line.starts_with([' ', '@']) || line.starts_with("define ") {
            without_metadata(line).hash(&mut hasher);
        }
    }
    hasher.finish()
}
