//! The reference: beside its peers, on more threads, on more work, and in its interval run.

use std::fs;
use std::hint::black_box;

use zediff_reference::{Launch, allowed, run};

use crate::process::{Cost, cost};
use crate::workload::{Workload, best_time};
use crate::{RUNS, cases, oclgrind, table, zediff};

pub fn beside_peers() {
    table(
        [
            "`zediff check`",
            "Oclgrind, checking",
            "Oclgrind, not checking",
            "PoCL, one launch",
        ],
        |name| {
            let own = cost(
                &mut zediff(&format!("check --jobs 1 {name}.toml")),
                RUNS,
                false,
            )
            .cpu;
            [
                own,
                oclgrind(name, "--data-races --uninitialized "),
                oclgrind(name, ""),
                Workload::read(name).seconds_on_pocl(),
            ]
        },
    );
}

pub fn intervals() {
    table(["exact run", "interval run"], |name| {
        let workload = Workload::read(name);
        [
            best_time(|| drop(workload.through(run))),
            best_time(|| drop(workload.through(allowed))),
        ]
    });
}

/// `zediff check` on one of the cases, with some texts replaced and with no `expect`.
fn resized(name: &str, edits: &[(&str, &str)], jobs: usize) -> Cost {
    let text = fs::read_to_string(cases().join(format!("{name}.toml"))).unwrap();
    let mut case: toml::Table = edits
        .iter()
        .fold(text, |text, (old, new)| text.replace(old, new))
        .parse()
        .unwrap();
    case["kernel"]["file"] = cases().join(format!("{name}.spv")).to_str().unwrap().into();
    case["buffers"]
        .as_table_mut()
        .unwrap()
        .iter_mut()
        .for_each(|(_, buffer)| drop(buffer.as_table_mut().unwrap().remove("expect")));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, case.to_string()).unwrap();
    cost(
        zediff(&format!("check --jobs {jobs}")).arg(file.path()),
        RUNS,
        false,
    )
}

pub fn scaling() {
    println!("| measure | figure |\n| --- | --- |");
    let larger: [(&str, &[_]); 3] = [
        ("hash64", &[("u32 = 80", "u32 = 16000")]),
        (
            "matmul",
            &[("16384", "409600"), ("128", "640"), ("[8, 8]", "[40, 40]")],
        ),
        ("reduce", &[("896", "71680"), ("229376", "18350080")]),
    ];
    for (name, edits) in larger {
        let [one, two] = [1, 2].map(|jobs| resized(name, edits, jobs).wall);
        println!(
            "| a larger {name} on one thread and on two | {one:.2} s, {two:.2} s ({:.2}x) |",
            one / two
        );
    }

    let saxpy = |items: usize, jobs| {
        resized(
            "saxpy",
            &[
                ("1048576", &items.to_string()),
                ("4096", &(items / 256).to_string()),
            ],
            jobs,
        )
    };
    let (items, bytes) = (16_384_000, 8.0 * 16_384_000.0);
    let [tenth, whole, shared] = [saxpy(items / 10, 1), saxpy(items, 1), saxpy(items, 2)];
    println!(
        "| saxpy on 1.6 and on 16 million work-items | {:.3} s, {:.3} s ({:.1}x) |",
        tenth.wall,
        whole.wall,
        whole.wall / tenth.wall
    );
    println!(
        "| its peak memory over its buffers' size, on one thread and on two | {:.1}x, {:.1}x |",
        whole.peak_bytes / bytes,
        shared.peak_bytes / bytes
    );

    let mut small = Workload::read("saxpy");
    small.launch = Launch::linear(2, 9);
    small
        .buffers
        .iter_mut()
        .for_each(|bytes| bytes.truncate(18 * 4));
    let seconds = best_time(|| (0..10_000).for_each(|_| drop(black_box(small.through(run)))));
    println!(
        "| runs of saxpy on 2 groups of 9, already lowered | {:.0} a second |",
        10_000.0 / seconds
    );
}
