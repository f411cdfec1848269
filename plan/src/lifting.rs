//! Moves the comparisons with constants out of nested blocks, so that those are the same in every run.
//!
//! ```sql
//! SELECT * FROM (SELECT item, sum(qty) n FROM sales WHERE year = 2024 GROUP BY item) WHERE n > 9
//! -- becomes
//! SELECT * FROM (SELECT item, year, sum(qty) n FROM sales GROUP BY item, year) WHERE n > 9 AND year = 2024
//! ```

use std::sync::Arc;

use crate::block::{Block, Input, JoinKind, Output, Source};
use crate::classes::Classes;
use crate::expr::Expr;
use crate::literal::Kind;
use crate::matching::comparison;
use crate::normalize::name_outputs;

/// Each block is lifted again for each one around it.
const MOST_BLOCKS: usize = 40;
/// A build looks for dependencies only in tables that are this many times smaller than the view's largest.
const DIMENSION_RATIO: f64 = 10.0;

impl Block {
    /// It gives the same rows if its keys decide what they seem to, which SYNC checks on the data.
    /// Its inputs keep their ids. `None` if nothing can be moved.
    pub fn lifted(&self) -> Option<Block> {
        let mut block = (2..=MOST_BLOCKS).contains(&self.descendants().len()).then(|| self.clone())?;
        lift(&mut block).then(|| {
            name_outputs(&mut block);
            block
        })
    }
}

fn lift(block: &mut Block) -> bool {
    if block.inputs.iter().any(|input| input.join == JoinKind::FullOuter) {
        return false;
    }
    let mut moved = false;
    // An outer join's comparisons go only if the inner inputs' imply them.
    for kind in [JoinKind::Inner, JoinKind::LeftOuter] {
        for at in 0..block.inputs.len() {
            let Some((input, tests)) = Some(&block.inputs[at]).filter(|own| own.join == kind).and_then(opened) else {
                continue;
            };
            if kind == JoinKind::Inner {
                block.filters.extend(tests);
            } else if !tests.iter().all(|test| follows_from_join(test, &input, &block.filters)) {
                continue;
            }
            (block.inputs[at], moved) = (input, true);
        }
    }
    moved
}

fn follows_from_join(test: &Expr, input: &Input, filters: &[Expr]) -> bool {
    let classes = Classes::of(&input.on);
    filters.iter().any(|filter| classes.canonical(filter) == classes.canonical(test))
}

/// The input without its comparisons, and those on its columns.
fn opened(input: &Input) -> Option<(Input, Vec<Expr>)> {
    if !matches!(input.source, Source::Block(_) | Source::Union(_)) {
        return None;
    }
    let mut input = input.clone();
    let id = input.id;
    let mut branches: Vec<&mut Block> = input.source.blocks_mut().collect();
    branches.iter_mut().for_each(|branch| _ = lift(branch));
    let mut tests = Vec::new();
    for filter in branches.first()?.filters.clone() {
        let Some(twins) = branches.iter().map(|branch| twin(branch, &filter)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let values: Vec<Expr> =
            branches.iter_mut().zip(twins).map(|(branch, at)| branch.filters.remove(at).args()[0].clone()).collect();
        let name = put_out(&mut branches, values);
        let (test, constants) = filter.as_call().map(|(test, args)| (test, &args[1..]))?;
        tests.push(Expr::call(test, [&[Expr::column(id, &name)], constants].concat()));
    }
    (!tests.is_empty()).then_some((input, tests))
}

/// Where `branch` makes the same comparison as `filter`, if that can wait until after the branch.
fn twin(branch: &Block, filter: &Expr) -> Option<usize> {
    let (test, _, constants) = comparison(filter)?;
    branch.filters.iter().position(|own| {
        comparison(own).is_some_and(|(own_test, value, own_constants)| {
            (own_test, &own_constants) == (test, &constants) && can_wait(branch, test, value)
        })
    })
}

fn can_wait(branch: &Block, test: &str, value: &Expr) -> bool {
    let picks_groups = branch.grouping.as_ref().is_none_or(|grouping| {
        let splits_none = test == "=" || grouping.keys.contains(value) || seems_decided(branch, value);
        grouping.sets.is_empty() && !grouping.keys.is_empty() && splits_none
    });
    picks_groups && !branch.has_window() && value.is_storable() && is_of_rows(branch, value)
}

/// Whether `value` is a column of a dimension whose date or join key is among the block's keys, as a year is.
fn seems_decided(block: &Block, value: &Expr) -> bool {
    let Some(own) = value.as_column().and_then(|column| block.input(column.input)) else { return false };
    let rows = |input: &Input| input.source.table().and_then(|table| table.rows).or(input.rows);
    let is_far_larger = |other: &Input| rows(other).is_some_and(|n| n > DIMENSION_RATIO * rows(own).unwrap_or(0.0));
    let classes = Classes::of(&block.filters);
    let decides = |key: &Expr| {
        key.as_column().is_some_and(|column| match classes.class_of(column) {
            Some(class) => class.iter().any(|member| member.input == own.id),
            None => column.input == own.id && block.kind_of(key) == Kind::Date,
        })
    };
    own.join == JoinKind::Inner
        && own.source.table().is_some()
        && block.inputs.iter().any(is_far_larger)
        && block.keys().iter().any(decides)
}

/// A test of a total or a rank is what makes a view small, and stays.
fn is_of_rows(block: &Block, value: &Expr) -> bool {
    let in_nested = |nested: &Arc<Block>, name| {
        nested.output(name).is_some_and(|output| {
            output.expr.aggregates().is_empty()
                && !output.expr.any(&Expr::is_window)
                && is_of_rows(nested, &output.expr)
        })
    };
    !value.columns().is_empty()
        && value.columns().into_iter().all(|column| {
            block.input(column.input).is_some_and(|own| own.source.blocks().iter().all(|b| in_nested(b, &column.name)))
        })
}

/// The name under which each branch gives its value.
fn put_out(branches: &mut [&mut Block], values: Vec<Expr>) -> Arc<str> {
    let gives = |name: &str| {
        branches.iter().zip(&values).all(|(branch, value)| branch.output(name).is_some_and(|own| own.expr == *value))
    };
    if let Some(known) = branches[0].outputs.iter().find(|output| gives(&output.name)) {
        return known.name.clone();
    }
    let name = format!("lifted_{}", branches[0].outputs.len());
    for (branch, value) in branches.iter_mut().zip(values) {
        if let Some(grouping) = branch.grouping.as_mut().filter(|grouping| !grouping.keys.contains(&value)) {
            grouping.keys.push(value.clone());
        }
        branch.outputs.push(Output::new(&name, value));
    }
    name.into()
}
