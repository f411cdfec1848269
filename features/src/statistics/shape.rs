//! The rows and row width of a block's result.

use std::cell::RefCell;
use std::collections::BTreeMap;

use precast_model::ViewShape;
use precast_plan::{Block, Column, Expr, InputId, Kind, Output};

use super::distinct::{allowed_values, groups_of};
use super::grain::{Star, grain_bound};
use super::parts::Parts;
use super::{GUESS_EXPONENT, PartitionWindow, Statistics};

/// How fully each further column of one dimension multiplies its values, largest first.
const DIMENSION_BACKOFF: [f64; 4] = [1.0, 1.0, 0.4, 0.2];
/// Those of a status, a country or a channel.
const FEW_VALUES: f64 = 10.0;
/// Compressed bytes of one distinct value in a column's dictionary.
const STRING_BYTES: f64 = 10.0;
const NUMBER_BYTES: f64 = 2.0;

struct Keys<'a> {
    statistics: &'a Statistics,
    block: &'a Block,
    star: Star<'a>,
    allowed: BTreeMap<&'a Column, f64>,
    buckets: BTreeMap<&'a Column, f64>,
    /// These are asked for again with each subset of the keys.
    reachable: RefCell<BTreeMap<InputId, f64>>,
    values: RefCell<BTreeMap<Column, f64>>,
}

fn remembered<K: Ord + Clone>(known: &RefCell<BTreeMap<K, f64>>, key: &K, find: impl FnOnce() -> f64) -> f64 {
    let found = known.borrow().get(key).copied();
    found.unwrap_or_else(|| {
        let value = find();
        known.borrow_mut().insert(key.clone(), value);
        value
    })
}

impl<'a> Keys<'a> {
    fn of(parts: &'a Parts, statistics: &'a Statistics) -> Option<Keys<'a>> {
        let block = &*parts.block;
        let (star, allowed) = (Star::of(block, statistics)?, allowed_values(block.filters.iter()));
        let buckets = parts.bucket_counts(statistics).collect();
        Some(Keys {
            statistics,
            block,
            star,
            allowed,
            buckets,
            reachable: RefCell::default(),
            values: RefCell::default(),
        })
    }

    /// The rows of an input that the fact table can reach.
    fn reachable_rows(&self, id: InputId) -> f64 {
        remembered(&self.reachable, &id, || self.estimate_reachable_rows(id))
    }

    fn values(&self, column: &Column) -> f64 {
        remembered(&self.values, column, || self.estimate_values(column))
    }

    fn estimate_reachable_rows(&self, id: InputId) -> f64 {
        let rows = self.block.input(id).map_or(1.0, |input| self.statistics.rows(input));
        let keys = self.star.path(id).and_then(|(_, key)| self.statistics.distinct(self.block, key));
        let unique = keys.filter(|_| self.is_dimension(id));
        let kept: f64 = (self.allowed.iter().filter(|(column, _)| column.input == id))
            .filter_map(|(column, values)| {
                Some((values / self.statistics.distinct(self.block, column)?.count).min(1.0))
            })
            .product();
        let measured = self.block.input(id).and_then(|input| input.kept_rows).unwrap_or(rows);
        (unique.map_or(rows, |keys| keys.count.min(rows)) * kept).min(measured).max(1.0)
    }

    fn count(&self, column: &Column) -> Option<f64> {
        let learned = self.statistics.distinct(self.block, column).map(|distinct| distinct.count);
        self.buckets.get(column).copied().or(learned)
    }

    fn estimate_values(&self, column: &Column) -> f64 {
        let count = self.count(column);
        let rows = self.reachable_rows(column.input);
        let guess = if column.input == self.star.fact.id { rows.powf(GUESS_EXPONENT) } else { rows };
        let joined =
            self.star.paths_from(column).map(|dimension| self.reachable_rows(dimension)).fold(f64::INFINITY, f64::min);
        let count = count.unwrap_or(if self.block.kind_of(&Expr::Column(column.clone())) == Kind::Boolean {
            2.0
        } else {
            guess
        });
        count.min(rows).min(joined).min(self.allowed.get(column).copied().unwrap_or(f64::INFINITY))
    }

    /// How many combinations of values the columns can take.
    fn domain(&self, columns: &[&Column]) -> f64 {
        let mut domain = 1.0;
        let mut dimensions: BTreeMap<InputId, Vec<&Column>> = BTreeMap::new();
        for &column in columns {
            match self.star.path(column.input) {
                Some((through, _)) if columns.contains(&through) && self.is_dimension(column.input) => {}
                Some(_) => dimensions.entry(column.input).or_default().push(column),
                None => domain *= self.values(column),
            }
        }
        for (id, columns) in dimensions {
            let loosely_known = |column: &&Column| {
                !self.buckets.contains_key(column)
                    && self.statistics.distinct(self.block, column).is_none_or(|d| d.from_groups)
            };
            let (loose, known): (Vec<&Column>, Vec<&Column>) = columns.into_iter().partition(loosely_known);
            let mut counts: Vec<f64> = known.iter().map(|column| self.values(column)).collect();
            counts.extend(loose.iter().map(|column| self.values(column)).reduce(f64::max));
            counts.sort_by(|a, b| b.total_cmp(a));
            let combined: f64 = counts.iter().zip(DIMENSION_BACKOFF).map(|(count, power)| count.powf(power)).product();
            domain *= combined.min(self.reachable_rows(id));
        }
        domain
    }

    /// The same, if each column that was never counted has few values, and the counted ones half decide each other.
    fn least_domain(&self, columns: &[&Column]) -> f64 {
        let (counted, unknown): (Vec<&Column>, Vec<&Column>) =
            columns.iter().partition(|column| self.count(column).is_some());
        let largest = counted.iter().map(|column| self.values(column)).fold(1.0, f64::max);
        let few: f64 = unknown.iter().map(|column| self.values(column).min(FEW_VALUES)).product();
        (largest * self.domain(&counted)).sqrt() * few
    }

    fn is_dimension(&self, id: InputId) -> bool {
        self.star.path(id).is_some_and(|(_, key)| self.statistics.is_unique(self.block, key))
    }

    /// The values that one of `rows` states of this aggregate holds.
    fn values_per_state(&self, aggregate: &Expr, input_rows: f64, rows: f64) -> f64 {
        let columns: Vec<&Column> = aggregate.args().iter().take(1).flat_map(Expr::columns).collect();
        if aggregate.ignores_duplicates() {
            groups_of(self.domain(&columns), input_rows / rows)
        } else {
            input_rows / rows
        }
    }

    /// A dictionary-encoded column costs its index in each row, and each value once.
    fn column_bytes(&self, expr: &Expr, rows: f64) -> f64 {
        let columns: Vec<&Column> = expr.columns().into_iter().map(|column| self.star.on_fact(column)).collect();
        let values = self.domain(&columns).min(rows).max(1.0);
        let value_bytes = if self.block.kind_of(expr) == Kind::String { STRING_BYTES } else { NUMBER_BYTES };
        values.log2() / 8.0 + value_bytes * values / rows.max(1.0)
    }
}

