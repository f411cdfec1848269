//! A block's operators as feature rows, as they ran and as they would run on a view.

use precast_model::{ViewShape, Work, WorkChange};
use precast_plan::{Answer, Block, Expr, Input, InputId, MeasuredJoin, Site};

use super::Candidate;
use crate::statistics::{Statistics, ran_grouped};
use crate::workload::Template;

/// Files are skipped whole, so the edges of a range of time take at least this share of its scan.
const LEAST_EDGE_SCAN: f64 = 0.1;

/// The operators of one site, with every row count filled in.
pub struct Operators {
    scans: Vec<(InputId, WorkChange)>,
    joins: Vec<(MeasuredJoin, WorkChange)>,
    reduce: WorkChange,
}

fn unchanged(work: Work, measured_ms: Option<f64>) -> WorkChange {
    WorkChange { before: Some(work), after: Some(work), measured_ms }
}

fn scan(block: &Block, input: &Input, statistics: &Statistics) -> Option<Work> {
    let mut columns: Vec<_> = block.exprs().flat_map(Expr::columns).filter(|column| column.input == input.id).collect();
    columns.sort();
    columns.dedup();
    let rows = input.rows.unwrap_or_else(|| statistics.rows(input));
    input.source.table().map(|_| Work::Scan { rows, columns: columns.len() as f64 })
}

