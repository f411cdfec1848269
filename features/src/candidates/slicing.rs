//! Views that keep a table's partitions apart, so that they can be used and refreshed in part, and roll forward.

use std::sync::Arc;

use precast_plan::{Block, Column, Expr, Input, JoinKind, Kind, Op, Source, WriteMode, comparison};

use super::Candidate;
use super::draft::Draft;
use crate::statistics::{PartitionWindow, Statistics};
use crate::workload::{Template, bounded, order, tests_partition};

/// A view has a folder for each partition if they are few, or if none would be small.
const FEW_PARTITIONS: f64 = 64.0;
const LEAST_PARTITION_BYTES: f64 = 4e6;
/// Of the size of the largest view that is considered.
const SMALL_SHARE: f64 = 0.1;

/// How a view follows the partitions of one of its tables.
#[derive(Debug, Clone)]
pub struct Slicing {
    pub table: Arc<str>,
    column: Arc<str>,
    /// The view's name for that column.
    pub output: Arc<str>,
    /// The rows and partitions of the table that the view holds.
    pub rows: f64,
    pub partitions: Option<f64>,
    /// The lowest value in a rolling view.
    pub from: Option<Arc<str>>,
    pub has_folders: bool,
}

/// The one inner input that reads `table`.
fn only_reader<'a>(inputs: &'a [Input], table: &str) -> Option<&'a Input> {
    let reads = |input: &&Input| match input.source.table() {
        Some(own) => &*own.name == table,
        None => input.source.blocks().iter().any(|nested| nested.tables().contains(table)),
    };
    let mut readers = inputs.iter().filter(reads);
    let only = readers.next().filter(|_| readers.next().is_none())?;
    (only.join == JoinKind::Inner && only.source.table().is_some()).then_some(only)
}

/// The rows of which `view` keeps the first of each key, by `row_number() = 1`.
pub(super) fn latest_rows(view: &Block) -> Option<&Block> {
    let ([input], [filter]) = (&view.inputs[..], &view.filters[..]) else { return None };
    let (Source::Block(rows), ("=" | "<=", Expr::Column(rank), first)) = (&input.source, comparison(filter)?) else {
        return None;
    };
    let rank = &rows.output(&rank.name)?.expr;
    let numbers = rank.is_window() && matches!(rank.args().first()?.as_call(), Some(("row_number", _)));
    (numbers && first.iter().all(|first| first.ordinal() == Some(1))).then_some(rows)
}

impl Draft {
    /// The latest row of each key can take in appended rows, and totals of those cannot.
    pub(super) fn maintainable(self, statistics: &Statistics, most_bytes: f64) -> Draft {
        let is_total = self.measures.is_some() && self.inputs.len() == 1 && latest_rows(&self.block()).is_some();
        let rows = is_total.then(|| self.ungrouped());
        rows.filter(|rows| !rows.keys.is_empty() && rows.shape(statistics).bytes() <= SMALL_SHARE * most_bytes)
            .unwrap_or(self)
    }

    /// Bounded to a window that its block reads, if it covers that table.
    pub(super) fn within<'a>(mut self, mut windows: impl Iterator<Item = &'a PartitionWindow>) -> Draft {
        self.rolling = windows.find_map(|window| {
            let input = only_reader(&self.inputs, &window.table)?.id;
            Some((Column { input, name: window.column.clone() }, window.clone()))
        });
        self.keys.extend(self.rolling.iter().map(|(column, _)| Expr::Column(column.clone())));
        self
    }

    /// With one more key: the partition column of its largest table that changes in part.
    pub(super) fn by_partition(&self, statistics: &Statistics) -> Option<Draft> {
        let key = self.inputs.iter().find_map(|input| {
            let table = &input.source.table()?.name;
            let changes = &statistics.churn().of(table)?.changes;
            only_reader(&self.inputs, table).filter(|_| changes.iter().any(|change| change.mode < WriteMode::Whole))?;
            Some(Expr::column(input.id, &statistics.partitioning(input)?.column))
        })?;
        let mut keyed = self.clone();
        keyed.keys.insert(key).then_some(keyed)
    }
}

impl Slicing {
    /// Also notes in `view` how much of each partitioned table it reads, which need not be what a query did.
    pub(super) fn of(view: &mut Block, window: Option<&PartitionWindow>, statistics: &Statistics) -> Option<Slicing> {
        let is_whole = view.has_window()
            || view.top.is_some()
            || view.grouping.as_ref().is_some_and(|grouping| !grouping.sets.is_empty());
        let mut found: Vec<Slicing> = Vec::new();
        for at in 0..view.inputs.len() {
            let input = &view.inputs[at];
            let Some((table, known)) = input.source.table().zip(statistics.partitioning(input)) else { continue };
            let window = window.filter(|window| window.table == table.name);
            let (rows, partitions) = match window {
                Some(window) => (window.rows, window.partitions),
                None if view.filters.iter().any(|filter| tests_partition(view, filter, &known.column)) => {
                    (statistics.scanned_rows(input), table.partitions_read)
                }
                None => (statistics.rows(input), known.count),
            };
            let output = view.outputs.iter().find(|output| output.expr == Expr::column(input.id, &known.column));
            let output = output.filter(|_| !is_whole && only_reader(&view.inputs, &table.name).is_some());
            found.extend(output.map(|output| Slicing {
                table: table.name.clone(),
                column: known.column.clone(),
                output: output.name.clone(),
                rows,
                partitions: partitions.map(|count| count.max(1.0)),
                from: window.map(|window| window.from.clone()),
                has_folders: false,
            }));
            view.inputs[at].rows = Some(rows);
        }
        found.into_iter().max_by_key(|slicing| (slicing.from.is_some(), slicing.rows as u64))
    }

