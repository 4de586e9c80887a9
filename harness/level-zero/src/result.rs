//! Result codes, each with its name and its meaning.

use std::fmt;

/// A `ze_result_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(pub u32);

macro_rules! codes {
    ($($name:ident = $value:literal, $meaning:literal;)*) => {
        impl Code {
            $(#[doc = concat!("Means: ", $meaning, ".")] pub const $name: Self = Self($value);)*

            /// Each code, with its name in C and its meaning.
            pub(crate) const KNOWN: &[(Self, &str, &str)] =
                &[$((Self::$name, concat!("ZE_RESULT_", stringify!($name)), $meaning)),*];
        }
    };
}

codes! {
    SUCCESS = 0, "the call succeeded";
    NOT_READY = 1, "the work has not finished";
    ERROR_DEVICE_LOST = 0x7000_0001, "the device hung, was reset or was removed";
    ERROR_OUT_OF_HOST_MEMORY = 0x7000_0002, "the host has too little memory";
    ERROR_OUT_OF_DEVICE_MEMORY = 0x7000_0003, "the device has too little memory";
    ERROR_MODULE_BUILD_FAILURE = 0x7000_0004, "the module did not build";
    ERROR_MODULE_LINK_FAILURE = 0x7000_0005, "the modules did not link";
    ERROR_DEVICE_REQUIRES_RESET = 0x7000_0006, "the device must be reset";
    ERROR_DEVICE_IN_LOW_POWER_STATE = 0x7000_0007, "the device is in a low-power state";
    ERROR_INSUFFICIENT_PERMISSIONS = 0x7001_0000, "this user may not do that";
    ERROR_NOT_AVAILABLE = 0x7001_0001, "the resource is in use or was removed";
    ERROR_DEPENDENCY_UNAVAILABLE = 0x7002_0000, "something that the driver needs is not installed";
    WARNING_DROPPED_DATA = 0x7002_0001, "data may have been dropped";
    ERROR_UNINITIALIZED = 0x7800_0001, "no driver is initialised, or none found a device";
    ERROR_UNSUPPORTED_VERSION = 0x7800_0002, "the driver lacks this version of the API";
    ERROR_UNSUPPORTED_FEATURE = 0x7800_0003, "the driver lacks this feature";
    ERROR_INVALID_ARGUMENT = 0x7800_0004, "an argument is not valid";
    ERROR_INVALID_NULL_HANDLE = 0x7800_0005, "a handle is not valid";
    ERROR_HANDLE_OBJECT_IN_USE = 0x7800_0006, "the object is still in use";
    ERROR_INVALID_NULL_POINTER = 0x7800_0007, "a pointer is null";
    ERROR_INVALID_SIZE = 0x7800_0008, "a size is not valid";
    ERROR_UNSUPPORTED_SIZE = 0x7800_0009, "a size is beyond the device";
    ERROR_UNSUPPORTED_ALIGNMENT = 0x7800_000a, "an alignment is beyond the device";
    ERROR_INVALID_SYNCHRONIZATION_OBJECT = 0x7800_000b, "an event or fence is in the wrong state";
    ERROR_INVALID_ENUMERATION = 0x7800_000c, "an enumerator is not valid";
    ERROR_UNSUPPORTED_ENUMERATION = 0x7800_000d, "the device lacks what an enumerator asks for";
    ERROR_UNSUPPORTED_IMAGE_FORMAT = 0x7800_000e, "the device lacks this image format";
    ERROR_INVALID_NATIVE_BINARY = 0x7800_000f, "the machine code is not for this device";
    ERROR_INVALID_GLOBAL_NAME = 0x7800_0010, "the module has no variable of that name";
    ERROR_INVALID_KERNEL_NAME = 0x7800_0011, "the module has no kernel of that name";
    ERROR_INVALID_FUNCTION_NAME = 0x7800_0012, "the module has no function of that name";
    ERROR_INVALID_GROUP_SIZE_DIMENSION = 0x7800_0013,
        "the group size does not suit the kernel or the device";
    ERROR_INVALID_GLOBAL_WIDTH_DIMENSION = 0x7800_0014,
        "the launch does not suit the kernel or the device";
    ERROR_INVALID_KERNEL_ARGUMENT_INDEX = 0x7800_0015, "the kernel has no such argument";
    ERROR_INVALID_KERNEL_ARGUMENT_SIZE = 0x7800_0016,
        "the argument's size differs from the parameter's";
    ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE = 0x7800_0017,
        "an attribute does not suit the kernel or the device";
    ERROR_INVALID_MODULE_UNLINKED = 0x7800_0018,
        "the module imports something that nothing provides";
    ERROR_INVALID_COMMAND_LIST_TYPE = 0x7800_0019, "the command list does not suit the queue";
    ERROR_OVERLAPPING_REGIONS = 0x7800_001a, "the two sides of a copy overlap";
    WARNING_ACTION_REQUIRED = 0x7800_001b, "a further action is needed to finish this one";
    EXP_ERROR_DEVICE_IS_NOT_VERTEX = 0x7ff0_0001, "the device is not a vertex of a fabric";
    EXP_ERROR_VERTEX_IS_NOT_DEVICE = 0x7ff0_0002, "the fabric's vertex is not a device";
    EXP_ERROR_REMOTE_DEVICE = 0x7ff0_0003, "the fabric's vertex is a remote device";
    ERROR_UNKNOWN = 0x7fff_fffe, "an internal error of the driver";
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::KNOWN.iter().find(|(code, ..)| code == self) {
            Some((_, name, meaning)) => write!(f, "{name} ({:#x}: {meaning})", self.0),
            None => write!(
                f,
                "{:#x} (a code newer than zediff; look it up in ze_api.h)",
                self.0
            ),
        }
    }
}

/// A call that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{function} returned {code}")]
pub struct Error {
    /// The function's name in C.
    pub function: &'static str,
    /// The code that the function returned.
    pub code: Code,
}

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_has_the_name_and_the_meaning_of_its_code() {
        let error = Error {
            function: "zeKernelCreate",
            code: Code(2_013_265_944),
        };
        assert_eq!(
            error.to_string(),
            "zeKernelCreate returned ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED \
             (0x78000018: the module imports something that nothing provides)"
        );
    }
}