impl Operators {
    pub fn of(site: &Site, statistics: &Statistics) -> Operators {
        let block = &*site.block;
        let timed = |ms: f64| (block.measured.task_ms > 0.0).then_some(ms.max(0.0));
        let rows_of = |measured: Option<f64>, ids: &[InputId]| {
            measured.unwrap_or_else(|| statistics.joined_rows(block, &|id| ids.contains(&id), &|_| true))
        };
        let scans = block
            .inputs
            .iter()
            .filter_map(|input| Some((input.id, unchanged(scan(block, input, statistics)?, timed(input.task_ms)))));
        let joins = block.measured.joins.iter().map(|join| {
            let (left, right) = (rows_of(join.left_rows, &join.left), rows_of(join.right_rows, &join.right));
            let output = rows_of(join.rows, &[&join.left[..], &join.right[..]].concat());
            (join.clone(), unchanged(Work::Join { left, right, output }, timed(join.task_ms)))
        });
        let others: f64 = block
            .inputs
            .iter()
            .map(|input| input.task_ms)
            .chain(block.measured.joins.iter().map(|join| join.task_ms))
            .sum();
        let groups =
            if block.grouping.is_some() && !site.grouped_from_above { statistics.output_rows(block) } else { 0.0 };
        let sets = block.grouping.as_ref().map_or(1, |grouping| grouping.sets.len().max(1)) as f64;
        let reduce = Work::Reduce {
            rows: statistics.block_rows(block) * sets,
            groups,
            width: block.outputs.len() as f64,
            calls: block.costly_calls(),
        };
        Operators {
            scans: scans.collect(),
            joins: joins.collect(),
            reduce: unchanged(reduce, timed(block.measured.task_ms - others)),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &WorkChange> {
        self.scans.iter().map(|(_, scan)| scan).chain(self.joins.iter().map(|(_, join)| join)).chain([&self.reduce])
    }

    /// What changes if `view`, of `rows` rows, stands in as `answer` says for some of `block`, whose operators these are.
    pub fn with_view(&self, block: &Block, view: &Candidate, rows: f64, answer: &Answer) -> Vec<WorkChange> {
        let folders = view.slicing.as_ref().filter(|slicing| slicing.has_folders);
        let read =
            folders.and_then(|own| Some(own.rows_scanned(block)? / own.rows)).map_or(1.0, |share| share.min(1.0));
        let covers = |ids: &[InputId]| ids.iter().any(|id| answer.covered.contains(id));
        // Each row of the view stands for this many rows fewer wherever the covered inputs went.
        let shrink = view.block.grouping.as_ref().map_or(1.0, |_| (rows / view.shape.input_rows.max(1.0)).min(1.0));
        // A side with other inputs may have more rows than the view, as a fact has than its dimension.
        let shrunk = |side: &[InputId], before: f64| match side.iter().all(|id| answer.covered.contains(id)) {
            true => shrink.min(rows / before.max(1.0)),
            false => shrink,
        };
        let mut changes = vec![WorkChange {
            before: None,
            after: Some(Work::Scan { rows: rows * read, columns: answer.outputs_read.len() as f64 }),
            measured_ms: None,
        }];
        let edges = |scan: &WorkChange| match scan.before {
            Some(Work::Scan { rows, columns }) if answer.edge_share > 0.0 => {
                Some(Work::Scan { rows: rows * answer.edge_share.max(LEAST_EDGE_SCAN), columns })
            }
            _ => None,
        };
        let covered = self.scans.iter().filter(|(id, _)| covers(&[*id]));
        changes.extend(covered.map(|(_, scan)| WorkChange { after: edges(scan), ..*scan }));
        for (join, change) in &self.joins {
            let Some(Work::Join { left, right, output }) = change.before else { continue };
            let (of_left, of_right) = (shrunk(&join.left, left), shrunk(&join.right, right));
            let after = match (covers(&join.left), covers(&join.right)) {
                (true, true) => None,
                (true, false) => Some(Work::Join { left: left * of_left, right, output: output * of_left }),
                (false, true) => Some(Work::Join { left, right: right * of_right, output: output * of_right }),
                (false, false) => continue,
            };
            changes.push(WorkChange { after, ..*change });
        }
        if let Some(Work::Reduce { rows, groups, width, calls }) = self.reduce.before {
            let done = answer.same_groups || view.block.has_window();
            let left = rows * (shrink * view.rows_to_merge_one(answer) + answer.edge_share);
            let after = (!done).then_some(Work::Reduce { rows: left.max(groups.min(rows)), groups, width, calls });
            changes.push(WorkChange { after, ..self.reduce });
        }
        changes
    }
}

impl Candidate {
    /// How many plain rows take as long to aggregate as one of the view's, with the sketches that `answer` reads.
    fn rows_to_merge_one(&self, answer: &Answer) -> f64 {
        let sketches = answer.outputs_read.iter().filter_map(|at| self.block.outputs.get(*at)?.expr.sketch());
        1.0 + sketches.map(|sketch| sketch.merge_rows.unwrap_or(self.shape.values_per_state)).sum::<f64>()
    }

    /// The work of computing the view's `rows` rows.
    pub fn build_work(&self, rows: f64, statistics: &Statistics) -> Vec<Work> {
        self.increment_work(rows, ("", 1.0), statistics)
    }

    /// The work of computing `rows` rows from a share of one table, and all of the others.
    pub fn increment_work(&self, rows: f64, (table, share): (&str, f64), statistics: &Statistics) -> Vec<Work> {
        let share_of = |input: &Input| {
            if input.is_generator() || input.source.table().is_some_and(|t| &*t.name == table) { share } else { 1.0 }
        };
        let rows_of = |input: &Input| statistics.scanned_rows(input) * share_of(input);
        let mut work = Vec::new();
        for block in self.block.descendants() {
            let largest = block.inputs.iter().map(rows_of).fold(0.0, f64::max);
            let joined = block.measured.joined_rows.unwrap_or(self.shape.input_rows) * share;
            work.extend(block.inputs.iter().filter_map(|input| match scan(block, input, statistics)? {
                Work::Scan { rows, columns } => Some(Work::Scan { rows: rows * share_of(input), columns }),
                _ => None,
            }));
            work.extend(block.inputs.iter().skip(1).map(|input| Work::Join {
                left: largest,
                right: rows_of(input),
                output: joined,
            }));
            work.push(Work::Reduce {
                rows: joined,
                groups: block.measured.rows.unwrap_or(rows),
                width: block.outputs.len() as f64,
                calls: block.costly_calls(),
            });
        }
        work
    }
}

/// The aggregations that ran as planned, each with the rows that it gave.
pub fn aggregations(templates: &[Template], statistics: &Statistics) -> Vec<(ViewShape, f64)> {
    let runs = templates.iter().flat_map(|template| &template.runs).filter(|run| !run.rewritten);
    let measured = |site: &Site| {
        let block = &site.block;
        Some((statistics.shape(block, block.measured.joined_rows?), block.measured.rows?))
    };
    runs.flat_map(|run| &run.sites).filter(|site| ran_grouped(site)).filter_map(measured).collect()
}
