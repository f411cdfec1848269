//! What changing tables take from a view: the time that it is stale, and its refreshes.

use std::collections::BTreeMap;
use std::sync::Arc;

use precast_features::{Churn, Slicing, TableChange, TableChurn};
use precast_model::Work;
use precast_plan::WriteMode;

use crate::advice::RefreshMethod;
use crate::pricing::{Estimator, Priced, Upkeep};
use crate::settings::Settings;

const MODES: [WriteMode; 3] = [WriteMode::Append, WriteMode::Partitions, WriteMode::Whole];

/// Spark's default for `refresh.signedShare`: the most of the next method's cost that a signed refresh takes.
const SIGNED_SHARE: f64 = 0.5;

/// What one refresh finds changed in a table.
#[derive(Clone, Copy)]
pub(crate) struct Backlog {
    pub mode: WriteMode,
    pub rows: f64,
    /// The table has the files that were replaced.
    pub keeps_files: bool,
}

impl Backlog {
    pub fn of(change: &TableChange) -> Backlog {
        let keeps_files = change.keeps_files || change.mode == WriteMode::Append;
        Backlog { mode: change.mode, rows: change.rows, keeps_files }
    }

    pub fn and(self, other: Backlog) -> Backlog {
        let keeps_files = self.keeps_files && other.keeps_files;
        Backlog { mode: self.mode.max(other.mode), rows: self.rows + other.rows, keeps_files }
    }
}

/// How one table's changes fall between SYNCs.
pub(crate) struct Pace {
    /// By the worst change that each has to catch up with: the refreshes within the horizon, and the
    /// share of the time that is spent waiting for them.
    refreshes: [f64; 3],
    waiting: [f64; 3],
    /// What one refresh finds changed, short of the whole.
    rows: f64,
    keeps_files: bool,
    /// The share of the rewrites that leave the rows as they were.
    reloads: f64,
    /// The others, since the table's first read.
    rewrites: f64,
}

pub(crate) type Paces = BTreeMap<Arc<str>, Pace>;

/// Refreshes per millisecond, and the share of the time before them.
///
/// Nothing says when SYNC runs, so every phase is as likely. A time `t` after the last change, a SYNC has
/// then come with the chance `t / sync_ms`. The two figures are that chance and its integral.
fn waits<'a>(changes: impl Iterator<Item = &'a TableChange> + Clone, sync_ms: f64) -> (f64, f64) {
    let next = changes.clone().skip(1).map(|change| change.at_ms).chain([i64::MAX]);
    changes.zip(next).fold((0.0, 0.0), |(refreshes, share), (change, next_ms)| {
        let gap = (next_ms.saturating_sub(change.at_ms) as f64 / sync_ms).min(1.0);
        (refreshes + change.rate * gap, (share + change.rate * sync_ms * (gap - gap * gap / 2.0)).min(1.0))
    })
}

fn pace(churn: &TableChurn, settings: &Settings) -> Pace {
    let sync_ms = settings.sync_every_ms.max(1) as f64;
    let [any, replacing, whole] =
        MODES.map(|least| waits(churn.changes.iter().filter(|change| change.mode >= least), sync_ms));
    let by_worst = |of: fn((f64, f64)) -> f64| {
        [of(any) - of(replacing), of(replacing) - of(whole), of(whole)].map(|part| part.max(0.0))
    };
    let (rewrites, partial): (Vec<&TableChange>, Vec<&TableChange>) =
        churn.changes.iter().partition(|change| change.mode == WriteMode::Whole);
    let (partial_refreshes, _) = waits(partial.iter().copied(), sync_ms);
    let (reloads, changing): (Vec<&TableChange>, Vec<&TableChange>) =
        rewrites.iter().copied().partition(|change| change.same_rows);
    Pace {
        refreshes: by_worst(|(rate, _)| rate).map(|rate| rate * settings.horizon_ms as f64 * churn.presence),
        waiting: by_worst(|(_, share)| share),
        rows: partial.iter().map(|change| change.rate * change.rows).sum::<f64>() / partial_refreshes.max(1e-300),
        keeps_files: partial.iter().all(|change| Backlog::of(change).keeps_files),
        reloads: reloads.len() as f64 / rewrites.len().max(1) as f64,
        rewrites: changing.iter().map(|change| change.count).sum(),
    }
}

pub(crate) fn paces(churn: &Churn, settings: &Settings) -> Paces {
    churn.tables().map(|(table, own)| (table.clone(), pace(own, settings))).collect()
}

fn slicing_of<'a>(view: &'a Priced, table: &str) -> Option<&'a Slicing> {
    view.candidate.slicing.as_ref().filter(|slicing| &*slicing.table == table)
}

