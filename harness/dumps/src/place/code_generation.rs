//! Finds the instruction that EmitPass translates wrongly.
//!
//! IGC's `.visa.ll` gives each instruction of the IR the number of its first vISA instruction. The
//! guilty one is the first, on the way to the wrong element, whose value those do not write.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::machine_code::Excerpt;
use super::runs::{Emitted, JUNK, Runs};
use super::symptom::Verdict;
use super::{Mechanism, Placement, Site, Stage};
use crate::integer::truncate;
use crate::llvm::{Event, Module, Op, Source, Statement, Trace, Type, Value, names, statements};
use crate::visa::{self, Access, Program};

pub const EMIT_PASS: &str = "EmitPass";
/// Two floats are close if they differ by less than this share of the greater.
const CLOSENESS: f64 = 1.0 / 512.0;

pub fn place(runs: &Runs, emitted: &Emitted) -> Placement {
    let mut placement = Placement::new(Stage::CodeGeneration, Some(EMIT_PASS));
    let module = &runs.modules[runs.last()];
    placement.before = Some(module.listing());
    placement.after = Some(emitted.files.visa.concat());

    let (_, trace) = runs.run_ir(runs.last(), false, JUNK[0]);
    let (_, accesses) = runs.run_visa(emitted, visa::Rules::with_junk(JUNK[0]));
    let comparison = Comparison {
        numbers: Numbers::read(&emitted.files.numbered_ir, module),
        writes: accesses.writes,
        trace: &trace,
        module,
    };
    // A product and a sum may be fused, so a gross error is looked for first.
    let slice = trace.slice(runs.symptom.first_bytes());
    let found = comparison
        .first_wrong(&slice, false)
        .or_else(|| comparison.first_wrong(&slice, true))
        .or_else(|| comparison.first_wrong(&trace.slice_of_branches(), false))
        .map(|found| comparison.behind_moves(found));
    let (Some((mut event, range)), Some(program)) = (found, emitted.programs.last()) else {
        return placement;
    };

    // The code for a function with two results is numbered under the first that is taken from it.
    if let (Op::ExtractValue(_), Some(&call)) = (&event.instruction.op, event.inputs.first()) {
        event = &trace.events[call];
    }
    placement.blame(event, &runs.snapshots[runs.last()]);
    let is_cured_by_wrapping = runs.judge(&runs.visa_results(emitted, true)) == Verdict::Right;
    placement.mechanism = unwrapped_modifier(program, range.clone())
        .filter(|_| is_cured_by_wrapping)
        .or_else(|| comparison.mechanism(event, range.clone(), program));

    // The instructions that only prepare operands are right.
    let blames_modifier = matches!(
        placement.mechanism,
        Some(Mechanism::UnwrappedModifier { .. } | Mechanism::Folded { operand: None, .. })
    );
    let first_wrong = program.numbered(range.clone()).find(|instruction| {
        if blames_modifier {
            instruction.has_modifier()
        } else {
            instruction.opcode != "mov"
        }
    });
    let start = first_wrong.and_then(|it| it.number).unwrap_or(range.start);
    placement.machine_code = Excerpt::of(&emitted.files.assembly, start..range.end);
    placement
}

/// Returns the instruction of the last IR that the vISA instruction with this number was made for.
pub fn site_of_number(runs: &Runs, emitted: &Emitted, number: u32) -> Option<Site> {
    let numbers = Numbers::read(&emitted.files.numbered_ir, &runs.modules[runs.last()]);
    let (_, trace) = runs.run_ir(runs.last(), false, JUNK[0]);
    let has_number = |event: &&Event| {
        numbers
            .range_of(event)
            .is_some_and(|it| it.contains(&number))
    };
    let event = trace.events.iter().find(has_number)?;
    Some(Site::of(event, &runs.snapshots[runs.last()]))
}

fn unwrapped_modifier(program: &Program, range: Range<u32>) -> Option<Mechanism> {
    program.numbered(range).find_map(|instruction| {
        Some(Mechanism::UnwrappedModifier {
            is_signed: instruction.modified_source_is_signed()?,
            opcode: instruction.opcode.clone(),
        })
    })
}

/// Whether two values of this type are floats that only rounding tells apart, or are both NaNs.
pub fn is_close(ty: &Type, a: u128, b: u128) -> bool {
    let Some(format) = ty.format() else {
        return false;
    };
    let (a, b) = (format.decode(a).to_f64(), format.decode(b).to_f64());
    (a.is_nan() && b.is_nan()) || (a - b).abs() < CLOSENESS * a.abs().max(b.abs())
}

