//! When and how each table changed, by the writes in the window and by what SYNC saw.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use precast_plan::WriteMode;

use super::executions::{Record, Workload};
use super::origin::Origin;
use super::pattern::{key, without_scheme};
use super::usage::{SHORTEST_SPAN_MS, WindowSettings};

/// SYNC keeps this many changes of a table, so a full list says nothing of the time before it.
const RECORDED_CHANGES: usize = 30;
const SHORTEST_WATCH_MS: f64 = 3_600_000.0;

/// What SYNC saw of one table between its first look and its last.
#[derive(Debug, Clone, Default)]
pub struct Watched {
    pub table: String,
    pub since_ms: i64,
    pub checked_ms: i64,
    pub changes: Vec<SeenChange>,
}

#[derive(Debug, Clone, Copy)]
pub struct SeenChange {
    pub at_ms: i64,
    pub mode: WriteMode,
    /// Of the table.
    pub share: f64,
    pub keeps_files: bool,
    pub same_rows: bool,
}

#[derive(Debug, Clone)]
pub struct TableChange {
    pub at_ms: i64,
    pub mode: WriteMode,
    /// Zero until the statistics have filled in what no report gave.
    pub rows: f64,
    /// The table keeps the files that it replaced, and it is known how many rows they have.
    pub keeps_files: bool,
    /// It left what views read of the table as it was, as most reloads of a dimension do.
    pub same_rows: bool,
    /// How often such a change is expected, per millisecond.
    pub rate: f64,
    /// How many changes since the table's first read it stands for.
    pub count: f64,
    pub(crate) share: Option<f64>,
    /// Plan text does not tell a dynamic overwrite of some partitions from a whole one.
    pub(crate) mode_is_known: bool,
}

#[derive(Debug, Clone, Default)]
pub struct TableChurn {
    /// Oldest first, and never empty.
    pub changes: Vec<TableChange>,
    /// The weighted share of the window since the table's first read. The rate of its queries is
    /// spread over the whole window, so a cost that is set against them must be too.
    pub presence: f64,
}

/// The tables that queries read and that changed after that. An earlier write is a table's first load.
#[derive(Debug, Clone, Default)]
pub struct Churn(pub(crate) BTreeMap<Arc<str>, TableChurn>);

impl Churn {
    pub fn gather(workload: &Workload, watched: &[Watched], settings: WindowSettings) -> Churn {
        let mut writes: Vec<&Record> = workload.executions().filter(|record| record.write.is_some()).collect();
        if writes.is_empty() && watched.is_empty() {
            return Churn::default();
        }
        writes.sort_by_key(|record| (record.seen.start_ms, std::cmp::Reverse(record.seen.end_ms)));
        let (first_reads, names) = first_reads(workload);
        let mut by_table: BTreeMap<&Arc<str>, (Vec<&Record>, Option<&Watched>)> = BTreeMap::new();
        for record in writes {
            let name = record.write.as_ref().and_then(|write| names.get(&key(&write.table)));
            name.into_iter().for_each(|name| by_table.entry(name).or_default().0.push(record));
        }
        for watch in watched {
            names
                .get(&key(&watch.table))
                .into_iter()
                .for_each(|name| by_table.entry(name).or_default().1 = Some(watch));
        }
        let now_ms = workload.now_ms();
        let span = |from_ms: i64| now_ms.saturating_sub(from_ms).min(settings.window_ms) as f64;
        let exposure = |from_ms: i64| settings.exposure(span(from_ms).max(SHORTEST_SPAN_MS));
        let whole_window = exposure(first_reads.values().copied().min().unwrap_or(now_ms));
        let churn = |(table, (writes, watch)): (&Arc<str>, (Vec<&Record>, Option<&Watched>))| {
            let first_ms = *first_reads.get(table)?;
            let mut changes = logged(&writes);
            let rate = |at_ms: i64| settings.weight(now_ms.saturating_sub(at_ms)) / exposure(first_ms);
            changes.iter_mut().for_each(|change| change.rate = rate(change.at_ms));
            let unlogged = watch.map(|watch| unlogged(&mut changes, watch, span(first_ms), settings));
            changes.retain(|change| change.at_ms > first_ms);
            changes.extend(unlogged.into_iter().flatten());
            changes.sort_by_key(|change| change.at_ms);
            let presence = exposure(first_ms) / whole_window;
            (!changes.is_empty()).then(|| (table.clone(), TableChurn { changes, presence }))
        };
        Churn(by_table.into_iter().filter_map(churn).collect())
    }

    pub fn of(&self, table: &str) -> Option<&TableChurn> {
        self.0.get(table)
    }

    pub fn tables(&self) -> impl Iterator<Item = (&Arc<str>, &TableChurn)> {
        self.0.iter()
    }
}

