//! Tests of the command on real loaders, drivers and runtimes, and on the virtual GPU.

mod culprits;
mod faulty_drivers;
mod images;
mod intel_driver;
mod later_gpus;
mod loaders;
mod opencl;
mod replay;
mod repro;
mod run;
mod soundness;
mod source_findings;
mod sources;
mod support;
mod virtual_gpu;
