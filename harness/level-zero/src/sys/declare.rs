//! The macro that declares a set of Level Zero's functions.

/// Declares a struct from lines of the form `Table[slot] function(parameters);`. Each function gets
/// a field that holds its pointer, and a method that calls it.
macro_rules! declare_functions {
    (
        $(#[$doc:meta])* $api:ident:
        $($table:ident[$index:literal] $name:ident($($parameter:ident: $ty:ty),* $(,)?);)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $api {
            $(pub $name: Option<unsafe extern "C" fn($($ty),*) -> Code>,)*
        }

        impl $api {
            /// # Safety
            /// `library` must be a Level Zero loader, and must stay loaded for as long as the
            /// result is used.
            pub(crate) unsafe fn load(library: &libloading::Library) -> Self {
                // SAFETY: in a loader, each of these names is a function of this type.
                unsafe {
                    Self {
                        $($name: library.get(stringify!($name)).ok().map(|symbol| *symbol),)*
                    }
                }
            }

            $(
                /// # Safety
                /// The arguments must meet what the specification asks of this function's callers.
                #[allow(clippy::too_many_arguments)]
                pub unsafe fn $name(&self, $($parameter: $ty),*) -> Result<()> {
                    let code = match self.$name {
                        // SAFETY: the caller promises that the arguments meet the specification.
                        Some(function) => unsafe { function($($parameter),*) },
                        None => Code::ERROR_UNSUPPORTED_FEATURE,
                    };
                    match code {
                        Code::SUCCESS => Ok(()),
                        code => Err(Error { function: stringify!($name), code }),
                    }
                }
            )*
        }

        /// Each function's name, table and slot, and the types of its parameters.
        #[cfg(test)]
        pub(super) const FUNCTIONS: &[(&str, &str, usize, &[&str])] =
            &[$((stringify!($name), stringify!($table), $index, &[$(stringify!($ty)),*])),*];
    };
}
pub(super) use declare_functions;
