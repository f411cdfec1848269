//! Gives each operator of the starting plan its rows and its part of the task time.
//!
//! Adaptive execution plans the query again after each stage, with new accumulators. The plans
//! are read from the last one back, and only until every stage that ran has been found.

mod identity;
mod load;
mod outline;
mod time;

use std::collections::BTreeMap;

use precast_plan::{MeasuredOperator, MeasuredStage};

use crate::event::{Task, Totals};
use crate::plan_info::{self, Metric, Node};
use outline::{Outline, Role};

/// Keys are small here, and the standard hasher is slow on those.
type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<T> = std::collections::HashSet<T, foldhash::fast::RandomState>;

/// What was reported while one execution ran.
#[derive(Default)]
pub(crate) struct Measurements {
    /// The JSON of each adaptive plan, oldest first.
    pub plan_updates: Vec<Vec<u8>>,
    pub stages: BTreeMap<i64, Stage>,
    /// Values that the driver measured, by accumulator id.
    pub driver: HashMap<i64, u64>,
}

impl Measurements {
    pub(crate) fn last_stage_failed(&self) -> bool {
        self.stages.values().rev().find_map(|stage| stage.completed) == Some(false)
    }

    /// See [`precast_plan::Execution::listed_rows`].
    pub(crate) fn listed_rows(&self, start: &[Node]) -> Option<f64> {
        let is_listed = |node: &&Node| node.location.as_ref().is_some_and(|at| at.starts_with("TahoeBatchFileIndex"));
        let scan = start.iter().find(is_listed)?;
        self.stages.values().filter_map(|stage| stage.value(scan, Metric::Rows)).reduce(f64::max)
    }
}

#[derive(Default)]
pub(crate) struct Stage {
    tasks: u64,
    totals: Totals,
    /// Sums over the successful tasks, by accumulator id.
    values: BTreeMap<i64, (Metric, u64)>,
    /// `None` while it runs, or if it was skipped.
    completed: Option<bool>,
}

impl Stage {
    pub(crate) fn add(&mut self, task: &Task) {
        (self.tasks, self.totals) = (self.tasks + 1, self.totals.plus(task.totals));
        for &(metric, id, update) in &task.updates {
            let (_, sum) = self.values.entry(id).or_insert((metric, 0));
            *sum = sum.saturating_add(update);
        }
    }

    pub(crate) fn end(&mut self, failed: bool) {
        self.completed = Some(!failed || self.completed == Some(true));
    }

    pub(crate) fn run_ms(&self) -> f64 {
        self.totals.run_ms as f64
    }

    pub(crate) fn cpu_ms(&self) -> f64 {
        self.totals.cpu_ns as f64 / 1e6
    }

    /// The operators of `plan` that ran in it, parents first.
    fn members(&self, plan: &Outline) -> Vec<usize> {
        let fragments: HashSet<usize> =
            self.values.keys().filter_map(|id| Some(plan.fragments[*plan.owners.get(id)?])).collect();
        (0..plan.nodes.len()).filter(|&at| fragments.contains(&plan.fragments[at])).collect()
    }

    fn value(&self, node: &Node, metric: Metric) -> Option<f64> {
        Some(self.values.get(&node.accumulator(metric)?)?.1 as f64)
    }

    /// `None` for an operator that counts none. Tasks leave out the metrics that stayed at zero.
    fn rows(&self, node: &Node) -> Option<f64> {
        node.accumulator(Metric::Rows).map(|_| self.value(node, Metric::Rows).unwrap_or(0.0))
    }

    /// A scan keeps its accumulators from plan to plan, so scans alone prove nothing. Any other
    /// operator does: a stage that fills a cache also runs operators that no plan shows.
    fn ran(&self, plan: &Outline) -> bool {
        self.row_counters().all(|id| plan.owners.contains_key(&id))
            || self.values.keys().any(|id| plan.owners.get(id).is_some_and(|&at| plan.roles[at] != Role::Scan))
    }

    fn row_counters(&self) -> impl Iterator<Item = i64> {
        self.values.iter().filter(|(_, (metric, _))| *metric == Metric::Rows).map(|(&id, _)| id)
    }
}

