//! The driver's end of its private [extension](crate::extension).

use std::ffi::c_void;

use crate::compiler::Compiler;
use crate::driver::state::lock_state;
use crate::driver::validate::c_array;
use crate::extension::{Receive, Request};

/// Answers one encoded request. A request that cannot be decoded gets no reply.
pub unsafe extern "C" fn exchange(
    request: *const u8,
    size: usize,
    receive: Receive,
    receiver: *mut c_void,
) {
    // SAFETY: the caller passes the address and the length of a slice.
    let Some(request) = (unsafe { c_array(request, size) }) else {
        return;
    };
    let Ok(request) = postcard::from_bytes(request) else {
        return;
    };
    let Ok(reply) = encode_reply(request) else {
        return;
    };
    // SAFETY: the callback and its receiver come from one caller, and the reply outlives the call.
    unsafe { receive(receiver, reply.as_ptr(), reply.len()) };
}

fn encode_reply(request: Request) -> postcard::Result<Vec<u8>> {
    let mut state = lock_state();
    match request {
        Request::ChooseCompiler(prefix) => {
            let reply = match Compiler::open_for_emulator(prefix.as_deref(), state.target) {
                Ok(compiler) => Ok(&state.compiler.insert(compiler).versions),
                Err(reason) => Err(reason),
            };
            postcard::to_stdvec(&reply)
        }
        Request::ChooseTarget(target) => {
            state.target = target;
            state.compiler = None;
            postcard::to_stdvec(&())
        }
        Request::SetLimits(limits) => {
            state.limits = limits;
            postcard::to_stdvec(&())
        }
        Request::SetBuildTime(time) => {
            state.build_time = Some(time);
            postcard::to_stdvec(&())
        }
        Request::CompileSource { source, options } => {
            postcard::to_stdvec(&state.compile_source(&source, &options))
        }
        Request::TakeNotes => postcard::to_stdvec(&std::mem::take(&mut state.notes)),
    }
}
