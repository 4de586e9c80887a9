//! Loaders and drivers, as the command meets them.

mod faulty_drivers;
mod intel_driver;
mod loaders;
mod opencl;
mod replay;
mod repro;
mod support;
mod virtual_gpu;