/// The numbers of the vISA instructions that each instruction of the IR became.
struct Numbers {
    /// The first number of each instruction, by its function and its index there.
    firsts: HashMap<String, Vec<Option<u32>>>,
    all: BTreeSet<u32>,
    of_jumps: HashSet<u32>,
}

impl Numbers {
    fn read(numbered_ir: &str, module: &Module) -> Self {
        let numbered = Module::new(numbered_ir);
        let mut firsts = HashMap::new();
        for name in numbered.function_names() {
            let numbers = numbers_in(&numbered, name);
            if numbers.len() == numbers_in(module, name).len() {
                firsts.insert(name.to_owned(), numbers);
            }
        }
        let all = firsts.values().flatten().flatten().copied().collect();
        let jumps = numbered_ir.lines().filter(|line| line.starts_with("  br "));
        let of_jumps = jumps.filter_map(number_in).collect();
        Self {
            firsts,
            all,
            of_jumps,
        }
    }

    fn first_of(&self, event: &Event) -> Option<u32> {
        *self
            .firsts
            .get(&*event.function)?
            .get(event.instruction.index)?
    }

    /// An instruction that needs no code has the number of the next one that does.
    fn range_of(&self, event: &Event) -> Option<Range<u32>> {
        let first = self.first_of(event)?;
        let later = &self.firsts[&*event.function][event.instruction.index + 1..];
        let has_code = later.iter().flatten().next() != Some(&first);
        let end = self
            .all
            .range(first + 1..)
            .next()
            .copied()
            .unwrap_or(u32::MAX);
        if has_code || matches!(event.instruction.op, Op::ExtractValue(_)) {
            Some(first..end)
        } else {
            Some(first..first)
        }
    }
}

fn numbers_in(module: &Module, function: &str) -> Vec<Option<u32>> {
    let lines = module.lines_of(function).unwrap_or_default();
    let mut numbers = Vec::new();
    for statement in statements(lines.get(1..).unwrap_or_default()) {
        if let Statement::Instruction { last_line, .. } = statement {
            numbers.push(number_in(last_line));
        }
    }
    numbers
}

fn number_in(line: &str) -> Option<u32> {
    line.split_once("; visa id: ")?.1.trim().parse().ok()
}

/// The run of the last IR beside the run of its vISA.
struct Comparison<'a> {
    numbers: Numbers,
    writes: Vec<Access>,
    trace: &'a Trace,
    module: &'a Module<'a>,
}

