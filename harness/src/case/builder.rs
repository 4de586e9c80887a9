//! Makes a [`Case`] that comes from no file.

use std::collections::BTreeSet;

use zediff_reference::Launch;

use super::{Arg, Buffer, Case, Code, Contents, Expression, KernelSpec};
use crate::element::ElementType;
use crate::memory_kind::MemoryKind;
use crate::source::unplaced;

/// Collects the buffers and arguments of a case, which may be known before its code and its launch.
#[derive(Default)]
pub struct CaseBuilder {
    description: Option<String>,
    args: Vec<Arg>,
    buffers: Vec<Buffer>,
}

impl CaseBuilder {
    pub fn describe(&mut self, description: String) {
        self.description = Some(description);
    }

    pub fn buffer_count(&self) -> usize {
        self.buffers.len()
    }

    /// Adds a buffer, and returns an argument that points to its start.
    pub fn add_buffer(&mut self, buffer: Buffer) -> Arg {
        self.buffers.push(buffer);
        Arg::start_of(self.buffers.len() - 1)
    }

    pub fn add_argument(&mut self, arg: Arg) {
        self.args.push(arg);
    }

    pub fn build(self, code: Code, launch: Launch) -> Case {
        Case {
            description: self.description,
            links: Vec::new(),
            kernel: KernelSpec {
                code: unplaced(code),
                entry: None,
                build_options: String::new(),
                allow: BTreeSet::new(),
                spec_constants: Vec::new(),
                recording: None,
            },
            args: unplaced(self.args.into_iter().map(unplaced).collect()),
            launch: unplaced(launch),
            before: Vec::new(),
            buffers: self.buffers,
            recorded: None,
        }
    }
}

impl Buffer {
    /// Makes a buffer in device memory, which holds no address and of which nothing is expected.
    pub fn new(name: String, ty: ElementType, len: Expression, contents: Contents) -> Self {
        Self {
            name,
            ty,
            len: unplaced(len),
            memory: MemoryKind::Device,
            contents,
            pointers: Vec::new(),
            expect: None,
            tolerance: None,
        }
    }
}
