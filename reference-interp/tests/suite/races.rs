//! Checks the race detection against a plain model, on kernels that only access memory.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::sample::select;
use zediff_reference::{Call, Launch, Module, Options};

use crate::build::{self, IN, OUT};
use crate::{pointer_to, seeded};

/// The number of elements in the buffer and in the local array.
const LEN: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Read,
    Write,
    Atomic,
}

/// The work-items with a local id below `limit` access `id / divisor * stride + offset`.
#[derive(Clone, Copy, Debug)]
struct Access {
    kind: Kind,
    is_local: bool,
    limit: u64,
    divisor: u64,
    stride: u64,
    offset: u64,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Access(Access),
    Barrier,
}

/// Most accesses are consecutive and aligned, as the quick paths need, and many are nearly so.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let fields = (
        select(&[Kind::Read, Kind::Write, Kind::Atomic][..]),
        any::<bool>(),
        select(&[64, 64, 64, 16, 21, 1][..]),
        select(&[1, 1, 1, 1, 1, 1, 8][..]),
        select(&[1, 1, 1, 1, 2][..]),
        select(&[0, 0, 0, 1, 15, 16, 32, 500][..]),
    );
    let access = fields.prop_map(|(kind, is_local, limit, divisor, stride, offset)| {
        Step::Access(Access {
            kind,
            is_local,
            limit,
            divisor,
            stride,
            offset,
        })
    });
    prop::collection::vec(prop_oneof![3 => access, 1 => Just(Step::Barrier)], 1..7)
}

fn assembly(steps: &[Step]) -> String {
    let mut lines = format!("decl %array = OpVariable %local_array{LEN}_i32 Workgroup\n");
    lines += "%id = OpUConvert %i32 %gid\n";
    for (n, step) in steps.iter().enumerate() {
        let Step::Access(access) = step else {
            // This is a barrier of the work-group, for local and global memory.
            lines += "OpControlBarrier %i32_2 %i32_2 %i32_784\n";
            continue;
        };
        let (id, element) = if access.is_local {
            ("%lid", "%local_i32 %array %i64_0")
        } else {
            ("%gid", "%global_i32 %out")
        };
        // No two writes store the same value, which would make their race harmless.
        let instruction = match access.kind {
            Kind::Read => format!("%old{n} = OpLoad %i32 %at{n}"),
            Kind::Write => format!("OpStore %at{n} %value{n}"),
            Kind::Atomic => format!("%old{n} = OpAtomicIAdd %i32 %at{n} %i32_1 %i32_0 %i32_1"),
        };
        lines += &format!(
            "%takes_part{n} = OpULessThan %bool %lid %i64_{limit}
             OpBranchConditional %takes_part{n} %access{n} %after{n}
             %access{n} = OpLabel
             %quotient{n} = OpUDiv %i64 {id} %i64_{divisor}
             %product{n} = OpIMul %i64 %quotient{n} %i64_{stride}
             %index{n} = OpIAdd %i64 %product{n} %i64_{offset}
             %at{n} = OpInBoundsPtrAccessChain {element} %index{n}
             %value{n} = OpIAdd %i32 %id %i32_{n_times_len}
             {instruction}
             OpBranch %after{n}
             %after{n} = OpLabel\n",
            limit = access.limit,
            divisor = access.divisor,
            stride = access.stride,
            offset = access.offset,
            n_times_len = n as u64 * LEN,
        );
    }
    build::module(&lines, "i32", "i32", 64)
}

/// Compares every pair of accesses to each element.
fn model_has_race(steps: &[Step], groups: u64, group_size: u64) -> bool {
    let mut earlier = HashMap::<_, Vec<_>>::new();
    let mut epoch = 0;
    for step in steps {
        let Step::Access(access) = step else {
            epoch += 1;
            continue;
        };
        for item in (0..groups * group_size).filter(|item| item % group_size < access.limit) {
            let group = item / group_size;
            let id = if access.is_local {
                item % group_size
            } else {
                item
            };
            let index = id / access.divisor * access.stride + access.offset;
            let owner = access.is_local.then_some(group);
            let others = earlier.entry((owner, index)).or_default();
            for &(other, other_epoch, other_kind) in others.iter() {
                let conflicts = access.kind == Kind::Write || access.kind != other_kind;
                let is_ordered =
                    other == item || (other / group_size == group && other_epoch < epoch);
                if conflicts && !is_ordered {
                    return true;
                }
            }
            others.push((item, epoch, access.kind));
        }
    }
    false
}

#[test]
fn a_race_is_reported_exactly_if_the_model_has_one() {
    let zeros = [0; 4 * LEN as usize];
    let buffers = build::buffers(&zeros, &zeros);
    let arguments = [OUT, IN].map(pointer_to);
    proptest!(seeded(3000), |(
        steps in steps(),
        groups in 1..5_u32,
        group_size in select(&[8, 16, 24, 32, 64_u32][..]),
        lanes in select(&[1, 64, 512][..]),
        threads in 1..3_usize
    )| {
        let module = Module::from_assembly(&assembly(&steps)).unwrap();
        let call = Call {
            kernel: &module.kernel("k", &[]).unwrap(),
            launch: Launch::linear(groups, group_size),
            arguments: &arguments,
        };
        let mut options = Options::default();
        options.tuning.lanes = lanes;
        options.threads = threads;

        let diagnosis = zediff_reference::run(&[call], &buffers, &options).err();
        let message = diagnosis.map(|diagnosis| diagnosis.to_string());
        if model_has_race(&steps, groups.into(), group_size.into()) {
            prop_assert!(message.as_ref().is_some_and(|it| it.contains("data race")), "{:?}", message);
        } else {
            prop_assert_eq!(message, None);
        }
    });
}
