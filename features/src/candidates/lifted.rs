//! Views that hold a nested block whose constants vary, with what varies as its keys.

use precast_plan::{Block, Expr, Input, JoinKind, Output, Site, comparison};

use super::draft::Draft;
use super::effort::Effort;
use super::search;
use crate::statistics::Statistics;
use crate::workload::{Stability, Template};

/// The drafts over one such input, and the whole block if nothing else in it varies.
pub(super) fn of(
    site: &Site,
    template: &Template,
    statistics: &Statistics,
    effort: &mut Effort,
) -> (Vec<Draft>, Option<Block>) {
    let Some(lifted) = &site.lifted else { return Default::default() };
    let (before, after) = (Stability::new(template, &site.block), Stability::new(template, lifted));
    let inputs = site.block.inputs.iter().zip(&lifted.inputs);
    let freed: Vec<&Input> =
        inputs.filter(|(ran, own)| !before.of_input(ran) && after.of_input(own)).map(|(_, own)| own).collect();
    let is_freed = |input: &Input| freed.iter().any(|own| own.source.identity() == input.source.identity());
    // Two would pair each value of one's parameter with each of the other's.
    let holds_one =
        |inputs: &[Input]| inputs.iter().filter(|own| own.join == JoinKind::Inner && is_freed(own)).count() == 1;
    let moved = lifted.filters[site.block.filters.len()..].iter();
    let varying: Vec<&Expr> = moved.filter(|filter| !after.of_expr(filter)).collect();
    if freed.is_empty() || varying.is_empty() {
        return Default::default();
    }

    let mut block = for_every_value(lifted, &varying);
    if block.grouping.is_none() && (template.runs.len() == 1 || !template.choices.columns.is_empty()) {
        pass_on_nested_outputs(&mut block);
    }
    Growth { statistics, varying: &varying }.apply(&mut block, &site.block);
    let mut drafts = search::drafts_with_fixed_filters(&block, &after, statistics, effort);
    drafts.retain(|draft| holds_one(&draft.inputs));
    let is_whole = holds_one(&block.inputs)
        && !block.has_window()
        && block.inputs.iter().all(|input| after.of_input(input))
        && block.exprs().all(|expr| after.of_expr(expr));
    (drafts, is_whole.then_some(block))
}

fn for_every_value(lifted: &Block, varying: &[&Expr]) -> Block {
    let mut block = Block { top: None, ..lifted.clone() };
    block.filters.retain(|filter| !varying.contains(&filter));
    for value in varying.iter().filter_map(|filter| filter.args().first()) {
        if let Some(grouping) = block.grouping.as_mut().filter(|grouping| !grouping.keys.contains(value)) {
            let position = grouping.keys.len();
            grouping.sets.iter_mut().for_each(|set| set.push(position));
            grouping.keys.push(value.clone());
        }
        if block.outputs.iter().all(|output| output.expr != *value) {
            block.outputs.push(Output::new("", value.clone()));
        }
    }
    block
}

/// For a report whose select list may be another next time.
fn pass_on_nested_outputs(block: &mut Block) {
    for input in block.inputs.iter().filter(|input| input.join == JoinKind::Inner) {
        for output in input.source.blocks().iter().take(1).flat_map(|nested| &nested.outputs) {
            let column = Expr::column(input.id, &output.name);
            if block.outputs.iter().all(|own| own.expr != column) {
                block.outputs.push(Output::new("", column));
            }
        }
    }
}

/// Scales the rows that one run measured up to those of all the values.
struct Growth<'a> {
    statistics: &'a Statistics,
    varying: &'a [&'a Expr],
}

impl Growth<'_> {
    /// Gives the factor. `block` has the inputs of `ran`, in the same order.
    fn apply(&self, block: &mut Block, ran: &Block) -> f64 {
        let mut factors = Vec::new();
        for (input, before) in block.inputs.iter_mut().zip(&ran.inputs) {
            if input.source.identity() != before.source.identity() {
                let branches = input.source.blocks_mut().zip(before.source.blocks());
                let factor = branches.map(|(own, ran)| self.apply(own, ran)).fold(1.0, f64::max);
                input.rows = Some(self.statistics.rows(before) * factor);
                input.kept_rows = before.kept_rows.map(|rows| rows * factor);
                factors.push((input.id, factor));
            }
        }
        let most = |ids: &[_]| factors.iter().filter(|(id, _)| ids.contains(id)).fold(1.0_f64, |a, (_, b)| a.max(*b));
        for join in &mut block.measured.joins {
            let (left, right) = (most(&join.left), most(&join.right));
            scale([(&mut join.left_rows, left), (&mut join.right_rows, right), (&mut join.rows, left.max(right))]);
        }
        let stays = |filter: &Expr| !self.varying.iter().any(|own| is_same_test(own, filter));
        let rows = |keeps| self.statistics.joined_rows(ran, &|_| true, keeps);
        let factor = (rows(&stays) / rows(&|_| true)).max(1.0) * factors.iter().fold(1.0_f64, |a, (_, b)| a.max(*b));
        scale([(&mut block.measured.rows, factor), (&mut block.measured.joined_rows, factor)]);
        factor
    }
}

fn scale<const N: usize>(counts: [(&mut Option<f64>, f64); N]) {
    counts.into_iter().for_each(|(rows, factor)| *rows = rows.map(|rows| rows * factor));
}

fn is_same_test(one: &Expr, other: &Expr) -> bool {
    comparison(one).zip(comparison(other)).is_some_and(|(one, other)| (one.0, one.2) == (other.0, other.2))
}
