//! Reducing the kernels of real faults in Intel's compiler.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{FRONT_ENDS, IGC, Scratch, assert_result, lacks};

/// With time enough for the slowest machine.
fn reduced(scratch: &Scratch, name: &str) -> Value {
    let result = scratch.result(&[
        &format!("cases/{name}.toml"),
        "--device=virtual",
        "--shrink-time=900",
    ]);
    let report = scratch.path(result["report"].as_str().unwrap());
    let validation = Command::new("spirv-val")
        .arg(report.join("kernel.spv"))
        .output()
        .unwrap();
    assert!(
        validation.status.success(),
        "{name}: {}",
        String::from_utf8_lossy(&validation.stderr)
    );
    let case = report.join("case.toml");
    assert_result(
        &Scratch::bare().result(&["check", case.to_str().unwrap()]),
        "pass",
        &[],
    );
    let again = scratch.result(&[case.to_str().unwrap(), "--device=virtual", "--no-shrink"]);
    assert_eq!(
        (&again["verdict"], &again["signature"]),
        (&result["verdict"], &result["signature"])
    );
    result
}

fn lacks_tools() -> bool {
    lacks(&FRONT_ENDS) || lacks(&IGC) || lacks(&["spirv-val"])
}

#[test]
fn a_buried_fault_reduces_to_the_same_cause_as_a_bare_one() {
    if lacks_tools() {
        return;
    }
    let scratch = Scratch::new();
    let [bare, buried] =
        ["igc/rotate_negated", "igc/rotate_negated_buried"].map(|name| reduced(&scratch, name));
    assert_eq!(
        [&bare["signature"], &buried["signature"]],
        ["diverged:negate+rotate"; 2]
    );
    assert!(buried["minimized"]["instructions"].as_u64().unwrap() <= 15);
    assert_eq!(
        [
            &buried["minimized"]["groups"],
            &buried["minimized"]["group_size"]
        ],
        [&json!([1, 1, 1]); 2]
    );
    assert_eq!(buried["unoptimized"], "diverged");
}

#[test]
fn every_kind_of_finding_reduces() {
    if lacks_tools() {
        return;
    }
    let scratch = Scratch::new();
    for (name, verdict, most, unoptimized) in [
        ("igc/crash_vector_select", "crashed", 10, "crashed"),
        ("struct_parameter", "kernel-missing", 10, "kernel-missing"),
        ("igc/vector_funnel_shift", "diverged", 15, "pass"),
        ("igc/struct_return_alignment", "diverged", 25, "pass"),
    ] {
        let result = reduced(&scratch, name);
        assert_eq!(
            [&result["verdict"], &result["unoptimized"]],
            [verdict, unoptimized],
            "{name}"
        );
        assert!(
            result["minimized"]["instructions"].as_u64().unwrap() <= most,
            "{result:#}"
        );
    }
}

#[test]
fn ctrl_c_leaves_the_best_so_far_and_says_what_did_not_run() {
    if lacks_tools() {
        return;
    }
    let scratch = Scratch::new();
    let cases = [
        "cases/early_exit.toml",
        "cases/igc/rotate_negated_buried.toml",
        "cases/address_as_i64.toml",
    ];
    let mut command = scratch.command(&cases);
    command.args(["--device=virtual", "--jobs=1", "--json=summary.json"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    // The canary, the first case and the second have been compiled, and then a candidate.
    let files = || {
        walkdir::WalkDir::new(scratch.path("cache"))
            .into_iter()
            .flatten()
            .filter(|it| it.path().is_file())
    };
    while files().count() < 6 {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));

    let summary: Value = serde_json::from_str(&scratch.read("summary.json")).unwrap();
    assert_result(&summary["results"][2], "not-run", &["interrupted"]);
    assert!(
        scratch
            .read("reports/rotate_negated_buried/report.txt")
            .contains("Ctrl-C")
    );
    let best = scratch.result(&[
        "reports/rotate_negated_buried/case.toml",
        "--device=virtual",
        "--no-shrink",
    ]);
    assert_result(&best, "diverged", &[]);
}
