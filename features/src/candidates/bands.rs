//! Views for a bound that varies, but only within a narrow band.
//!
//! ```sql
//! SELECT … WHERE ordered < DATE '2024-03-05'   -- and in other runs the 12th, or the 20th
//! -- is served by
//! SELECT ordered, … WHERE ordered < DATE '2024-04-19'
//! ```

use precast_plan::{Block, Column, Expr, comparison};

use super::draft::Draft;
use super::effort::Effort;
use super::search;
use crate::statistics::Statistics;
use crate::workload::{Stability, Template, column_name};

/// The chance that the next bound lies beyond the band, if bounds are drawn evenly from a range.
const MISS: f64 = 0.03;
/// Of the column's values. A wider band leaves out too little to be worth that chance.
const WIDEST_SHARE: f64 = 0.15;

pub(super) fn drafts(block: &Block, template: &Template, statistics: &Statistics, effort: &mut Effort) -> Vec<Draft> {
    let stability = Stability::new(template, block);
    let varying = block.filters.iter().filter(|filter| !stability.of_expr(filter));
    let edges: Vec<Expr> = varying.filter_map(|filter| edge(filter, block, template, statistics)).collect();
    if edges.is_empty() {
        return Vec::new();
    }
    let banded = Block { filters: [&block.filters[..], &edges].concat(), ..block.clone() };
    search::drafts_with_fixed_filters(&banded, &stability.with_fixed(&edges), statistics, effort)
}

/// The same filter, with a bound that later runs are unlikely to pass.
fn edge(filter: &Expr, block: &Block, template: &Template, statistics: &Statistics) -> Option<Expr> {
    let (test, value, bounds) = comparison(filter).filter(|(test, ..)| test.starts_with(['<', '>']))?;
    let (column, bound) = (value.as_column()?, bounds.first()?);
    let name = column_name(block, column);
    let outwards = if test.starts_with('<') { 1 } else { -1 };
    let sites = template.runs.iter().flat_map(|run| &run.sites);
    let twins = sites.map(|site| &site.block).filter(|twin| twin.fingerprints.template == block.fingerprints.template);
    let bound_in = |twin: &Block, own: &Expr| {
        let (own_test, value, bounds) = comparison(own)?;
        let own = value.as_column().filter(|own| own_test == test && own.name == column.name)?;
        (column_name(twin, own) == name).then_some(i128::from(bounds.first()?.units()?) * outwards)
    };
    let mut seen: Vec<i128> =
        twins.flat_map(|twin| twin.filters.iter().filter_map(move |own| bound_in(twin, own))).collect();
    seen.dedup();
    let (least, most) = (*seen.iter().min()?, *seen.iter().max()?);
    // The newest come first. A bound on dates or ids that only ever moved outwards will go on.
    let drifts = name.is_some() && seen.is_sorted_by(|newer, older| newer >= older);
    // Many runs in a row with one bound are one choice of it, or two.
    let (draws, spread) = ((seen.len() + 1).min(template.runs.len()) as f64, (most - least) as f64);
    let margin = spread * (((draws + 1.0) * MISS).powf(-1.0 / (draws - 1.0)) - 1.0).max(0.0);
    let values = match &name {
        Some(name) => statistics.values(name)?,
        None => is_total(block, column).then_some(most.unsigned_abs() as f64)?,
    };
    if drifts || least == most || spread + 2.0 * margin > WIDEST_SHARE * values {
        return None;
    }
    let edge = bound.with_units(((most + margin.ceil() as i128) * outwards).try_into().ok()?)?;
    Some(Expr::call(test, vec![value.clone(), Expr::Literal(edge)]))
}

/// As HAVING tests one. Its values are taken to run from zero to the bound.
fn is_total(block: &Block, column: &Column) -> bool {
    let nested = block.input(column.input).and_then(|input| input.source.blocks().first());
    nested.and_then(|nested| nested.output(&column.name)).is_some_and(|output| output.expr.is_aggregate())
}
