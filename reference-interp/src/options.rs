//! The settings of a run, including what the device is known to do with floats.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use crate::launch::StoredAddress;

/// The settings of a run. Start from the default, and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The size of a sub-group, from 1 to 64, where the kernel requires none.
    pub sub_group_size: u32,
    /// The most instructions that one work-group may execute. An instruction that several
    /// work-items execute together counts once.
    pub step_limit: u64,
    /// The most threads to use. No result depends on it.
    pub threads: usize,
    /// Whether to remember which work-item wrote each byte, for
    /// [`Outcome::writer`](crate::Outcome::writer).
    pub record_writers: bool,
    /// The global id of a work-item whose instructions are listed with their values.
    pub trace: Option<[u64; 3]>,
    /// What the device may do with floats. Only [`allowed`](crate::allowed) uses this.
    pub float_rules: FloatRules,
    /// A way to end the run early.
    pub cancellation: Option<Cancellation>,
    /// The addresses that the buffers hold at the start.
    pub stored_addresses: Vec<StoredAddress>,
    /// Whether to go on after a data race, in the reference's own order of work-items. No device is
    /// bound to that result: see [`Outcome::is_undefined`](crate::Outcome::is_undefined).
    pub allows_races: bool,
    /// Whether to go on after a broken `restrict` promise, in the same way.
    pub allows_broken_restrict: bool,
    /// Whether to look for memory that is accessed as several types, for
    /// [`Outcome::puns_shared_memory`](crate::Outcome::puns_shared_memory). This is slow.
    pub finds_type_punning: bool,
    #[doc(hidden)]
    pub tuning: Tuning,
}

/// A callback that a run polls, from any of its threads, to learn whether it should stop.
#[derive(Clone)]
pub struct Cancellation(Arc<dyn Fn() -> bool + Send + Sync + RefUnwindSafe>);

impl Cancellation {
    /// Once `is_cancelled` returns true, the run ends with
    /// [`DiagnosisKind::Cancelled`](crate::DiagnosisKind::Cancelled). The callback is called as a
    /// launch starts, and then about every 65,000 instructions, summed over work-items.
    pub fn new(is_cancelled: impl Fn() -> bool + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Self(Arc::new(is_cancelled))
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0()
    }
}

impl fmt::Debug for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cancellation").finish_non_exhaustive()
    }
}

/// Settings that change the speed of a run and nothing else. They exist for the tests that check
/// this, and are not part of the stable API.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The number of lanes that a batch should have.
    pub lanes: u64,
    /// Whether to use the vector instructions that not every processor has.
    pub vectors: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sub_group_size: 16,
            step_limit: 50_000_000,
            threads: 1,
            record_writers: false,
            trace: None,
            float_rules: FloatRules::default(),
            cancellation: None,
            stored_addresses: Vec::new(),
            allows_races: false,
            allows_broken_restrict: false,
            finds_type_punning: false,
            tuning: Tuning {
                lanes: 512,
                vectors: true,
            },
        }
    }
}

/// The relaxations of float arithmetic that a device and its build options add to those of the
/// specification. By default there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FloatRules {
    /// 16-bit denormals may become zero.
    pub flushes_f16: bool,
    /// 32-bit denormals may become zero.
    pub flushes_f32: bool,
    /// 64-bit denormals may become zero.
    pub flushes_f64: bool,
    /// The device has OpenCL's embedded profile, whose functions are less accurate.
    pub embedded_profile: bool,
    /// The device has the embedded profile, and rounds 32-bit arithmetic toward zero.
    pub rounds_f32_toward_zero: bool,
    /// The device has the embedded profile, and no 32-bit infinities and NaNs.
    pub lacks_infinities: bool,
    /// 32-bit division and square root must be correctly rounded.
    pub(crate) correctly_rounded_divide: bool,
    /// A multiplication may be fused with an addition.
    pub(crate) fuses: bool,
    /// A zero may have either sign.
    pub(crate) any_zero: bool,
    /// The compiler may assume that there are no NaNs and no infinities.
    pub(crate) finite_only: bool,
    /// The compiler may rewrite expressions by algebra, and use less accurate functions.
    pub(crate) unsafe_maths: bool,
}

impl FloatRules {
    /// Returns these rules, changed by the `-cl-*` and `-ze-*` options in a driver's command line.
    #[must_use]
    pub fn with_build_options(mut self, options: &str) -> Self {
        for option in options.split_whitespace() {
            let name = option.strip_prefix("-cl-").or(option.strip_prefix("-ze-"));
            if let Some(name) = name {
                self.apply_option(name);
            }
        }
        self
    }

    /// Does as [`Self::with_build_options`], but ignores an option that asks for more accuracy. Use
    /// it for options that the driver never sees, or does not promise to obey.
    #[must_use]
    pub fn loosened_by(self, options: &str) -> Self {
        Self {
            correctly_rounded_divide: self.correctly_rounded_divide,
            ..self.with_build_options(options)
        }
    }

    /// Applies one option, and those that it implies. `name` lacks the `-cl-` or `-ze-`.
    fn apply_option(&mut self, name: &str) {
        match name {
            "denorms-are-zero" => {
                self.flushes_f16 = true;
                self.flushes_f32 = true;
                self.flushes_f64 = true;
            }
            "fp32-correctly-rounded-divide-sqrt" => self.correctly_rounded_divide = true,
            "mad-enable" => self.fuses = true,
            "no-signed-zeros" => self.any_zero = true,
            "finite-math-only" => self.finite_only = true,
            "unsafe-math-optimizations" => {
                self.apply_option("no-signed-zeros");
                self.apply_option("mad-enable");
                self.apply_option("denorms-are-zero");
                self.unsafe_maths = true;
            }
            "fast-relaxed-math" => {
                self.apply_option("finite-math-only");
                self.apply_option("unsafe-math-optimizations");
            }
            _ => {}
        }
    }
}
