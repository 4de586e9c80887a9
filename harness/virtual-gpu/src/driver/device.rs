//! The handles of the one driver and its one device.

use zediff_level_zero::Code;
use zediff_level_zero::sys::{ze_device_handle_t, ze_driver_handle_t};

use super::validate::{ZeResult, require};

pub const DRIVER: ze_driver_handle_t = ze_driver_handle_t(1);
pub const DEVICE: ze_device_handle_t = ze_device_handle_t(2);

pub fn check_driver(driver: ze_driver_handle_t) -> ZeResult {
    require(driver == DRIVER, Code::ERROR_INVALID_NULL_HANDLE)
}

pub fn check_device(device: ze_device_handle_t) -> ZeResult {
    require(device == DEVICE, Code::ERROR_INVALID_NULL_HANDLE)
}
