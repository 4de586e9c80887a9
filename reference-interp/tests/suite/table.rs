//! Runs the tables in `tests/data/instructions`, which have one instruction on each line:
//!
//! ```text
//! IAdd i8 i8:200 i8:100 => 44
//! ```
//!
//! After the opcode (`std.NAME` for OpenCL.std) and the result type come the operands. `TYPE:VALUE`
//! is loaded from memory, with `,` between components and `|` between work-items. A `+` starts a
//! decoration, and other words stay as they are. After `=>` stands the result in the same form, or
//! `undefined` and words of the diagnosis. Sub-groups have 4 lanes.

use zediff_reference::{
    Allowed, Buffer, Call, Judgement, Kernel, Launch, Module, Options, Outcome,
};

use crate::build::{IN, OUT};
use crate::{DataFile, assert_all, build, data_files, pointer_to, values};

/// Each operand has this many bytes for each work-item, which is the size of the largest vector.
const STRIDE: usize = 128;

/// With one work-item every value would be uniform, and the loops over lanes would go untested.
const MIN_LANES: usize = 2;

/// One line of a table.
pub struct Row {
    /// The file, the line's number and its text.
    location: String,
    pub kernel: InstructionKernel,
    expected: String,
}

/// A kernel that executes one instruction and stores its result in `out`, with its input.
pub struct InstructionKernel {
    pub assembly: String,
    result: Layout,
    lanes: usize,
    operands: Vec<LoadedOperand>,
}

/// An operand that is loaded from the buffer `in`.
struct LoadedOperand {
    layout: Layout,
    values: String,
}

/// A type, as a number of scalars.
struct Layout {
    scalar: String,
    components: usize,
}

impl Layout {
    fn of(ty: &str) -> Self {
        let (copies, ty) = match ty.strip_prefix("pair_") {
            Some(member) => (2, member),
            None => (1, ty),
        };
        let (scalar, len) = match ty.split_once('x') {
            Some((scalar, len)) => (scalar, len.parse().unwrap()),
            None => (ty, 1),
        };
        Self {
            scalar: scalar.into(),
            components: copies * len,
        }
    }

    fn size(&self) -> usize {
        values::size(&self.scalar) * self.components.next_power_of_two()
    }
}

/// Returns the components that `text` gives one work-item. Too few values are repeated.
fn components_for_lane(text: &str, lane: usize) -> impl Iterator<Item = &str> {
    text.split('|').cycle().nth(lane).unwrap().split(',')
}

impl InstructionKernel {
    /// Makes the kernel for `instruction`, which is the part of a line before `=>`.
    pub fn new(instruction: &str, lanes: usize) -> Self {
        let (instruction, decorations) = instruction.split_once(" +").unwrap_or((instruction, ""));
        let mut words = instruction.split_whitespace();
        let op = words.next().unwrap();
        let result_type = words.next().unwrap();

        let mut setup = String::new();
        for decoration in decorations.split_terminator(" +") {
            setup += &format!("head OpDecorate %result {decoration}\n");
        }
        let mut operation = match op.strip_prefix("std.") {
            Some(name) => format!("%result = OpExtInst %{result_type} %std {name}"),
            None => format!("%result = Op{op} %{result_type}"),
        };
        let mut operands = Vec::new();
        for word in words {
            let Some((ty, values)) = word.split_once(':') else {
                operation += &format!(" {word}");
                continue;
            };
            let i = operands.len();
            setup += &format!(
                "%row{i} = OpPtrAccessChain %global_array{STRIDE}_i8 %in %i64_{}
                 %cell{i} = OpPtrAccessChain %global_array{STRIDE}_i8 %row{i} %gid
                 %address{i} = OpBitcast %global_{ty} %cell{i}
                 %operand{i} = OpLoad %{ty} %address{i}\n",
                i * lanes
            );
            operation += &format!(" %operand{i}");
            operands.push(LoadedOperand {
                layout: Layout::of(ty),
                values: values.to_owned(),
            });
        }

        let lines = format!("{setup}{operation}\nOpStore %mine %result");
        Self {
            assembly: build::module(&lines, result_type, &format!("array{STRIDE}_i8"), 64),
            result: Layout::of(result_type),
            lanes,
            operands,
        }
    }