pub(crate) fn measure(start: Vec<Node>, measurements: &Measurements) -> (Vec<MeasuredOperator>, Vec<MeasuredStage>) {
    if start.is_empty() {
        return Default::default();
    }
    let start = Outline::of(start);
    let mut operators = vec![MeasuredOperator::default(); start.nodes.len()];
    let mut unplaced: Vec<&Stage> = measurements.stages.values().collect();
    let mut stages = Vec::new();

    let mut updates = measurements.plan_updates.iter().rev().filter_map(|json| plan_info::parse(json));
    let all_placed = updates.any(|nodes| {
        let plan = Outline::of(nodes);
        let counterparts = identity::counterparts(&plan, &start);
        stages.extend(take_from(&plan, &counterparts, measurements, &mut unplaced, &mut operators));
        unplaced.iter().all(|stage| stage.row_counters().next().is_none())
    });
    if !all_placed {
        let themselves: Vec<_> = (0..operators.len()).map(Some).collect();
        stages.extend(take_from(&start, &themselves, measurements, &mut unplaced, &mut operators));
    }
    operators[0].task_ms += unplaced.iter().map(|stage| stage.run_ms()).sum::<f64>();

    copy_to_twins(&start, &mut operators);
    for (operator, node) in operators.iter_mut().zip(start.nodes) {
        (operator.name, operator.detail, operator.children) = (node.name, node.detail, node.children);
        operator.location = node.location;
    }
    (operators, stages)
}

/// Fills in what one plan knows and no later plan did, and gives the stages that it explains.
fn take_from(
    plan: &Outline,
    counterparts: &[Option<usize>],
    measurements: &Measurements,
    unplaced: &mut Vec<&Stage>,
    operators: &mut [MeasuredOperator],
) -> Vec<MeasuredStage> {
    let rows = rows_of(plan, measurements);
    for (at, node) in plan.nodes.iter().enumerate() {
        let Some(operator) = counterparts[at].map(|own| &mut operators[own]) else { continue };
        let from_driver = |metric| node.accumulator(metric).and_then(|id| measurements.driver.get(&id)).copied();
        operator.file_bytes = operator.file_bytes.or(from_driver(Metric::FileBytes));
        operator.partitions = operator.partitions.or(from_driver(Metric::Partitions));
        operator.rows = operator.rows.or(rows[at].filter(|_| !plan.cut_short[at]));
    }

    // An operator that the starting plan lacks was added to serve the one above it.
    let mut payers: Vec<usize> = Vec::with_capacity(plan.nodes.len());
    for (node, counterpart) in plan.nodes.iter().zip(counterparts) {
        payers.push(counterpart.or(node.parent.map(|parent| payers[parent])).unwrap_or(0));
    }
    let mut measured = Vec::new();
    unplaced.retain(|stage| {
        let members = if stage.ran(plan) { stage.members(plan) } else { Vec::new() };
        if members.is_empty() {
            return true;
        }
        for (at, ms) in time::split(plan, stage, &members) {
            operators[payers[at]].task_ms += ms;
        }
        if stage.completed == Some(true) && stage.cpu_ms() > 0.0 {
            let load = load::of(plan, stage, &members);
            measured.push(MeasuredStage { load, cpu_ms: stage.cpu_ms(), task_ms: stage.run_ms() });
        }
        false
    });
    measured
}

/// The rows of each operator that counts them and whose stage ran to its end.
fn rows_of(plan: &Outline, measurements: &Measurements) -> Vec<Option<u64>> {
    let mut counted = HashMap::default();
    let mut finished = HashSet::default();
    for stage in measurements.stages.values() {
        if stage.completed == Some(true) && stage.ran(plan) {
            for (id, &(_, value)) in &stage.values {
                // A sort samples its input in a stage of its own, which counts the same rows again.
                let most: &mut u64 = counted.entry(*id).or_default();
                *most = value.max(*most);
                finished.extend(plan.owners.get(id).map(|&owner| plan.fragments[owner]));
            }
        }
    }
    let rows = |node: &Node| {
        let id = node.accumulator(Metric::Rows)?;
        let owner = *plan.owners.get(&id)?;
        // Tasks leave out the metrics that stayed at zero.
        let zero = (finished.contains(&plan.fragments[owner]) && plan.roles[owner] != Role::Exchange).then_some(0);
        counted.get(&id).or(measurements.driver.get(&id)).copied().or(zero)
    };
    plan.nodes.iter().map(rows).collect()
}

/// A subtree whose exchange was reused never ran, but an equal one did.
fn copy_to_twins(start: &Outline, operators: &mut [MeasuredOperator]) {
    let shapes = identity::shapes(start);
    let mut measured = HashMap::default();
    for (operator, shape) in operators.iter().zip(&shapes) {
        if operator.rows.is_some() {
            measured.entry(shape).or_insert((operator.rows, operator.file_bytes, operator.partitions));
        }
    }
    for ((operator, shape), node) in operators.iter_mut().zip(&shapes).zip(&start.nodes) {
        if operator.rows.is_none()
            && node.accumulator(Metric::Rows).is_some()
            && let Some(&(rows, file_bytes, partitions)) = measured.get(shape)
        {
            operator.rows = rows;
            operator.file_bytes = operator.file_bytes.or(file_bytes);
            operator.partitions = operator.partitions.or(partitions);
        }
    }
}
