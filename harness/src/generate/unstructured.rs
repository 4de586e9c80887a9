//! Productions for control flow that no nest of `if` and `while` expresses, as `goto`, `break` and
//! `return` give.
//!
//! A graph starts as forward edges between numbered nodes. A back edge may lead only to a node that
//! dominates its source, so every loop has one entry, which is all that a device must accept. Each
//! back edge uses up some fuel, so the graph is always left.

use std::collections::BTreeSet;

use fastrand::Rng;
use rspirv::spirv::Op::*;

use super::builder::{Builder, Convergence, Returns, Value, WORD, pick};
use super::knobs::Knob;
use super::production::{Family, Production};
use crate::ir::{Id, refs};
use crate::signature::Operation;

pub const FAMILY: Family = Family {
    knob: Some(Knob::Unstructured),
    productions: &[
        Production::new("unstructured-graph", 3, graph),
        Production::new("early-return", 1, early_return),
    ],
};

/// Where control goes after one node. The node after the last is the graph's exit.
struct Node {
    /// The distinct later nodes.
    forward: Vec<usize>,
    /// A node that dominates this one.
    back: Option<usize>,
}

fn draw_nodes(random: &mut Rng) -> Vec<Node> {
    let count = random.u32(3..8) as usize;
    let mut nodes: Vec<Node> = Vec::new();
    let mut dominators: Vec<BTreeSet<usize>> = Vec::new();
    for index in 0..count {
        // The graph's entry has no predecessors, and every other node gets one below.
        let mut own = (0..index)
            .filter(|&earlier| nodes[earlier].forward.contains(&index))
            .map(|earlier| dominators[earlier].clone())
            .reduce(|common, next| &common & &next)
            .unwrap_or_default();
        own.insert(index);

        let mut forward = BTreeSet::new();
        if !nodes.iter().any(|node| node.forward.contains(&(index + 1))) {
            forward.insert(index + 1);
        }
        for _ in 0..pick(random, &[1, 1, 2, 2, 3]) {
            forward.insert(random.u32(index as u32 + 1..=count as u32) as usize);
        }
        let back = (random.u32(..100) < 30).then(|| pick(random, &Vec::from_iter(own.clone())));
        dominators.push(own);
        nodes.push(Node {
            forward: Vec::from_iter(forward),
            back,
        });
    }
    nodes
}

/// An edge of the graph, with the values that it carries.
struct Edge {
    from: Id,
    to: usize,
    values: Vec<Value>,
}

fn graph(builder: &mut Builder) -> Option<()> {
    if !builder.may_nest(&Operation::BRANCH) {
        return None;
    }
    let nodes = draw_nodes(&mut builder.random);
    let labels: Vec<Id> = (0..=nodes.len()).map(|_| builder.ir.fresh_id()).collect();
    let count = builder.random.u32(1..4);
    let mut initial = builder.draw_state(count);
    let fuel = builder.random.u64(1..6);
    initial.push(builder.splat(WORD, fuel));

    let mut edges = vec![Edge {
        from: builder.label(),
        to: 0,
        values: initial.clone(),
    }];
    builder.jump(labels[0]);

    let mut first_blocks = Vec::new();
    for (index, &label) in labels.iter().enumerate() {
        builder.start_block(label);
        first_blocks.push(builder.body.blocks.len() - 1);
        let phis = initial
            .iter()
            .map(|it| builder.emit(Phi, it.shape, Vec::new()));
        let mut state = Vec::from_iter(phis);
        let fuel = state.pop()?;
        match nodes.get(index) {
            Some(node) => edges.extend(write_node(builder, node, &labels, &state, fuel)),
            None => builder.body.pool.extend(state),
        }
    }

    for edge in edges {
        let phis = &mut builder.body.blocks[first_blocks[edge.to]].body;
        for (phi, value) in phis.iter_mut().zip(edge.values) {
            phi.operands.extend(refs([value.id, edge.from]));
            builder.used.insert(value.id);
        }
    }
    Some(())
}

/// Writes a node's statements and its branches, and returns the edges that leave it.
fn write_node(
    builder: &mut Builder,
    node: &Node,
    labels: &[Id],
    state: &[Value],
    mut fuel: Value,
) -> Vec<Edge> {
    let mut values = state.to_vec();
    if builder.chance(80) {
        values = builder.advance(state, Convergence::None, |builder| {
            let count = builder.random.u32(..3);
            builder.add_statements(count);
        });
    }
    // The branches depend on the state, which is out of scope again after them.
    let pool_len = builder.body.pool.len();
    builder.body.pool.extend(&values);
    let mut edges = Vec::new();

    if let Some(target) = node.back {
        fuel = builder.binary_with_constant(ISub, fuel, 1);
        let zero = builder.splat(WORD, 0);
        let has_fuel = builder.compare(SGreaterThan, fuel, zero);
        let wants_to = builder.condition(1);
        let repeats = builder.binary(LogicalAnd, has_fuel, wants_to);
        let [onward] = builder.fresh_labels();
        edges.push(Edge {
            from: builder.label(),
            to: target,
            values: [&values[..], &[fuel]].concat(),
        });
        builder.branch(repeats, labels[target], onward);
        builder.start_block(onward);
    }

    let targets: Vec<Id> = node.forward.iter().map(|&to| labels[to]).collect();
    branch_to_one_of(builder, &targets);
    builder.body.pool.truncate(pool_len);
    for &to in &node.forward {
        edges.push(Edge {
            from: builder.label(),
            to,
            values: [&values[..], &[fuel]].concat(),
        });
    }
    edges
}

fn branch_to_one_of(builder: &mut Builder, targets: &[Id]) {
    match *targets {
        [only] => builder.jump(only),
        [first, second] => {
            let condition = builder.condition(1);
            builder.branch(condition, first, second);
        }
        _ => {
            let index = builder.index_below(targets.len() as u64);
            let selector = builder.resize(index, WORD.scalar);
            let mut operands = refs([selector.id, targets[0]]);
            for (case, &target) in (0_u32..).zip(&targets[1..]) {
                operands.extend([case.into(), target.into()]);
            }
            builder.emit_statement(Switch, operands);
        }
    }
}

/// Makes about one work-item in four leave the function.
fn early_return(builder: &mut Builder) -> Option<()> {
    // A scope around this point may be a loop whose barriers all work-items must reach again.
    if builder.body.depth > 0 && builder.mix.needs_convergence() {
        return None;
    }
    let returns = builder.body.returns.clone()?;
    let index = builder.index_below(4);
    let one = builder.splat(index.shape, 1);
    let leaves = builder.compare(IEqual, index, one);
    let [leaving, staying] = builder.fresh_labels();
    builder.branch(leaves, leaving, staying);

    builder.start_block(leaving);
    match returns {
        Returns::Nothing => builder.emit_statement(Return, Vec::new()),
        Returns::Value(ty) => {
            let value = builder.compose(&ty);
            builder.emit_statement(ReturnValue, refs([value]));
        }
    }
    builder.start_block(staying);
    builder.body.convergence = Convergence::None;
    Some(())
}