    /// The share of the view that `rows` changed rows of the table spoil.
    pub fn spoiled_share(&self, rows: f64) -> f64 {
        (rows / self.rows).max(self.partitions.map_or(0.0, f64::recip)).min(1.0)
    }

    /// The rows of the table that `block` scanned.
    pub fn rows_scanned(&self, block: &Block) -> Option<f64> {
        let readers = block.inputs.iter().filter(|input| input.source.table().is_some_and(|t| t.name == self.table));
        readers.map(|input| input.rows.unwrap_or(self.rows)).reduce(f64::max)
    }
}

impl Candidate {
    /// Decides on folders for a view of this size, and gives how many it has.
    pub fn lay_out(&mut self, bytes: f64) -> f64 {
        let Some((slicing, count)) = self.slicing.as_mut().and_then(|own| own.partitions.map(|count| (own, count)))
        else {
            return 0.0;
        };
        // Files need a column of their own.
        slicing.has_folders =
            self.block.outputs.len() > 1 && (count <= FEW_PARTITIONS || bytes / count >= LEAST_PARTITION_BYTES);
        if slicing.has_folders { count } else { 0.0 }
    }

    pub fn partition_by(&self) -> Option<&str> {
        self.slicing.as_ref().filter(|slicing| slicing.has_folders).map(|slicing| &*slicing.output)
    }

    /// Its column and its lowest value.
    pub fn rolling(&self) -> Option<(&str, &str)> {
        self.slicing.as_ref().and_then(|slicing| Some((&*slicing.output, slicing.from.as_deref()?)))
    }

    /// Whether it holds the partitions that `block` of `template` will read, and those are read more than once.
    pub fn lasts_for(&self, template: &Template, block: &Block) -> bool {
        let moving_filter = template.moving_filter.as_ref();
        let reads_once = moving_filter.filter(|moving_filter| moving_filter.reads_once).is_some_and(|moving_filter| {
            self.block.tables().into_iter().any(|table| moving_filter.tables.contains(table))
        });
        let Some((slicing, from)) = self.slicing.as_ref().and_then(|own| Some((own, own.from.as_ref()?))) else {
            return !reads_once;
        };
        let latest = moving_filter
            .filter(|moving_filter| moving_filter.column == slicing.column)
            .map(|moving_filter| &moving_filter.from);
        let is_inside = |(input, low): (&Input, Arc<str>)| {
            input.source.table().is_some_and(|table| table.name == slicing.table)
                && order(latest.unwrap_or(&low), from).is_ge()
        };
        !reads_once && bounded(block, &slicing.column).any(is_inside)
    }

    /// Whether rows appended to `table` can be aggregated alone and merged in.
    pub fn merges_appends_to(&self, table: &str) -> bool {
        let block = &self.block;
        let merges = |expr: &Expr| match expr {
            aggregate if aggregate.is_aggregate() => aggregate.rolls_up(),
            other => other.aggregates().is_empty() && !other.any(&Expr::is_window),
        };
        let is_table = |input: &Input| input.join == JoinKind::Inner && input.source.table().is_some();
        if let Some(rows) = latest_rows(block).filter(|_| block.grouping.is_none()) {
            return only_reader(&rows.inputs, table).is_some() && rows.inputs.iter().all(is_table);
        }
        only_reader(&block.inputs, table).is_some()
            && block.top.is_none()
            && block.inputs.iter().all(|input| is_table(input) || input.is_generator())
            && block.grouping.as_ref().is_none_or(|grouping| grouping.sets.is_empty())
            && block.outputs.iter().all(|output| merges(&output.expr))
    }

    /// Whether rows removed from `table` can be taken out of its groups with no group computed again.
    pub fn subtracts_rows_of(&self, table: &str, statistics: &Statistics) -> bool {
        let block = &self.block;
        // A merged view knows only the columns of the first query that it was made from.
        let seen_elsewhere = |value: &Expr| {
            let column = value.as_column()?;
            Some(statistics.schema.kind_of(&block.input(column.input)?.source.table()?.name, &column.name))
        };
        let is_exact = |expr: &Expr| match expr {
            Expr::Apply(Op::Aggregate { name, .. }, args) if &**name == "sum" => {
                let mut kinds = args.first().and_then(seen_elsewhere).into_iter().chain([block.kind_of(expr)]);
                kinds.any(|kind| matches!(kind, Kind::Integer | Kind::Decimal))
            }
            aggregate if aggregate.is_aggregate() => aggregate.is_count(),
            key => block.kind_of(key) != Kind::Float,
        };
        block.grouping.is_some()
            && self.merges_appends_to(table)
            && block.outputs.iter().all(|output| is_exact(&output.expr))
    }
}
