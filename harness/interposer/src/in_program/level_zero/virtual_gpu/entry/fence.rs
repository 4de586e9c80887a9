//! The table `Fence`.

use super::pointers::{answer_with, descriptor};
use crate::in_program::Handle;
use crate::in_program::level_zero::api::*;
use crate::in_program::level_zero::virtual_gpu::engine;
use crate::in_program::level_zero::virtual_gpu::event::{FENCES, Fence};
use crate::in_program::level_zero::virtual_gpu::list::QUEUES;
use crate::schedule::Flag;

entry_points! {
    fn zeFenceCreate(queue: Handle, desc: *const ze_fence_desc_t, fence: *mut Handle) {
        QUEUES.get(queue)?;
        // SAFETY: the pointers are the program's.
        unsafe {
            let desc = descriptor(desc, ZE_STRUCTURE_TYPE_FENCE_DESC)?;
            let flag = Flag::new(desc.flags & ZE_FENCE_FLAG_SIGNALED != 0);
            answer_with(fence, || Ok(FENCES.add(Fence { queue, flag })))
        }
    }

    fn zeFenceDestroy(fence: Handle) {
        FENCES.remove(fence)
    }

    fn zeFenceHostSynchronize(fence: Handle, nanoseconds: u64) {
        engine::wait(&FENCES.get(fence)?.flag, nanoseconds)
    }

    fn zeFenceQueryStatus(fence: Handle) {
        engine::wait(&FENCES.get(fence)?.flag, 0)
    }

    fn zeFenceReset(fence: Handle) {
        FENCES.get(fence)?.flag.set(false);
        Ok(())
    }
}
