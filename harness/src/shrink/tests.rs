//! Shrinks cases against scripted devices whose bugs depend on the launch or on the data.

use std::time::Duration;

use super::{ShrinkContext, Shrunk, shrink};
use crate::case::Case;
use crate::device::{DeviceOutcome, Job, Stage};
use crate::testing::{Scripted, copy, copy_case, oracle};

const AMPLE_TIME: Duration = Duration::from_secs(3600);

/// Shrinks a copying case against a device that stores `store(group_size, value)` for each value.
fn shrink_copy(case: &Case, budget: Duration, store: impl Fn(usize, i32) -> i32 + Sync) -> Shrunk {
    let oracle = oracle();
    let module = oracle.program(case).unwrap().module.clone();
    let mut device = Scripted::new(|job: &Job| {
        let group_size = job.calls[0].launch.group_size[0] as usize;
        match job.stage {
            _ if job.spirv != module.binary() || job.calls[0].launch.offset != [0; 3] => {
                DeviceOutcome::Unsupported("it only copies".into())
            }
            Stage::Build => DeviceOutcome::Built {
                sub_group_size: None,
            },
            Stage::Run => DeviceOutcome::Ran(copy(job, |_, value| store(group_size, value))),
        }
    });
    let assessment = oracle.evaluate(case, &mut device);
    let context = ShrinkContext {
        oracle: &oracle,
        devices: vec![&mut device],
        budget,
        repeats: 1,
        on_progress: &|_, _| {},
        is_enough: &|_| false,
    };
    shrink(case, &assessment, context).unwrap()
}

fn groups_and_size(shrunk: &Shrunk) -> (u32, u32) {
    (
        shrunk.case.launch.groups[0],
        shrunk.case.launch.group_size[0],
    )
}

#[test]
fn a_bug_in_the_data_shrinks_to_one_work_item_and_the_least_value() {
    let src = "len = 4096\nrandom = { seed = 3, min = 0, max = 100000 }";
    let case = copy_case("groups = 64\ngroup_size = 64", "len = 4096", src);
    let shrunk = shrink_copy(
        &case,
        AMPLE_TIME,
        |_, value| if value > 99_000 { 0 } else { value },
    );
    assert_eq!(groups_and_size(&shrunk), (1, 1));
    assert_eq!(shrunk.assessment.mismatches[0].samples[0].expected, 99_001);
}

#[test]
fn a_bug_that_comes_and_goes_with_the_group_size_is_followed_down() {
    let case = copy_case(
        "groups = 3\ngroup_size = 98",
        "len = 'items'",
        "len = 'items'\nfill = 1",
    );
    let store = |group_size, value| if group_size % 49 == 0 { 0 } else { value };
    let shrunk = shrink_copy(&case, AMPLE_TIME, store);
    assert_eq!(groups_and_size(&shrunk), (1, 49));
}

#[test]
fn with_no_time_the_best_so_far_is_the_case_itself() {
    let case = copy_case(
        "groups = 3\ngroup_size = 5",
        "len = 'items'",
        "len = 'items'\nfill = 1",
    );
    let shrunk = shrink_copy(&case, Duration::ZERO, |_, _| 0);
    assert_eq!(groups_and_size(&shrunk), (3, 5));
    assert!(shrunk.was_cut_short);
}

#[test]
fn an_element_that_may_be_anything_stays_so_in_the_written_case() {
    let case = copy_case(
        "groups = 1\ngroup_size = 4",
        "len = 4\nexpect = ['any', 1, 1, 1]",
        "len = 4\nfill = 1",
    );
    let outline = shrink_copy(&case, AMPLE_TIME, |_, _| 7)
        .case
        .outline()
        .unwrap();
    assert!(outline.contains("expect = [\"any\", 0]"), "{outline}");
}
