//! Makes a column of each part that a block takes from one: a field, a path in JSON, an exploded element, an hour.
//!
//! A URL and its host differ a millionfold in their values, so each is counted by itself.

use std::borrow::Cow;
use std::collections::BTreeMap;

use precast_plan::{Block, Bucket, Column, Expr, Kind, hash_text};

use super::Statistics;

/// Of a table whose partitions do not tell.
const ASSUMED_DAYS: f64 = 365.0;

pub(super) struct Parts<'a> {
    pub block: Cow<'a, Block>,
    /// For the columns that are buckets of time: the days that one value spans, and the column of dates that it is of.
    buckets: BTreeMap<Column, (f64, Option<Column>)>,
}

fn is_counted_apart(block: &Block, expr: &Expr) -> bool {
    let is_of_timestamp = |bucket: Bucket| block.kind_of(bucket.time) == Kind::Timestamp && expr.inputs().len() == 1;
    expr.is_part() || expr.is_bitmap_bucket() || expr.as_bucket().is_some_and(is_of_timestamp)
}

/// It belongs to the input that the part is taken from, and has the same name in every block.
fn column_for(expr: &Expr, suffix: &str) -> Option<Column> {
    let anywhere = expr.map_columns(&|column| Column { input: 0, name: column.name.clone() });
    let name = format!("#{:x}{suffix}", hash_text(&format!("{anywhere:?}")));
    Some(Column { input: expr.columns().first()?.input, name: name.into() })
}

impl<'a> Parts<'a> {
    pub fn of(block: &'a Block) -> Parts<'a> {
        let mut buckets = BTreeMap::new();
        if !block.inputs.iter().any(|input| input.is_generator())
            && !block.exprs().any(|own| own.any(&|part| is_counted_apart(block, part)))
        {
            return Parts { block: Cow::Borrowed(block), buckets };
        }
        let generated = |part: &Expr| {
            let column = part.as_column()?;
            let call = block.input(column.input).filter(|input| input.is_generator())?.on.first()?;
            column_for(call, &column.name).map(Expr::Column)
        };
        let mut apart = |part: &Expr| {
            let column = is_counted_apart(block, part).then(|| column_for(part, ""))??;
            let dates =
                |bucket: Bucket| bucket.time.as_column().filter(|_| block.kind_of(bucket.time) == Kind::Date).cloned();
            buckets.extend(part.as_bucket().map(|bucket| (column.clone(), (bucket.grain.days(), dates(bucket)))));
            Some(Expr::Column(column))
        };
        let mut block = block.clone();
        block.rewrite_exprs(|expr| expr.rewrite(&mut &generated).rewrite(&mut apart));
        Parts { block: Cow::Owned(block), buckets }
    }

    /// The most values of each bucket of time. A partition is taken to be a day, which leaves few to a bucket beside it.
    pub fn bucket_counts(&self, statistics: &Statistics) -> impl Iterator<Item = (&Column, f64)> {
        self.buckets.iter().map(|(column, (days_each, dates))| {
            let table = self.block.input(column.input).and_then(|input| input.source.table());
            let name = table.and_then(|table| table.partition_by.first());
            let days = name.and_then(|name| {
                let partition = Column { input: column.input, name: name.clone() };
                match self.block.keys().contains(&Expr::Column(partition.clone())) {
                    true => Some(1.0),
                    false => Some(statistics.distinct(&self.block, &partition)?.count),
                }
            });
            let counted = dates.as_ref().and_then(|dates| statistics.distinct(&self.block, dates));
            let days = counted.map(|dates| dates.count).or(days).unwrap_or(ASSUMED_DAYS);
            (column, (days / days_each).ceil())
        })
    }
}
