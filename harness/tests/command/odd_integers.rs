//! LLVM IR on integers that SPIR-V lacks gives what LLVM defines, through either translator.

use std::fmt::Write;

use crate::support::{FRONT_ENDS, NEW_LLVM, Scratch, assert_result, lacks};

const ARITHMETIC: [&str; 13] = [
    "add", "sub", "mul", "and", "or", "xor", "udiv", "urem", "sdiv", "srem", "shl", "lshr", "ashr",
];
const PREDICATES: [&str; 10] = [
    "eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge",
];
const CONVERSIONS: [&str; 2] = ["uitofp", "sitofp"];

/// An integer type of LLVM.
#[derive(Clone, Copy)]
struct Type {
    bits: u32,
    is_vector: bool,
}

impl Type {
    /// Returns the name of a type with the shape of this one and these elements.
    fn of(self, element: &str) -> String {
        if self.is_vector {
            format!("<2 x {element}>")
        } else {
            element.to_owned()
        }
    }

    fn signed(self, value: i64) -> i64 {
        value << (64 - self.bits) >> (64 - self.bits)
    }

    fn unsigned(self, value: i64) -> i64 {
        value & ((1 << self.bits) - 1)
    }

    /// Returns the result with its sign extended, unless LLVM leaves it undefined.
    fn evaluate(self, operation: &str, left: i64, right: i64) -> Option<i64> {
        let (a, b) = (self.unsigned(left), self.unsigned(right));
        let (signed_a, signed_b) = (self.signed(left), self.signed(right));
        let overflows = signed_a == -1 << (self.bits - 1) && signed_b == -1;
        let value = match operation {
            "udiv" | "urem" | "sdiv" | "srem" if b == 0 => return None,
            "sdiv" | "srem" if overflows => return None,
            "shl" | "lshr" | "ashr" if b >= self.bits.into() => return None,
            "add" => a + b,
            "sub" => a - b,
            "mul" => a.wrapping_mul(b),
            "and" => a & b,
            "or" => a | b,
            "xor" => a ^ b,
            "udiv" => a / b,
            "urem" => a % b,
            "sdiv" => signed_a / signed_b,
            "srem" => signed_a % signed_b,
            "shl" => a << b,
            "lshr" => a >> b,
            "ashr" => signed_a >> b,
            "uitofp" => return Some(a as f32 as i64),
            "sitofp" => return Some(signed_a as f32 as i64),
            "eq" | "ne" => return Some(((a == b) == (operation == "eq")).into()),
            _ if operation.starts_with('u') => return Some(compare(operation, a, b).into()),
            _ => return Some(compare(operation, signed_a, signed_b).into()),
        };
        Some(self.signed(value))
    }

    /// Writes the instructions that leave an operation's result in `%wide{n}`, on 64 bits.
    fn instructions(self, operation: &str, n: usize) -> String {
        let ty = self.of(&format!("i{}", self.bits));
        let (wide, float) = (self.of("i64"), self.of("float"));
        let (first, second) = if ARITHMETIC.contains(&operation) {
            (
                format!("{operation} {ty} %a{n}, %b{n}"),
                format!("sext {ty}"),
            )
        } else if PREDICATES.contains(&operation) {
            (
                format!("icmp {operation} {ty} %a{n}, %b{n}"),
                format!("zext {}", self.of("i1")),
            )
        } else {
            (
                format!("{operation} {ty} %a{n} to {float}"),
                format!("fptosi {float}"),
            )
        };
        format!(
            "%a{n} = trunc {wide} %left{n} to {ty}\n%b{n} = trunc {wide} %right{n} to {ty}\n\
             %result{n} = {first}\n%wide{n} = {second} %result{n} to {wide}\n"
        )
    }
}

fn compare(predicate: &str, left: i64, right: i64) -> bool {
    match &predicate[1..] {
        "lt" => left < right,
        "le" => left <= right,
        "gt" => left > right,
        _ => left >= right,
    }
}

/// Makes a case that applies every operation to every pair of values at the type's edges.
fn case(ty: Type, translator: &str) -> String {
    let sign_bit = 1 << (ty.bits - 1);
    let values = [0, 1, 2, -1, sign_bit, sign_bit - 1];
    let wide = ty.of("i64");
    let pointer = format!("{wide} addrspace(1)*");
    let lanes = if ty.is_vector { 2 } else { 1 };

    let mut code = String::new();
    let mut buffers = [Vec::new(), Vec::new(), Vec::new()];
    for operation in [&ARITHMETIC[..], &PREDICATES, &CONVERSIONS].concat() {
        for (left, right) in values.iter().flat_map(|&a| values.map(|b| (a, b))) {
            let Some(result) = ty.evaluate(operation, left, right) else {
                continue;
            };
            let n = buffers[0].len() / lanes;
            for (buffer, value) in buffers.iter_mut().zip([left, right, result]) {
                buffer.extend(vec![value; lanes]);
            }
            for name in ["left", "right", "out"] {
                let address = format!("getelementptr {wide}, {pointer} %{name}, i64 {n}");
                writeln!(code, "%{name}_at{n} = {address}").unwrap();
            }
            for name in ["left", "right"] {
                writeln!(code, "%{name}{n} = load {wide}, {pointer} %{name}_at{n}").unwrap();
            }
            code += &ty.instructions(operation, n);
            writeln!(code, "store {wide} %wide{n}, {pointer} %out_at{n}").unwrap();
        }
    }

    let [left, right, results] = buffers;
    format!(
        "launch = {{ groups = 1, group_size = 1 }}
        buffers.left = {{ type = 'i64', data = {left:?} }}
        buffers.right = {{ type = 'i64', data = {right:?} }}
        buffers.out = {{ type = 'i64', len = {}, expect = {results:?} }}
        [kernel]
        args = ['left', 'right', 'out']
        translator = '{translator}'
        llvm = '''
        target triple = \"spir64-unknown-unknown\"
        define spir_kernel void @k({pointer} %left, {pointer} %right, {pointer} %out) {{
        {code}ret void
        }}'''",
        results.len()
    )
}

#[test]
fn every_operation_is_right_at_the_edges_of_its_type() {
    let scalars = [1, 2, 5, 24, 33, 48].map(|bits| (bits, false));
    for (translator, tools) in [("llvm-spirv", FRONT_ENDS), ("llc", NEW_LLVM)] {
        if lacks(&tools) {
            continue;
        }
        for (bits, is_vector) in scalars.into_iter().chain([(1, true)]) {
            let result = Scratch::new().check(case(Type { bits, is_vector }, translator));
            assert_result(&result, "pass", &[]);
        }
    }
}

#[test]
fn what_cannot_be_rewritten_is_refused_by_name() {
    if !lacks(&FRONT_ENDS) {
        let (bits, is_vector) = (5, true);
        let result = Scratch::new().check(case(Type { bits, is_vector }, "llvm-spirv"));
        assert_result(&result, "unsupported", &["5-bit integer", "trunc"]);
    }
}
