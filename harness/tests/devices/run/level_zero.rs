//! Programs that use Level Zero, over the virtual GPU in both its forms and over Intel's driver.

use super::ProgramFolder;
use crate::support::Need::*;
use crate::support::Runtime::NewPocl;
use crate::support::{
    INTEL_DRIVER_WITHOUT_GPU, assert_contains, lacks, new_loader, repository, virtual_gpu_library,
};

const CIPHER: &str = "pass pass pass pass pass pass diverged";

pub fn building(name: &str) -> Option<ProgramFolder> {
    if lacks(&[CCompiler, Loader, NewLoader, Igc, FrontEnd, Assembler]) {
        return None;
    }
    let folder = ProgramFolder::building(name, "-lze_loader -pthread");
    folder.compile("forms");
    folder.compile("cipher");
    let folder = folder.env("ZE_ENABLE_VALIDATION_LAYER", "1");
    Some(folder.env("ZE_ENABLE_PARAMETER_VALIDATION", "1"))
}

/// Builds a program for Debian's loader and for a new one, with the virtual GPU as their driver.
pub fn with_each_loader(name: &str) -> impl Iterator<Item = ProgramFolder> {
    let loaders = [Some("/usr/lib".into()), new_loader()].into_iter();
    loaders.filter_map(move |loader| {
        let folder = building(name)?.env("LD_LIBRARY_PATH", loader?);
        Some(folder.env("ZE_ENABLE_ALT_DRIVERS", virtual_gpu_library()))
    })
}

impl ProgramFolder {
    /// Makes `NAME.spv` of `NAME.cl`.
    fn compile(&self, name: &str) {
        self.compile_as(name, "CL1.2");
    }

    /// Makes `caller.spv`, whose kernel calls a function of `callee.spv`.
    pub fn compile_caller_and_callee(&self) {
        self.write("callee.cl", "void bump(global int *p) { *p += 1; }");
        self.write(
            "caller.cl",
            "void bump(global int *p);\nkernel void caller(global int *p) { bump(p + get_global_id(0)); }",
        );
        self.compile("callee");
        self.compile("caller");
    }

    pub fn compile_as(&self, name: &str, standard: &str) {
        self.shell(&format!(
            "clang-15 -c -target spir64 -cl-std={standard} -O2 -emit-llvm -Xclang -no-opaque-pointers \
             {name}.cl -o {name}.bc && llvm-spirv-15 --spirv-max-version=1.2 {name}.bc -o {name}.spv"
        ));
    }

    /// Makes the loader take a driver that is built on the virtual GPU.
    fn with_driver_from(self, source: &str) -> Self {
        let library = virtual_gpu_library();
        self.shell(&format!(
            "cc -shared -fPIC '-DVIRTUAL_GPU={library:?}' {source} -Wl,--no-as-needed {library:?} \
             -o driver.so"
        ));
        self.env("ZE_ENABLE_ALT_DRIVERS", "./driver.so")
    }
}

#[test]
fn a_miscompilation_is_found_in_a_program_and_reduced() {
    for folder in with_each_loader("cipher") {
        for (options, device) in [("", "level-zero:0"), ("--device virtual", "virtual")] {
            let run = folder.run_both_ways(&format!("{options} --save saved"), "./cipher");
            assert_eq!(run.stdout, "124 of 128 words differ WRONG\n");
            let finding =
                run.assert(CIPHER, 1)
                    .assert_verdict("decrypt#1", "diverged", "124 of 128");
            assert_eq!(finding["device_id"], device);
            assert_eq!(finding["launch"]["api"], "level-zero");
            assert_eq!(finding["signature"], "diverged:negate+rotate");
            assert!(finding["minimized"]["instructions"].as_u64().unwrap() < 12);

            let report = finding["report"].as_str().unwrap();
            folder
                .zediff(&format!("{report}/case.toml --device replay --no-shrink"))
                .assert("diverged", 1);
            folder
                .zediff("saved --device virtual --no-shrink")
                .assert(CIPHER, 1);
            folder
                .zediff("saved --device recorded")
                .assert(&CIPHER.replace("diverged", "inconclusive"), 2);
        }
    }
}

