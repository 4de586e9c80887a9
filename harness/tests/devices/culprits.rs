//! The culprits, causes and workarounds of shipped bugs, with the real compilers.

use std::fs;

use serde_json::{Value, json};

use crate::support::Need::*;
use crate::support::Runtime::IntelCpu;
use crate::support::{
    INTEL_DRIVER_WITHOUT_GPU, Zediff, assert_contains, lacks, new_igc, shipped_case,
    virtual_gpu_library,
};

/// Prepares to shrink shipped cases, with enough time for the slowest machine.
fn shrinking(device: &str, cases: &[&str]) -> Zediff {
    Zediff::new()
        .args(["--device", device, "--shrink-time", "900", "--json", "-"])
        .args(cases.iter().map(|name| shipped_case(name)))
}

fn newer(target: &str) -> String {
    format!("virtual:{target}@{}", new_igc().display())
}

fn read_report(zediff: &Zediff, result: &Value, file: &str) -> String {
    fs::read_to_string(zediff.report_folder(result).join(file)).unwrap()
}

/// Each row is a case in `cases/igc`, and the cause that reading IGC's dumps or its source gives.
fn assert_causes(device: &str, rows: &[(&str, &str)]) {
    for (name, cause) in rows {
        let results = shrinking(device, &[&format!("igc/{name}")]).run();
        assert_eq!(results.all[0]["cause"], *cause, "{:#}", results.all[0]);
    }
}

#[test]
fn every_stage_of_debians_igc_is_told_apart() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    assert_causes(
        "virtual",
        &[
            ("crash_add_carry", "crashed:reader:iaddcarry"),
            ("add_sat_long", "library:s_add_sat"),
            // InstCombine gives the first wrong dump, but only exploits the library's poison.
            ("mul_hi_ushort", "library:u_mul_hi"),
            (
                "struct_return_alignment",
                "optimizer:DeadStoreElimination:store",
            ),
            ("abs_of_minimum", "code-generation:EmitPass:signed-modifier"),
            (
                "negate_char_widened",
                "code-generation:EmitPass:signed-modifier",
            ),
            ("rotate_by_abs", "code-generation:EmitPass:llvm.fshl"),
            ("vector_funnel_shift", "code-generation:EmitPass:vector-shl"),
            ("select_drops_nan", "finalizer:optimizeLogicOperation:sel"),
            ("required_sub_group_size", "simd-width"),
        ],
    );
}

#[test]
fn a_kernel_without_local_ids_is_looked_into_on_ponte_vecchio() {
    if lacks(&[NewIgc]) {
        return;
    }
    assert_causes(
        &newer("pvc"),
        &[("vector_byte_swap", "code-generation:EmitPass:llvm.bswap")],
    );
}

#[test]
fn the_newer_igc_is_looked_into_on_battlemage() {
    if lacks(&[NewIgc, FrontEnd]) {
        return;
    }
    assert_causes(
        &newer("bmg"),
        &[
            ("ceil_double_loses_sign", "library:ceil"),
            ("full_64_bit_product", "build-failed:library:UMulExtended"),
            (
                "minimum_minus_operand",
                "optimizer:PromoteInt8Type:invalid-cast",
            ),
            (
                "crash_vector_modulo",
                "crashed:code-generation:EmitPass:smod",
            ),
            (
                "rotate_long_by_negation",
                "code-generation:EmitPass:llvm.fshl",
            ),
        ],
    );
}

