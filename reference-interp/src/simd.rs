//! The choice of vector instructions, made at run time so that one binary serves every processor.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Simd(InstructionSet);

/// A set is chosen only once the processor is known to have all that its function below enables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InstructionSet {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Simd {
    /// Chooses the best instructions that this processor has if `allow_extensions` is set, and
    /// otherwise those that every processor of its architecture has.
    pub fn choose(allow_extensions: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        if allow_extensions && has_avx2() {
            return Self(if has_avx512() {
                InstructionSet::Avx512
            } else {
                InstructionSet::Avx2
            });
        }
        Self(InstructionSet::Baseline)
    }

    /// Runs `work`. Whatever is inlined into it is compiled once for each instruction set, so it
    /// should hold only hot code, and call out for the rare cases.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        match self.0 {
            InstructionSet::Baseline => with_baseline(work),
            // SAFETY: `choose` has found each feature that the function enables.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: `choose` has found each feature that the function enables.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { with_avx512(work) },
        }
    }
}

#[inline(never)]
fn with_baseline<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(target_arch = "x86_64")]
fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512bw")
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512vl,avx512dq,avx512bw")]
fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}
