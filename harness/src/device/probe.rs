//! Asks a driver's own front end which macros it defines, with a kernel that holds their texts.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use sha2::{Digest, Sha256};
use zediff_reference::{Address, Argument, Launch, Needs};

use super::canary::Canary;
use super::{Device, DeviceBuffer, DeviceCall, DeviceOutcome, Job, Stage};
use crate::case::Macros;
use crate::case::macros::{Definition, is_identifier};
use crate::memory_kind::MemoryKind;

const ENTRY: &str = "zediff_probe";
const MAX_ANSWER_BYTES: usize = 256 << 10;

/// A question to one device.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MacroProbe {
    pub names: BTreeSet<String>,
    /// The options for the driver, which may define macros themselves.
    pub options: String,
}

impl MacroProbe {
    /// Returns every name with its definition, or else the outcome that gave no answer.
    pub fn ask(&self, device: &mut dyn Device, timeout: Duration) -> Result<Macros, DeviceOutcome> {
        // Other threads may use the device too, so a hash of the question marks its answer.
        let hash = Sha256::digest(format!("{:?}{}", self.names, self.options));
        let marker = format!("zediff-{}", hex::encode(&hash[..8]));
        let source = self.source(&marker);
        let canary = Canary::new();
        let room = vec![0; MAX_ANSWER_BYTES];
        let mut job = Job {
            source: Some(&source),
            build_options: &self.options,
            calls: vec![DeviceCall {
                entry: ENTRY,
                needs: Cow::Owned(Needs::default()),
                launch: Launch::linear(1, 1),
                arguments: Cow::Borrowed(&[Argument::Pointer(Address {
                    buffer: 0,
                    offset: 0,
                })]),
            }],
            buffers: vec![DeviceBuffer {
                bytes: &room,
                memory: MemoryKind::Device,
            }],
            ..canary.job(timeout)
        };

        let answer = match device.run(&job).outcome {
            DeviceOutcome::Ran(mut execution) => execution.buffers.remove(0).into_vec(),
            // A device that runs nothing still has the text among the data of its machine code.
            DeviceOutcome::Built { .. } | DeviceOutcome::Unsupported(_) => {
                job.stage = Stage::Build;
                match device.run(&job).outcome {
                    DeviceOutcome::Built { .. } => {
                        device.artifacts().unwrap_or_default().machine_code
                    }
                    outcome => return Err(outcome),
                }
            }
            outcome => return Err(outcome),
        };
        self.read(&String::from_utf8_lossy(&answer), &marker)
            .ok_or_else(|| DeviceOutcome::Unsupported("the answer is missing".to_owned()))
    }

    /// Writes a kernel that copies out a line `NAME=(TEXT)` for each macro that is defined. The
    /// brackets let a text have commas.
    fn source(&self, marker: &str) -> String {
        let mut source = format!(
            "#define ZEDIFF_QUOTE(text) #text\n\
             #define ZEDIFF_EXPAND(name) ZEDIFF_QUOTE((name))\n\
             __constant char zediff_answer[] = \"{marker}\\n\"\n"
        );
        for name in &self.names {
            source +=
                &format!("#ifdef {name}\n\"{name}=\" ZEDIFF_EXPAND({name}) \"\\n\"\n#endif\n");
        }
        source += &format!(
            "\"{marker}\\n\";\n\
             __kernel void {ENTRY}(__global char *zediff_out) {{\n\
             size_t zediff_at = get_global_id(0);\n\
             for (; zediff_at < sizeof zediff_answer && zediff_at < {MAX_ANSWER_BYTES}; zediff_at++)\n\
             zediff_out[zediff_at] = zediff_answer[zediff_at];\n\
             }}\n"
        );
        source
    }

    fn read(&self, answer: &str, marker: &str) -> Option<Macros> {
        let separator = format!("{marker}\n");
        let (_, rest) = answer.split_once(&separator)?;
        let (lines, _) = rest.split_once(&separator)?;

        let undefined = |name: &String| (name.clone(), Definition::Undefined);
        let mut macros = Macros(self.names.iter().map(undefined).collect());
        for line in lines.lines() {
            let (name, text) = line.strip_suffix(')')?.split_once("=(")?;
            *macros.0.get_mut(name)? = definition(text.trim());
        }
        Some(macros)
    }
}

/// A text that still has names in it may mean nothing to another compiler.
fn definition(text: &str) -> Definition {
    let mut words = text.split('"').step_by(2).flat_map(|part| {
        part.split(|next: char| !next.is_ascii_alphanumeric() && !"_.".contains(next))
    });
    if words.any(is_identifier) {
        Definition::Opaque
    } else {
        Definition::Text(text.to_owned())
    }
}