/// When each table was first read, and its name by each [`key`] that it has.
fn first_reads(workload: &Workload) -> (BTreeMap<Arc<str>, i64>, HashMap<String, Arc<str>>) {
    let timed = || workload.executions().filter(|record| record.seen.origin != Origin::SqlFile);
    let mut first_runs: HashMap<u64, i64> = HashMap::new();
    for (template, start_ms) in timed().filter_map(|record| Some((record.template?, record.seen.start_ms))) {
        first_runs.entry(template).and_modify(|first| *first = start_ms.min(*first)).or_insert(start_ms);
    }
    // A saved query is taken to have run all along.
    let beginning = timed().map(|record| record.seen.start_ms).min().unwrap_or(0);
    let (mut reads, mut names) = (BTreeMap::new(), HashMap::new());
    for (template, sample) in workload.samples.iter().filter_map(|(template, all)| Some((template, all.first()?))) {
        let start_ms = first_runs.get(template).copied().unwrap_or(beginning);
        let inputs = sample.query.root.descendants().into_iter().flat_map(|block| &block.inputs);
        for table in inputs.filter_map(|input| input.source.table()) {
            reads.entry(table.name.clone()).and_modify(|first| *first = start_ms.min(*first)).or_insert(start_ms);
            let keys = table.path.iter().chain([&table.name]).map(|name| key(name));
            let keys = keys.flat_map(|key| without_scheme(&key).into_iter().chain([key]));
            names.extend(keys.map(|key| (key, table.name.clone())));
        }
    }
    (reads, names)
}

/// One statement may be logged as several executions, one inside the other. They are one change.
fn logged(writes: &[&Record]) -> Vec<TableChange> {
    let mut changes: Vec<TableChange> = Vec::new();
    for (seen, write) in writes.iter().filter_map(|record| Some((record.seen, record.write.as_ref()?))) {
        let rows = write.rows.unwrap_or(0.0);
        match changes.last_mut().filter(|last| seen.start_ms < last.at_ms) {
            Some(last) => {
                (last.at_ms, last.mode) = (last.at_ms.max(seen.end_ms), last.mode.max(write.mode));
                last.rows += rows;
                last.keeps_files |= write.keeps_files;
            }
            None => changes.push(TableChange {
                at_ms: seen.end_ms,
                mode: write.mode,
                rows,
                keeps_files: write.keeps_files,
                same_rows: false,
                rate: 0.0,
                count: 1.0,
                share: None,
                mode_is_known: seen.origin == Origin::Listener,
            }),
        }
    }
    changes
}

/// The changes that SYNC saw and no logged write accounts for. Of the others it says how much changed.
fn unlogged(
    logged: &mut [TableChange],
    watch: &Watched,
    read_for_ms: f64,
    settings: WindowSettings,
) -> Vec<TableChange> {
    let mut seen = watch.changes.clone();
    seen.sort_by_key(|change| change.at_ms);
    let is_cut = seen.len() >= RECORDED_CHANGES;
    let since_ms = if is_cut { seen.remove(0).at_ms } else { watch.since_ms };
    let watched_ms = watch.checked_ms.saturating_sub(since_ms).min(settings.window_ms) as f64;
    // Two looks a minute apart do not make a rate.
    let watched_ms = watched_ms.max(if is_cut { SHORTEST_WATCH_MS } else { SHORTEST_SPAN_MS });
    let (mut found, mut before_ms) = (Vec::new(), since_ms);
    // The writes that SYNC has not looked at are taken to be like those that it has.
    let only_reloads = !seen.is_empty() && seen.iter().all(|change| change.same_rows);
    logged.iter_mut().for_each(|change| change.same_rows = only_reloads);
    for SeenChange { at_ms, mode, share, keeps_files, same_rows } in seen {
        let up_to = |ms: i64| logged.partition_point(|change| change.at_ms <= ms);
        let (between, age_ms) = (up_to(before_ms.min(at_ms))..up_to(at_ms), watch.checked_ms.saturating_sub(at_ms));
        let share = Some(share.clamp(0.0, 1.0) / between.len().max(1) as f64);
        if between.is_empty() && age_ms <= settings.window_ms {
            let (rate, count) = (settings.weight(age_ms) / settings.exposure(watched_ms), read_for_ms / watched_ms);
            found.push(TableChange {
                at_ms,
                mode,
                rows: 0.0,
                keeps_files,
                same_rows,
                rate,
                count,
                share,
                mode_is_known: true,
            });
        }
        for change in &mut logged[between] {
            (change.mode, change.share, change.mode_is_known) = (change.mode.min(mode), share, true);
            (change.keeps_files, change.same_rows) = (keeps_files, same_rows);
        }
        before_ms = at_ms;
    }
    found
}