#[test]
fn a_report_leads_with_a_sentence_and_shows_the_wrong_instruction() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let mut zediff = shrinking("virtual", &["igc/rotate_negated"]).args(["--html", "page.html"]);
    let result = &zediff.run().all[0];
    let culprit = &result["culprit"];
    assert_eq!(culprit["stage"], "code-generation");
    assert_eq!(culprit["pass"], "EmitPass");
    assert_eq!(culprit["operation"], "llvm.fshl");
    assert_contains(culprit["instruction"].as_str().unwrap(), "rol ");
    assert_contains(culprit["spirv"].as_str().unwrap(), " rotate ");
    assert!(culprit.get("workaround").is_none(), "{culprit:#}");

    let sentence = "EmitPass folds the negation into";
    assert_contains(result["title"].as_str().unwrap(), sentence);
    assert_contains(&read_report(&zediff, result, "before.ll"), "@llvm.fshl");
    assert_contains(&read_report(&zediff, result, "after.visaasm"), "rol ");
    let issue = read_report(&zediff, result, "issue.md");
    let heading = issue.lines().find(|line| line.starts_with("# ")).unwrap();
    assert_contains(heading, sentence);
    assert_contains(&issue, "workaround: none was found");
    let marked = issue.lines().find(|line| line.starts_with("> ")).unwrap();
    assert_contains(marked, "rol ");
    assert_contains(
        &fs::read_to_string(zediff.path("page.html")).unwrap(),
        sentence,
    );
}

#[test]
fn the_case_as_given_passes_with_its_workaround() {
    if lacks(&[Igc, FrontEnd]) {
        return;
    }
    let results = shrinking("virtual", &["igc/select_drops_nan", "igc/mul24_sign"]).run();
    assert_eq!(
        results.all[0]["culprit"]["workaround"],
        json!({ "environment": { "IGC_VISAOptions": "-noflagopt" } })
    );
    assert_eq!(
        results.all[1]["culprit"]["workaround"],
        json!({ "build_options": "-cl-opt-disable" })
    );

    let mut zediff = Zediff::on("virtual")
        .env("IGC_VISAOptions", "-noflagopt")
        .arg(shipped_case("igc/select_drops_nan"));
    zediff
        .run()
        .assert_verdict("select_drops_nan.toml", "pass", "");
}

#[test]
fn each_of_several_installs_says_whether_it_has_the_fault() {
    if lacks(&[Igc, NewIgc, FrontEnd]) {
        return;
    }
    let mut zediff = shrinking("virtual", &["igc/add_sat_long"]).args([
        "--device",
        &newer("tgllp"),
        "--junit",
        "junit.xml",
    ]);
    let results = zediff.run();
    let compilers = results.all[0]["compilers"].as_array().unwrap();
    let has_fault = Vec::from_iter(compilers.iter().map(|it| it["has_fault"].as_bool()));
    assert_eq!(has_fault, [Some(true), Some(false)]);

    let junit = fs::read_to_string(zediff.path("junit.xml")).unwrap();
    for check in compilers {
        let compiler = check["compiler"].as_str().unwrap();
        assert_contains(&junit, &format!("virtual with {compiler}"));
    }
}

#[test]
fn a_level_zero_driver_is_looked_into_by_its_own_dumps() {
    if lacks(&[Igc, FrontEnd, Loader, IntelDriver]) {
        return;
    }
    let mut emulated =
        shrinking("level-zero", &["igc/mul_hi_ushort"]).with_driver(&virtual_gpu_library());
    assert_eq!(emulated.run().all[0]["cause"], "library:u_mul_hi");

    // Intel's driver executes nothing here, so only a fault of the build can show.
    let mut real = shrinking("level-zero", &["igc/crash_abs_of_select"]);
    for (name, value) in INTEL_DRIVER_WITHOUT_GPU {
        real = real.env(name, value);
    }
    let result = &real.run().all[0];
    assert_eq!(result["culprit"]["pass"], "EmitPass", "{result:#}");
}

#[test]
fn intels_cpu_runtime_is_bisected() {
    if lacks(&[OpenCl(IntelCpu), FrontEnd]) {
        return;
    }
    let cases = ["opencl/private_array_index", "opencl/mad_sat_long"];
    let mut zediff = shrinking("opencl", &cases).env("OCL_ICD_VENDORS", IntelCpu.icd_vendors());
    let results = zediff.run().all;
    assert_eq!(results[0]["culprit"]["pass"], "vplan-vec");
    // This one fails with no optional pass at all.
    assert_eq!(results[1]["culprit"]["stage"], "not-placed");
    assert_eq!(results[1]["cause"], "diverged:s_mad_sat");
}
