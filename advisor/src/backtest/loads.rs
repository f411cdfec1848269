//! The writes of a history, as one view meets them between SYNCs.

use std::collections::BTreeMap;
use std::ops::Range;

use precast_features::{Observation, TableChange};
use precast_plan::WriteMode;

use crate::pricing::{Estimator, Priced};
use crate::upkeep::Backlog;

/// SYNC runs at the start of a period, at each multiple of `every_ms` after that, and at its end.
#[derive(Clone)]
pub(super) struct Ticks {
    pub period: Range<i64>,
    pub every_ms: i64,
}

impl Ticks {
    fn last(&self, at_ms: i64) -> i64 {
        at_ms - at_ms.saturating_sub(self.period.start).max(0) % self.every_ms.max(1)
    }
}

pub(super) struct Loads<'a> {
    view: &'a Priced,
    ticks: &'a Ticks,
    /// Of the view's tables within the period, oldest first.
    changes: Vec<(&'a str, &'a TableChange)>,
}

impl<'a> Loads<'a> {
    pub fn new(view: &'a Priced, ticks: &'a Ticks, estimator: &'a Estimator) -> Loads<'a> {
        let mut changes = Vec::new();
        for table in view.candidate.block.tables() {
            let all = estimator.statistics.churn().of(table).map_or(&[][..], |churn| &churn.changes);
            let before = |ms: i64| all.partition_point(|change| change.at_ms < ms);
            changes.extend(all[before(ticks.period.start)..before(ticks.period.end)].iter().map(|own| (table, own)));
        }
        changes.sort_by_key(|(_, change)| change.at_ms);
        Loads { view, ticks, changes }
    }

    /// The task time of each refresh: one for each SYNC that finds something changed.
    pub fn refreshes(&self, estimator: &Estimator) -> impl Iterator<Item = f64> {
        let by_sync = self.changes.chunk_by(|a, b| self.ticks.last(a.1.at_ms) == self.ticks.last(b.1.at_ms));
        by_sync.map(|found| {
            let mut tables: BTreeMap<&str, Backlog> = BTreeMap::new();
            for (table, change) in found {
                let own = Backlog::of(change);
                tables.entry(table).and_modify(|backlog| *backlog = backlog.and(own)).or_insert(own);
            }
            match tables.pop_first() {
                Some((table, backlog)) if tables.is_empty() => estimator.refresh(self.view, table, backlog).1,
                _ => self.view.build_ms.value,
            }
        })
    }

    /// What is left of the view's saving for a query that starts before the SYNC after some writes.
    /// Changed partitions are taken to be among those that the query reads.
    pub fn usable_share(&self, query: &Observation, estimator: &Estimator) -> f64 {
        let before = |ms: i64| self.changes.partition_point(|(_, change)| change.at_ms < ms);
        let pending = &self.changes[before(self.ticks.last(query.start_ms))..before(query.start_ms.saturating_add(1))];
        let Some(((first_table, first), later)) = pending.split_first() else { return 1.0 };
        let backlog = later.iter().fold(Backlog::of(first), |backlog, (_, change)| backlog.and(Backlog::of(change)));
        let is_one_table = later.iter().all(|(table, _)| table == first_table);
        if let Some(share) = estimator.signed_share(self.view, first_table, backlog).filter(|_| is_one_table) {
            return 1.0 - share;
        }
        let slicing = self.view.candidate.slicing.as_ref().filter(|slicing| {
            pending.iter().all(|(table, change)| **table == *slicing.table && change.mode < WriteMode::Whole)
        });
        let Some((slicing, query)) = slicing.zip(query.query()) else { return 0.0 };
        let scanned = query.root.descendants().into_iter().filter_map(|block| slicing.rows_scanned(block));
        let spoiled = slicing.rows * slicing.spoiled_share(pending.iter().map(|(_, change)| change.rows).sum());
        (1.0 - spoiled / scanned.fold(1.0, f64::max)).max(0.0)
    }
}
