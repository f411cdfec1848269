//! How many rows some of a block's inputs give when joined, with some of its filters left out.

use std::collections::BTreeMap;

use precast_plan::{Block, Expr, Input, InputId, JoinKind, MeasuredJoin};

use super::Statistics;

/// The share of rows that a filter keeps, where nothing was measured.
const ASSUMED_SELECTIVITY: f64 = 0.3;
/// A join that gives no more rows than this many times one side's looks the other side up.
pub(super) const LOOKUP_FANOUT: f64 = 1.02;

pub(super) fn local_filters(block: &Block, id: InputId) -> impl Iterator<Item = &Expr> {
    block
        .filters
        .iter()
        .filter(move |filter| filter.reads_only(&|input| input == id) && filter.any(&|part| part.as_column().is_some()))
}

impl Statistics {
    pub(crate) fn joined_rows(
        &self,
        block: &Block,
        covers: &dyn Fn(InputId) -> bool,
        keeps: &dyn Fn(&Expr) -> bool,
    ) -> f64 {
        // Each side of a join is known by its first input. Beside its rows stands its largest table.
        let mut sides: BTreeMap<InputId, Side> = BTreeMap::new();
        for input in block.inputs.iter().filter(|input| covers(input.id) && input.join != JoinKind::Scalar) {
            sides.insert(input.id, Side { rows: self.kept_rows(block, input, keeps), unfiltered: self.rows(input) });
        }
        for join in &block.joins {
            let (Some(first), Some(second)) = (join.left.first(), join.right.first()) else { continue };
            let joined = match (sides.remove(first), sides.remove(second)) {
                (Some(left), Some(right)) => {
                    let kind = block.input(*second).map_or(JoinKind::Inner, |input| input.join);
                    let as_measured =
                        || crossing(block, join).all(|filter| filter.reads_only(&covers) && keeps(filter));
                    Some(Side {
                        rows: join_rows(join, kind, left, right, as_measured),
                        unfiltered: left.unfiltered.max(right.unfiltered),
                    })
                }
                (left, right) => left.or(right),
            };
            sides.extend(joined.map(|side| (*first, side)));
        }
        sides.values().map(|side| side.rows).fold(1.0, f64::max)
    }

    fn kept_rows(&self, block: &Block, input: &Input, keeps: &dyn Fn(&Expr) -> bool) -> f64 {
        let (all, kept) = local_filters(block, input.id)
            .fold((0.0, 0.0), |(all, kept), filter| (all + 1.0, kept + f64::from(u8::from(keeps(filter)))));
        let rows = self.rows(input);
        let selectivity = input.kept_rows.map_or(ASSUMED_SELECTIVITY.powf(all), |kept| (kept.max(1.0) / rows).min(1.0));
        if kept > 0.0 { rows * selectivity.powf(kept / all) } else { rows }
    }
}

#[derive(Clone, Copy)]
struct Side {
    rows: f64,
    unfiltered: f64,
}

/// The filters that this join was the first to be able to apply.
pub(super) fn crossing<'a>(block: &'a Block, join: &'a MeasuredJoin) -> impl Iterator<Item = &'a Expr> {
    block.filters.iter().filter(|filter| {
        filter.reads_only(&|id| join.left.contains(&id) || join.right.contains(&id))
            && !filter.reads_only(&|id| join.left.contains(&id))
            && !filter.reads_only(&|id| join.right.contains(&id))
    })
}

fn join_rows(join: &MeasuredJoin, kind: JoinKind, left: Side, right: Side, as_measured: impl Fn() -> bool) -> f64 {
    let measured =
        join.left_rows.zip(join.right_rows).zip(join.rows).filter(|((left, right), _)| *left > 0.0 && *right > 0.0);
    let Some(((left_in, right_in), out)) = measured else {
        // Unmeasured, the smaller table is taken for a dimension of the larger.
        let (fact, dimension) = if left.unfiltered >= right.unfiltered { (left, right) } else { (right, left) };
        return if kind == JoinKind::Inner {
            fact.rows * (dimension.rows / dimension.unfiltered).min(1.0)
        } else {
            left.rows
        };
    };
    let out = out.max(1.0);
    match kind {
        JoinKind::Inner => {
            let bound = match (out <= left_in * LOOKUP_FANOUT, out <= right_in * LOOKUP_FANOUT) {
                (true, true) => left.rows.max(right.rows),
                (true, false) => left.rows,
                (false, true) => right.rows,
                (false, false) => f64::INFINITY,
            };
            let product = left.rows * right.rows * out / (left_in * right_in);
            if as_measured() || bound.is_infinite() { product.min(bound) } else { bound }
        }
        JoinKind::FullOuter => left.rows.max(right.rows).max(out),
        _ => left.rows * out / left_in,
    }
}
