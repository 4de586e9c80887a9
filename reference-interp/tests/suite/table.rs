//! One instruction a line: `IAdd i8 i8:200 i8:100 => 44`.
//!
//! After the opcode (`std.` for OpenCL.std) and the result type come the operands. `TYPE:VALUE` is loaded from memory,
//! with `,` between components and `|` between work-items; `+` starts a decoration; other words stay as they are.
//! After `=>` stands the result in the same form, or `undefined` and words of the diagnosis. Sub-groups have 4 lanes.

use zediff_reference::{
    Address, Allowed, Argument, Buffer, Call, Diagnosis, Kernel, Launch, Module, Options, Outcome,
};

use crate::{assert_all, build, data_files, values};

/// Each operand has this many bytes for each work-item, which is the size of the largest vector.
const STRIDE: usize = 128;

pub struct Row {
    pub assembly: String,
    pub result: Layout,
    pub lanes: usize,
    /// The type and the text of each operand that comes from memory.
    operands: Vec<(Layout, String)>,
}

pub struct Layout {
    pub scalar: String,
    components: usize,
}

impl Layout {
    fn of(ty: &str) -> Self {
        let (copies, ty) = ty.strip_prefix("pair_").map_or((1, ty), |inner| (2, inner));
        let (scalar, len) = ty
            .split_once('x')
            .map_or((ty, 1), |(scalar, len)| (scalar, len.parse().unwrap()));
        Self {
            scalar: scalar.into(),
            components: copies * len,
        }
    }

    fn size(&self) -> usize {
        values::size(&self.scalar) * self.components.next_power_of_two()
    }
}

fn lane_of(text: &str, lane: usize) -> impl Iterator<Item = &str> {
    text.split('|').cycle().nth(lane).unwrap().split(',')
}

impl Row {
    /// `instruction` is what stands before `=>`.
    pub fn new(instruction: &str, lanes: usize) -> Self {
        let (instruction, decorations) = instruction.split_once(" +").unwrap_or((instruction, ""));
        let mut words = instruction.split_whitespace();
        let (op, ty) = (words.next().unwrap(), words.next().unwrap());
        let mut lines: String = decorations
            .split_terminator(" +")
            .map(|decoration| format!("head OpDecorate %result {decoration}\n"))
            .collect();
        let mut last = op
            .strip_prefix("std.")
            .map_or(format!("%result = Op{op} %{ty}"), |name| {
                format!("%result = OpExtInst %{ty} %std {name}")
            });
        let mut operands = Vec::new();
        for word in words {
            let Some((ty, text)) = word.split_once(':') else {
                last += &format!(" {word}");
                continue;
            };
            let n = operands.len();
            lines += &format!(
                "%row{n} = OpPtrAccessChain %global_array{STRIDE}_i8 %in %i64_{}
                 %cell{n} = OpPtrAccessChain %global_array{STRIDE}_i8 %row{n} %gid
                 %address{n} = OpBitcast %global_{ty} %cell{n}
                 %operand{n} = OpLoad %{ty} %address{n}\n",
                n * lanes
            );
            last += &format!(" %operand{n}");
            operands.push((Layout::of(ty), text.to_owned()));
        }
        let assembly = build::module(
            &format!("{lines}{last}\nOpStore %mine %result"),
            ty,
            &format!("array{STRIDE}_i8"),
            64,
        );
        Self {
            assembly,
            result: Layout::of(ty),
            lanes,
            operands,
        }
    }

    pub fn kernel(&self) -> Result<Kernel, String> {
        Module::from_assembly(&self.assembly)
            .map_err(|error| error.to_string())?
            .kernel("k", &[])
            .map_err(|error| error.to_string())
    }

    /// Calls `run` or `allowed`. The result is buffer 0.
    pub fn call<T>(
        &self,
        kernel: &Kernel,
        options: &Options,
        function: fn(&[Call], &[Buffer], &Options) -> T,
    ) -> T {
        let mut input = Vec::new();
        for (layout, text) in &self.operands {
            for lane in 0..self.lanes {
                let mut cell: Vec<_> = lane_of(text, lane)
                    .flat_map(|text| values::bytes(&layout.scalar, text))
                    .collect();
                cell.resize(STRIDE, 0);
                input.extend(cell);
            }
        }
        let buffers = [
            Buffer {
                name: "out",
                bytes: &vec![0; self.lanes * self.result.size()],
            },
            Buffer {
                name: "in",
                bytes: &input,
            },
        ];
        let arguments = &[0, 1].map(|buffer| Argument::Pointer(Address { buffer, offset: 0 }));
        let mut options = options.clone();
        options.sub_group_size = 4;
        function(
            &[Call {
                kernel,
                launch: Launch::linear(1, self.lanes as u32),
                arguments,
            }],
            &buffers,
            &options,
        )
    }

    fn check(&self, expected: &str) -> Result<(), String> {
        let (kernel, options) = (self.kernel()?, Options::default());
        let outcome: Result<Outcome, Diagnosis> =
            self.call(&kernel, &options, zediff_reference::run);
        let outcome = match (outcome, expected.strip_prefix("undefined")) {
            (Err(diagnosis), Some(words)) if diagnosis.to_string().contains(words.trim()) => {
                return Ok(());
            }
            (Err(diagnosis), _) => return Err(diagnosis.to_string()),
            (Ok(_), Some(_)) => return Err("it is defined".into()),
            (Ok(outcome), None) => outcome,
        };
        let allowed: Allowed = self
            .call(&kernel, &options, zediff_reference::allowed)
            .map_err(|error| error.to_string())?;
        let (scalar, size) = (&self.result.scalar, values::size(&self.result.scalar));
        for (lane, cell) in outcome
            .buffer(0)
            .unwrap()
            .chunks(self.result.size())
            .enumerate()
        {
            assert_eq!(
                lane_of(expected, lane).count(),
                self.result.components,
                "{expected}"
            );
            for (component, (text, actual)) in
                lane_of(expected, lane).zip(cell.chunks(size)).enumerate()
            {
                if !values::matches(scalar, text, actual) {
                    return Err(format!(
                        "work-item {lane}, component {component} is {}",
                        values::show(scalar, actual)
                    ));
                }
                if matches!(
                    allowed.judge(0, lane * cell.len() + component * size, actual),
                    zediff_reference::Judgement::Wrong { .. }
                ) {
                    return Err("the interval run does not allow the exact result".into());
                }
            }
        }
        Ok(())
    }
}

/// Each line's place, its row, and what it expects.
pub fn rows() -> Vec<(String, Row, String)> {
    let mut rows = Vec::new();
    for (file, text) in data_files("instructions") {
        for (number, line) in (1..)
            .zip(text.lines())
            .filter(|(_, line)| !line.is_empty() && !line.starts_with(';'))
        {
            let (instruction, expected) = line
                .split_once(" => ")
                .unwrap_or_else(|| panic!("{file}:{number} has no result"));
            // With one work-item every value would be uniform, and the loops over lanes would go untested.
            let lanes = line
                .split_whitespace()
                .map(|word| word.split('|').count())
                .max()
                .unwrap()
                .max(2);
            rows.push((
                format!("{file}:{number}: {line}"),
                Row::new(instruction, lanes),
                expected.to_owned(),
            ));
        }
    }
    rows
}

#[test]
fn each_instruction_gives_its_result() {
    assert_all(rows().iter().map(|(place, row, expected)| {
        row.check(expected)
            .map_err(|why| format!("{place}\n    {why}"))
    }));
}