impl Upkeep {
    pub fn of(view: &Priced, paces: &Paces, estimator: &Estimator) -> Upkeep {
        let (mut upkeep, mut most) = (Upkeep::default(), 0.0);
        if paces.is_empty() {
            return upkeep;
        }
        for (table, pace) in view.candidate.block.tables().into_iter().filter_map(|table| paces.get_key_value(table)) {
            let slicing = slicing_of(view, table);
            let mut lost = 0.0;
            for ((mode, refreshes), waiting) in MODES.into_iter().zip(pace.refreshes).zip(pace.waiting) {
                let backlog = Backlog { mode, rows: pace.rows, keeps_files: pace.keeps_files };
                let (mut method, mut ms) = estimator.refresh(view, table, backlog);
                if mode == WriteMode::Whole && pace.reloads > 0.0 {
                    ms += pace.reloads * (estimator.copy_ms(view, table) - ms);
                    method = if pace.reloads > 0.5 { RefreshMethod::Copy } else { method };
                }
                (upkeep.refreshes, upkeep.refresh_ms) =
                    (upkeep.refreshes + refreshes, upkeep.refresh_ms + refreshes * ms);
                if refreshes > most {
                    (upkeep.method, most) = (Some(method), refreshes);
                }
                let spoiled = slicing.filter(|_| mode < WriteMode::Whole).map(|own| own.spoiled_share(pace.rows));
                lost += waiting
                    * spoiled.into_iter().chain(estimator.signed_share(view, table, backlog)).fold(1.0, f64::min);
            }
            upkeep.usable_share *= (1.0 - lost).max(0.0);
            if pace.rewrites > upkeep.rewritten.as_ref().map_or(0.0, |(_, rewrites)| *rewrites) {
                upkeep.rewritten = Some((table.clone(), pace.rewrites));
            }
        }
        upkeep
    }

    /// The table, if any, that had as many versions as the view's queries had runs. Each run would then
    /// need a build of its own, whatever the formulas say of their costs.
    pub fn outpaced_by(&self, runs: usize) -> Option<(&str, f64)> {
        let (table, rewrites) = self.rewritten.as_ref()?;
        let rewrites = rewrites.round();
        (rewrites >= 1.0 && rewrites + 1.0 >= runs as f64).then_some((table, rewrites))
    }
}

impl Estimator {
    /// The share of `table` that is read for the replaced files and the new ones, if that is worth it.
    pub fn signed_share(&self, view: &Priced, table: &str, backlog: Backlog) -> Option<f64> {
        let share = 2.0 * self.changed_share(view, table, backlog.rows);
        let next = slicing_of(view, table).map_or(1.0, |slicing| slicing.spoiled_share(backlog.rows));
        let is_possible = backlog.mode == WriteMode::Partitions && backlog.keeps_files;
        (is_possible && share <= SIGNED_SHARE * next && view.candidate.subtracts_rows_of(table, &self.statistics))
            .then_some(share)
    }

    fn changed_share(&self, view: &Priced, table: &str, rows: f64) -> f64 {
        rows / slicing_of(view, table).map_or_else(|| self.statistics.table_rows(table), |slicing| slicing.rows)
    }

    /// After a reload of the same rows, that table is read and the view written again.
    fn copy_ms(&self, view: &Priced, table: &str) -> f64 {
        let columns = view.candidate.block.outputs.len() as f64;
        let work = [self.statistics.table_rows(table), view.rows].map(|rows| Work::Scan { rows, columns });
        self.model.build_ms(&work, view.rows, view.bytes.value).min(view.build_ms.value)
    }

    /// How SYNC would bring a view up to date after `table` changed, and in what task time.
    pub fn refresh(&self, view: &Priced, table: &str, backlog: Backlog) -> (RefreshMethod, f64) {
        let (Backlog { mode, rows, .. }, slicing) = (backlog, slicing_of(view, table));
        let (method, share) = match (mode, slicing, self.signed_share(view, table, backlog)) {
            (WriteMode::Append, ..) if view.candidate.merges_appends_to(table) => {
                (RefreshMethod::Merge, self.changed_share(view, table, rows).min(1.0))
            }
            (.., Some(share)) => (RefreshMethod::Signed, share),
            (WriteMode::Append | WriteMode::Partitions, Some(slicing), _) => {
                (RefreshMethod::Partitions, slicing.spoiled_share(rows))
            }
            _ => return (RefreshMethod::Full, view.build_ms.value),
        };
        // The replaced files and the new ones are each grouped alone.
        let sides = if method == RefreshMethod::Signed { 2 } else { 1 };
        let share = share / sides as f64;
        let new_rows = slicing
            .map_or(view.candidate.shape.input_rows * share, |own| view.rows * own.spoiled_share(rows))
            .min(view.rows);
        let mut work = view.candidate.increment_work(new_rows, (table, share), &self.statistics).repeat(sides);
        // Only folders let the rest of the view stay where it is.
        let rewritten =
            slicing.filter(|slicing| slicing.has_folders).map_or(1.0, |slicing| slicing.spoiled_share(rows));
        let (old_rows, width) = (view.rows * rewritten, view.candidate.block.outputs.len() as f64);
        // Each side's groups meet the old ones, and keep values of their own until they are netted.
        let (parts, values) = if sides == 2 { (old_rows + 2.0 * new_rows, 3.0 * width) } else { (old_rows, width) };
        work.extend([
            Work::Scan { rows: old_rows, columns: width },
            Work::Reduce { rows: parts, groups: parts, width: values, calls: Default::default() },
        ]);
        (method, self.model.build_ms(&work, old_rows, view.bytes.value * rewritten))
    }
}
