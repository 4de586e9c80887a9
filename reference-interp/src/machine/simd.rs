//! The choice of vector instructions, made at run time so that one binary serves every processor.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Simd {
    /// Set only once the processor is known to have all that `with_avx2` enables.
    avx2: bool,
}

impl Simd {
    /// Chooses the best instructions that this processor has if `allow_extensions` is set, and
    /// otherwise those that every processor of its architecture has.
    pub fn choose(allow_extensions: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        Self {
            avx2: avx2 && allow_extensions,
        }
    }

    /// Runs `work`. Whatever is inlined into it is compiled once for each instruction set, so it
    /// should hold only hot code, and call out for the rare cases.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.avx2 {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
            fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            // SAFETY: `avx2` is set only by `choose`, which has found each of these features.
            return unsafe { with_avx2(work) };
        }
        work()
    }
}
