//! Modules: how they are built, loaded and linked.

use std::ffi::CString;
use std::sync::{Arc, Mutex};

use super::handles::Table;
use super::heap::{self, Allocation};
use super::{ZeResult, service};
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::modules as tracked;
use crate::in_program::{Handle, lock};
use crate::protocol::virtual_gpu::{self, Built, Request};

pub(super) static MODULES: Table<Module> = Table::new();
pub(super) static BUILD_LOGS: Table<String> = Table::new();

pub(super) struct Module {
    /// There is one for each input that has kernels. A dynamic link replaces them.
    parts: Mutex<Vec<Arc<Part>>>,
    /// The program keeps pointers to these.
    pub(super) kernel_names: Vec<CString>,
}

/// Machine code in zediff. It lives as long as any kernel or command that is made of it.
pub(super) struct Part {
    pub(super) code: virtual_gpu::Module,
    /// The memory of its variables.
    pub(super) sections: Vec<Arc<Allocation>>,
}

impl Part {
    fn new(code: virtual_gpu::Module) -> ZeResult<Arc<Part>> {
        let mut part = Part {
            code,
            sections: Vec::new(),
        };
        for section in std::mem::take(&mut part.code.sections) {
            part.sections.push(heap::add_section(&section)?);
        }
        Ok(Arc::new(part))
    }

    fn has_same_kernels(&self, other: &Part) -> bool {
        let names = self.code.kernels.iter().map(|it| &it.name);
        let other_names = other.code.kernels.iter().map(|it| &it.name);
        names.eq(other_names)
    }

    pub(super) fn position_of(&self, kernel: &str) -> Option<usize> {
        self.code.kernels.iter().position(|it| it.name == kernel)
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        for section in &self.sections {
            // The program may have freed it itself.
            let _ = heap::free(section.start);
        }
        service::tell(Request::Destroy(self.code.id));
    }
}

/// Has zediff build or load machine code. The log is set even if that fails.
fn make_parts(request: Request, log: &mut String) -> ZeResult<Vec<Arc<Part>>> {
    let built: Built = service::ask(request)?;
    *log = built.log;
    check(built.status)?;
    built.modules.into_iter().map(Part::new).collect()
}

impl Module {
    pub(super) fn create(request: Request, log: &mut String) -> ZeResult<Module> {
        let parts = make_parts(request, log)?;
        let kernels = parts.iter().flat_map(|part| &part.code.kernels);
        let names = kernels.map(|kernel| CString::new(kernel.name.as_str()).unwrap_or_default());
        Ok(Module {
            kernel_names: names.collect(),
            parts: Mutex::new(parts),
        })
    }

    pub(super) fn parts(&self) -> Vec<Arc<Part>> {
        lock(&self.parts).clone()
    }

    pub(super) fn has_imports(&self) -> bool {
        let parts = lock(&self.parts);
        parts.iter().any(|part| part.code.missing_import.is_some())
    }
}

/// Gives each module that has imports the code of `linked`, in which they are resolved.
pub(super) fn link(handles: &[Handle], linked: &tracked::Module, log: &mut String) -> ZeResult {
    let modules = handles.iter().map(|&handle| MODULES.get(handle));
    let mut modules: Vec<_> = modules.collect::<ZeResult<_>>()?;
    modules.retain(|module| module.has_imports());
    if modules.is_empty() {
        return Ok(());
    }

    let parts = make_parts(Request::Build(linked.build), log);
    let parts = parts.map_err(|_| ZE_RESULT_ERROR_MODULE_LINK_FAILURE)?;
    if let Some(symbol) = parts.iter().find_map(|it| it.code.missing_import.as_ref()) {
        *log += &format!("\nerror: no module defines `{symbol}`");
        return Err(ZE_RESULT_ERROR_MODULE_LINK_FAILURE);
    }
    for module in modules {
        for own in lock(&module.parts).iter_mut() {
            if let Some(new) = parts.iter().find(|new| new.has_same_kernels(own)) {
                *own = Arc::clone(new);
            }
        }
    }
    Ok(())
}