    /// Makes the exact run.
    pub fn run(&self) -> Result<Outcome, String> {
        let result = self.call(&self.lower()?, zediff_reference::run);
        result.map_err(|diagnosis| diagnosis.to_string())
    }

    /// Makes the interval run.
    pub fn allowed(&self) -> Result<Allowed, String> {
        let result = self.call(&self.lower()?, zediff_reference::allowed);
        result.map_err(|diagnosis| diagnosis.to_string())
    }

    fn lower(&self) -> Result<Kernel, String> {
        let module = Module::from_assembly(&self.assembly).map_err(|error| error.to_string())?;
        module.kernel("k", &[]).map_err(|error| error.to_string())
    }

    fn call<T>(&self, kernel: &Kernel, run: fn(&[Call], &[Buffer], &Options) -> T) -> T {
        let zeros = vec![0; self.lanes * self.result.size()];
        let input = self.input_bytes();
        let call = Call {
            kernel,
            launch: Launch::linear(1, self.lanes as u32),
            arguments: &[OUT, IN].map(pointer_to),
        };
        let mut options = Options::default();
        options.sub_group_size = 4;
        run(&[call], &build::buffers(&zeros, &input), &options)
    }

    fn input_bytes(&self) -> Vec<u8> {
        let mut input = Vec::new();
        for operand in &self.operands {
            for lane in 0..self.lanes {
                let end = input.len() + STRIDE;
                for text in components_for_lane(&operand.values, lane) {
                    input.extend(values::bytes(&operand.layout.scalar, text));
                }
                input.resize(end, 0);
            }
        }
        input
    }

    /// Checks that the run fails with a diagnosis that has these `words`.
    fn check_undefined(&self, words: &str) -> Result<(), String> {
        match self.call(&self.lower()?, zediff_reference::run) {
            Ok(_) => Err("it is defined".into()),
            Err(diagnosis) if diagnosis.to_string().contains(words) => Ok(()),
            Err(diagnosis) => Err(diagnosis.to_string()),
        }
    }

    /// Checks that the exact run gives `expected`, and that the interval run allows its result.
    fn check_result(&self, expected: &str) -> Result<(), String> {
        let outcome = self.run()?;
        let allowed = self.allowed()?;
        let scalar = &self.result.scalar;
        let size = values::size(scalar);

        let out = outcome.buffer(OUT).unwrap();
        for (lane, result) in out.chunks(self.result.size()).enumerate() {
            let components: Vec<_> = components_for_lane(expected, lane).collect();
            assert_eq!(components.len(), self.result.components, "{expected}");

            for (i, (text, actual)) in components.iter().zip(result.chunks(size)).enumerate() {
                if !values::matches(scalar, text, actual) {
                    let actual = values::show(scalar, actual);
                    return Err(format!("work-item {lane}, component {i} is {actual}"));
                }
                let offset = lane * result.len() + i * size;
                if let Judgement::Wrong { .. } = allowed.judge(OUT, offset, actual) {
                    return Err("the interval run does not allow the exact result".into());
                }
            }
        }
        Ok(())
    }
}

impl Row {
    fn check(&self) -> Result<(), String> {
        let result = match self.expected.strip_prefix("undefined") {
            Some(words) => self.kernel.check_undefined(words.trim()),
            None => self.kernel.check_result(&self.expected),
        };
        result.map_err(|why| format!("{}\n    {why}", self.location))
    }
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for DataFile { name, text } in data_files("instructions") {
        for (number, line) in (1..).zip(text.lines()) {
            if line.is_empty() || line.starts_with(';') {
                continue;
            }
            let Some((instruction, expected)) = line.split_once(" => ") else {
                panic!("{name}:{number} has no result");
            };
            let lane_counts = line.split_whitespace().map(|word| word.split('|').count());
            let lanes = lane_counts.fold(MIN_LANES, usize::max);
            rows.push(Row {
                location: format!("{name}:{number}: {line}"),
                kernel: InstructionKernel::new(instruction, lanes),
                expected: expected.to_owned(),
            });
        }
    }
    rows
}

#[test]
fn each_instruction_gives_its_result() {
    assert_all(rows().iter().map(Row::check));
}