impl<'a> Comparison<'a> {
    fn first_wrong(
        &self,
        slice: &BTreeSet<usize>,
        is_exact: bool,
    ) -> Option<(&'a Event, Range<u32>)> {
        let mut incomparable = HashSet::new();
        let mut wrong = HashMap::new();
        let mut right = HashSet::new();
        for &index in slice {
            let event = &self.trace.events[index];
            if self.holds_own_address(event, &incomparable) {
                incomparable.insert(index);
            } else if let Some(range) = self.numbers.range_of(event) {
                if self.is_wrong(event, &range, is_exact) {
                    wrong.insert(index, range);
                } else if self.is_surely_right(event, &range) {
                    right.insert(index);
                }
            }
        }

        // A value may differ harmlessly, as an approximate quotient does. The guilty one reaches
        // the wrong element without passing through a value that is right.
        let inputs = |index: usize| &self.trace.events[index].inputs;
        let used: HashSet<&usize> = slice.iter().flat_map(|&index| inputs(index)).collect();
        let mut pending = Vec::from_iter(slice.iter().filter(|index| !used.contains(index)));
        let mut reached = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if !right.contains(index) && reached.insert(*index) {
                pending.extend(inputs(*index));
            }
        }
        let first = reached.iter().find(|index| wrong.contains_key(index))?;
        Some((&self.trace.events[*first], wrong.remove(first)?))
    }

    /// A value with several parts may pass for right, since any write of its code may hold a part.
    /// If only copying it shows that it is wrong, the instruction that computed it is guilty.
    fn behind_moves(&self, found: (&'a Event, Range<u32>)) -> (&'a Event, Range<u32>) {
        let moves = |event: &Event| {
            matches!(event.instruction.op, Op::Store | Op::InsertElement)
                || event.instruction.operation == "bitcast"
        };
        let mut pending = vec![found.0];
        let mut sources = Vec::new();
        while let Some(event) = pending.pop() {
            let instruction = &event.instruction;
            if moves(event) {
                pending.extend(event.inputs.iter().map(|&index| &self.trace.events[index]));
            } else if matches!(instruction.op, Op::ExtractValue(_))
                || matches!(instruction.op, Op::Call(_)) && instruction.ty.parts().is_some()
            {
                sources.push(event);
            }
        }
        match sources[..] {
            [source] => self
                .numbers
                .range_of(source)
                .map_or(found, |range| (source, range)),
            _ => found,
        }
    }

    /// Whether an event computes a scalar, and its code never writes anything else as its result.
    fn is_surely_right(&self, event: &Event, range: &Range<u32>) -> bool {
        let instruction = &event.instruction;
        let computes = matches!(
            instruction.op,
            Op::Integer(..) | Op::Float(_) | Op::Cast(..) | Op::Compare(_) | Op::ExtractElement
        );
        let Some(bits) = event.value.bits().filter(|_| computes) else {
            return false;
        };
        let writes = self.results_in(range, event, &instruction.ty);
        let holds_it = |write: &Access| is_written(bits, &instruction.ty, &[*write]);
        !writes.is_empty() && writes.iter().all(holds_it)
    }

    /// The two runs put variables and stacks at different addresses.
    fn holds_own_address(&self, event: &Event, earlier: &HashSet<usize>) -> bool {
        let instruction = &event.instruction;
        let is_address =
            |source: &Source| matches!(source, Source::Global(_) | Source::Expression(_));
        let is_access = matches!(instruction.op, Op::Load | Op::Store);
        let holds_integers = instruction
            .operands
            .iter()
            .all(|it| it.ty.address_space().is_none());
        instruction.operation.ends_with("StackAlloca")
            || (!is_access || holds_integers)
                && (instruction.operands.iter().any(|it| is_address(&it.source))
                    || event.inputs.iter().any(|input| earlier.contains(input)))
    }

    fn is_wrong(&self, event: &Event, range: &Range<u32>, is_exact: bool) -> bool {
        if range.is_empty() {
            return needs_code(event);
        }
        let instruction = &event.instruction;
        let (ty, value) = match &instruction.op {
            Op::Jump(_) | Op::Phi(_) | Op::InsertValue(_) => return false,
            // Only the components that are used get any code.
            Op::Cast(..)
                if instruction.operation == "bitcast" && instruction.ty.parts().is_some() =>
            {
                return false;
            }
            // The two runs take the work-items in different orders.
            Op::Call(_) if instruction.operation.contains("atomic") => return false,
            // EmitPass takes `0 - x` for a negation, which gives a zero the other sign.
            Op::Float(_)
                if is_negation(event) && event.operands.last() == Some(&Value::Bits(0)) =>
            {
                return false;
            }
            Op::Call(callee) if self.module.defines(callee) => return false,
            Op::Store => (&instruction.operands[0].ty, &event.value),
            Op::InsertElement => (&instruction.operands[1].ty, &event.operands[1]),
            _ => (&instruction.ty, &event.value),
        };
        let writes = self.results_in(range, event, ty);
        if lacks_components(event, &writes) {
            return true;
        }
        let width = ty.scalar().width();
        let junk = truncate(u128::from_le_bytes([JUNK[0]; 16]), width);
        let is_missing = |bits: u128| {
            let is_near = |write: &Access| write.width == width && is_close(ty, bits, write.bits);
            bits != junk
                && !is_written(bits, ty, &writes)
                && (is_exact || !writes.iter().any(is_near))
        };
        width > 0 && !writes.is_empty() && value.scalars().into_iter().flatten().any(is_missing)
    }

    /// Returns the writes that may hold an event's result. A scalar that one register holds is in
    /// the variable that is written last, and the others are temporaries.
    fn results_in(&self, range: &Range<u32>, event: &Event, ty: &Type) -> Vec<Access> {
        let is_store = matches!(event.instruction.op, Op::Store);
        let mut writes = self.writes.clone();
        writes.retain(|it| range.contains(&it.instruction) && it.variable.is_none() == is_store);

        let is_one_of_two = matches!(event.instruction.op, Op::ExtractValue(_));
        // The copies for the phis of the next block follow the last instruction of this one.
        let ends_block = self.numbers.of_jumps.contains(&range.end);
        if let Some(last) = writes.last().copied()
            && !ends_block
            && ty.parts().is_none()
            && ty.width() <= last.width
            && !is_one_of_two
        {
            writes.retain(|write| write.variable == last.variable);
        }
        writes
    }

    fn mechanism(
        &self,
        event: &'a Event,
        range: Range<u32>,
        program: &Program,
    ) -> Option<Mechanism> {
        if range.is_empty() {
            return Some(Mechanism::Omitted);
        }
        let instruction = &event.instruction;
        let writes = self.results_in(&range, event, &instruction.ty);
        if lacks_components(event, &writes) {
            return Some(Mechanism::PartOfVector);
        }

        let folded = self.folded_into(event);
        if let Some(modified) = program.numbered(range.clone()).find(|it| it.has_modifier())
            && folded.iter().any(|it| is_negation(it))
        {
            return Some(Mechanism::Folded {
                operand: None,
                opcode: modified.opcode.clone(),
            });
        }
        let operation = &folded.first()?.instruction.operation;
        let mut code = program.numbered(range);
        Some(Mechanism::Folded {
            operand: Some(names::without_prefix(operation).to_owned()),
            opcode: code.find(|it| it.opcode != "mov")?.opcode.clone(),
        })
    }

    /// Returns the operations that have no code of their own, and lead straight to this one.
    fn folded_into(&self, event: &'a Event) -> Vec<&'a Event> {
        const MAX_FOLDED: usize = 8;

        let mut found = vec![event];
        let mut next = 0;
        while next < found.len().min(MAX_FOLDED) {
            let inputs = found[next]
                .inputs
                .iter()
                .map(|&index| &self.trace.events[index]);
            found.extend(inputs.filter(|input| {
                let moves = matches!(input.instruction.op, Op::Phi(_) | Op::Jump(_) | Op::Store);
                !moves && self.numbers.first_of(input).is_none()
            }));
            next += 1;
        }
        found.split_off(1)
    }
}

/// Whether arithmetic on a vector leaves components unwritten. Their values cannot show that where
/// they equal the first.
fn lacks_components(event: &Event, writes: &[Access]) -> bool {
    let instruction = &event.instruction;
    let Value::Parts(components) = &event.value else {
        return false;
    };
    let computes = match instruction.op {
        Op::Integer(..) | Op::Float(_) | Op::Compare(_) | Op::Cast(..) | Op::Select => true,
        Op::Call(_) => is_intrinsic_of_llvm(&instruction.operation),
        _ => false,
    };
    let Some(result) = writes.last().filter(|_| computes) else {
        return false;
    };
    let of_result = writes.iter().filter(|it| it.variable == result.variable);
    let written: u32 = of_result.map(|it| it.width).sum();
    written < components.len() as u32 * instruction.ty.scalar().width()
}

fn is_negation(event: &Event) -> bool {
    matches!(
        (event.instruction.operation.as_str(), &event.operands[..]),
        ("sub" | "fsub", [Value::Bits(0), _]) | ("fneg", _)
    )
}

/// Whether an event is a call of one of LLVM's own intrinsics, which computes a float.
fn needs_code(event: &Event) -> bool {
    let instruction = &event.instruction;
    let operation = instruction.operation.as_str();
    instruction.ty.format().is_some()
        && is_intrinsic_of_llvm(operation)
        && operation != "llvm.canonicalize"
}

fn is_intrinsic_of_llvm(operation: &str) -> bool {
    operation.starts_with("llvm.") && !operation.starts_with("llvm.genx.")
}

/// Whether a scalar was written whole, as a part of a wider value, or in narrower pieces.
fn is_written(bits: u128, ty: &Type, writes: &[Access]) -> bool {
    let width = ty.scalar().width();
    let pieces = |whole: u128, whole_width: u32, piece_width: u32| {
        let starts = (0..whole_width).step_by(piece_width as usize);
        starts.map(move |start| truncate(whole >> start, piece_width))
    };
    let is_packed = ty.parts().is_some();
    let holds_it = |write: &Access| {
        let searched_width = if is_packed { write.width } else { width };
        write.width >= width && pieces(write.bits, searched_width, width).any(|it| it == bits)
    };
    let has_all_pieces = |piece_width: u32| {
        let has = |piece| {
            writes
                .iter()
                .any(|it| it.width == piece_width && it.bits == piece)
        };
        piece_width < width && pieces(bits, width, piece_width).all(has)
    };
    writes.iter().any(holds_it) || [8, 16, 32].into_iter().any(has_all_pieces)
}