#[test]
fn a_finding_that_comes_again_shares_its_report_and_is_old_by_its_cause() {
    let Some(folder) = building("cipher") else {
        return;
    };
    let command = "run --device virtual --kernel decrypt -- sh -c './cipher; ./cipher; true'";
    let run = folder.zediff(command);
    run.assert("diverged diverged", 1);
    assert_eq!(run.each("/report"), ["reports/000007-decrypt"; 2].join(" "));
    assert_eq!(
        run.each("/signature"),
        ["diverged:negate+rotate"; 2].join(" ")
    );

    folder.shell("cp summary.json same.json && sed s/llvm.fshl/add/ same.json > other.json");
    // A summary of an earlier release has no causes, so its signatures decide.
    folder.shell(r#"sed 's/"cause":/"unknown":/' same.json > old.json"#);
    folder.shell("sed s/negate+rotate/add/ old.json > old_other.json");
    for (baseline, changes, status) in [
        ("same", "same same", 0),
        ("other", "new new", 1),
        ("old", "same same", 0),
        ("old_other", "new new", 1),
    ] {
        let run = folder.zediff(&format!("--baseline {baseline}.json {command}"));
        run.assert("diverged diverged", status);
        assert_eq!(run.each("/change"), changes);
    }
}

#[test]
fn every_form_of_list_memory_and_argument_is_captured() {
    for folder in with_each_loader("level_zero_forms") {
        for options in ["", "--device virtual"] {
            let run =
                |form: &str| folder.run_both_ways(options, &format!("./level_zero_forms {form}"));
            run("again").assert(&["pass"; 6].join(" "), 0);
            run("arguments").assert("pass pass pass", 0);
            if options.is_empty() {
                run("signalled_later")
                    .assert("unsupported pass", 3)
                    .assert_verdict("add#1", "unsupported", "signals only later");
            } else {
                run("signalled_later").assert("pass pass", 0);
            }
            run("overrun").assert("undefined", 2).assert_verdict(
                "add#1",
                "undefined",
                "`arg1_shared_memory`, which has 128 bytes",
            );
        }
        let run = folder.run_both_ways("--launch 4", "./level_zero_forms again");
        run.assert("pass", 0)
            .assert_verdict("add_from#4", "pass", "");
    }
}

#[test]
fn a_program_that_passes_the_virtual_gpu_over_is_told_so() {
    let Some(folder) =
        building("level_zero_forms").filter(|_| !lacks(&[OpenCl(NewPocl), OpenClHeaders]))
    else {
        return;
    };
    folder.shell("cc -w bands.c -o bands -lOpenCL");
    let folder = folder.env("OCL_ICD_VENDORS", NewPocl.icd_vendors());
    let run =
        folder.zediff("run --device virtual --launch 1 -- sh -c './level_zero_forms; ./bands'");
    run.assert("pass", 3);
    assert_contains(&run.stderr, "fell back to OpenCL");
}

#[test]
fn a_kernel_that_the_compiler_drops_is_reported_and_a_wrong_name_is_not() {
    let Some(folder) = building("level_zero_forms") else {
        return;
    };
    let folder = folder.env("ZE_ENABLE_ALT_DRIVERS", virtual_gpu_library());
    let source = repository("cases/kernels/struct_parameter.spvasm");
    folder.shell(&format!(
        "spirv-as --target-env spv1.0 {source:?} -o add_pair && cp add_pair misspelt"
    ));
    for options in ["", "--device virtual"] {
        let run =
            |name: &str| folder.zediff(&format!("run {options} -- ./level_zero_forms {name}"));
        run("add_pair").assert("kernel-missing", 1).assert_verdict(
            "build#1",
            "kernel-missing",
            "add_pair",
        );
        run("misspelt").assert("", 2);
    }
}

#[test]
fn arguments_that_come_with_the_launch_get_their_sizes_from_the_module() {
    let Some(folder) = building("level_zero_forms") else {
        return;
    };
    let folder = folder.with_driver_from("newer_driver.c");
    let folder = folder.env("LD_LIBRARY_PATH", new_loader().unwrap());
    folder
        .run_both_ways("", "./level_zero_forms with_arguments")
        .assert("pass", 0);
}

#[test]
fn intels_driver_is_wrapped_and_nothing_passes_that_it_did_not_run() {
    if lacks(&[IntelDriver]) {
        return;
    }
    for mut folder in with_each_loader("level_zero_forms") {
        folder
            .environment
            .retain(|(name, _)| *name != "ZE_ENABLE_ALT_DRIVERS");
        for (name, value) in INTEL_DRIVER_WITHOUT_GPU {
            folder = folder.env(name, value);
        }
        let run = folder.run_both_ways("", "./level_zero_forms again");
        run.assert(&["unsupported"; 6].join(" "), 3).assert_verdict(
            "add_from#6",
            "unsupported",
            "did not run",
        );

        folder.compile_caller_and_callee();
        let run = folder.run_both_ways("--save saved", "./level_zero_forms linked");
        run.assert("unsupported undefined", 2);
        folder
            .zediff("saved --device virtual")
            .assert("pass undefined", 2);
        folder
            .zediff("saved --device recorded")
            .assert("unsupported undefined", 2);
    }
}

#[test]
fn a_failure_of_the_driver_counts_only_if_it_comes_again_in_a_worker() {
    let Some(folder) = building("level_zero_forms") else {
        return;
    };
    let source = repository("harness/tests/devices/faulty_driver.c");
    let folder = folder.with_driver_from(&format!("{source:?}"));
    let run = |name: &str| {
        folder.write(
            "faulty.cl",
            &format!("kernel void {name}(global int *p) {{ p[get_global_id(0)] = 7; }}"),
        );
        folder.compile("faulty");
        folder.shell(&format!("mv faulty.spv {name}"));
        folder.zediff(&format!("run --no-shrink -- ./level_zero_forms {name}"))
    };
    run("dies_running")
        .assert("crashed", 1)
        .assert_verdict("dies_running#1", "crashed", "SIGABRT");
    run("loses_device").assert("crashed", 1);

    for (name, verdict) in [("dies_building", "crashed"), ("is_refused", "build-failed")] {
        let run = run(name);
        let result = run
            .assert(verdict, 1)
            .assert_verdict("build#1", verdict, "");
        assert!(result["launch"].is_null() && result["report"].is_string());
    }

    let run = run("is_overwritten_in_programs");
    run.assert("inconclusive", 2);
    assert_contains(&run.stderr, "the case passes when it runs alone");
}