fn measure_bytes(kind: Kind, aggregate: &Expr, rows_per_group: f64) -> f64 {
    let spread = rows_per_group.max(1.0).log2() / 16.0;
    match kind {
        _ if aggregate.is_count() => 0.2 + spread,
        // Its build adds about two states.
        _ if !aggregate.merges() && aggregate.buffer().is_some() => 14.0,
        Kind::Integer | Kind::Date => 1.1 + spread,
        Kind::Decimal => 2.7 + spread,
        _ => 6.0,
    }
}

/// The result of `block`, given the rows that reach its grouping, and of only those that a window on this column holds.
pub(super) fn shape_within(
    statistics: &Statistics,
    block: &Block,
    input_rows: f64,
    window: Option<(&Column, &PartitionWindow)>,
) -> ViewShape {
    let share = window.map_or(1.0, |(_, window)| (window.rows / statistics.table_rows(&window.table)).min(1.0));
    let input_rows = input_rows * share;
    let mut shape = ViewShape { input_rows, rows: input_rows, most_rows: input_rows, ..ViewShape::default() };
    let parts = Parts::of(block);
    let Some(mut keys) = Keys::of(&parts, statistics) else { return shape };
    let block = keys.block;
    if let Some((column, window)) = window {
        let partitions = window.partitions.unwrap_or_else(|| (keys.values(column) * share).max(1.0));
        keys.allowed.insert(column, partitions);
        (keys.reachable, keys.values) = Default::default();
    }
    let mut columns: Vec<&Column> =
        block.keys().iter().flat_map(Expr::columns).map(|column| keys.star.on_fact(column)).collect();
    columns.sort();
    columns.dedup();
    if let Some(grouping) = &block.grouping {
        let sets = grouping.sets.len().max(1) as f64;
        shape.keys = columns.len() as f64;
        shape.guessed_keys = columns.iter().filter(|column| keys.count(column).is_none()).count() as f64;
        shape.rows = groups_of(keys.domain(&columns), input_rows).max(1.0) * sets.sqrt();
        shape.most_rows =
            grain_bound(statistics, &keys.star, &columns, input_rows, |beyond| keys.domain(beyond)) * sets;
        shape.fewest_rows = groups_of(keys.least_domain(&columns), input_rows).min(shape.most_rows);
        // Each row of that table is a group.
        if columns.iter().any(|column| column.input == keys.star.fact.id && statistics.is_unique(block, column)) {
            let least = statistics.rows(keys.star.fact).min(input_rows);
            for rows in [&mut shape.rows, &mut shape.most_rows, &mut shape.fewest_rows] {
                *rows = rows.max(least);
            }
        }
    }
    let rows = shape.likely_rows();
    let mut key_bytes = Vec::new();
    for expr in block.outputs.iter().map(|output| &output.expr) {
        match expr.aggregates().first() {
            Some(aggregate) if let Some(sketch) = aggregate.sketch() => {
                let values = keys.values_per_state(aggregate, input_rows, rows);
                shape.values_per_state = shape.values_per_state.max(values);
                shape.row_bytes += (values * sketch.bytes_each).min(sketch.most_bytes.unwrap_or(f64::INFINITY));
            }
            Some(aggregate) => shape.row_bytes += measure_bytes(block.kind_of(expr), aggregate, input_rows / rows),
            None if expr.any(&Expr::is_window) => shape.row_bytes += measure_bytes(block.kind_of(expr), expr, 1.0),
            None => key_bytes.push(keys.column_bytes(expr, rows)),
        }
    }
    // Sorting spares about as many bits of each row as it takes to number the rows.
    let unsorted: f64 = key_bytes.iter().sum();
    shape.row_bytes += (unsorted - rows.max(1.0).log2() / 8.0).max(0.25 * unsorted);
    shape
}

/// The values that each output of `block` is estimated to take.
pub(super) fn output_values(statistics: &Statistics, block: &Block) -> Vec<f64> {
    let parts = Parts::of(block);
    let keys = Keys::of(&parts, statistics);
    let values = |output: &Output| keys.as_ref().map_or(1.0, |keys| keys.domain(&output.expr.columns()));
    parts.block.outputs.iter().map(values).collect()
}
