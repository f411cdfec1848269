//! Joins the events of one application into executions.

use std::collections::{BTreeMap, HashMap, HashSet};

use precast_plan::{Caller, Execution, ExecutionKey, ReportedPlan, Status};
use serde::{Deserialize, Serialize};

use crate::event::{Event, ExecutionEnd, ExecutionStart, Task};
use crate::json::Whole;
use crate::measure::{Measurements, Stage, measure};
use crate::plan_info::Node;

/// Beyond this many, the oldest open execution is given up as unfinished.
pub const MAX_OPEN_EXECUTIONS: usize = 10_000;
/// Beyond this, an execution's oldest adaptive plans are dropped: later ones repeat them.
const MAX_HELD_PLAN_BYTES: usize = 16 << 20;

/// What a reader must know to resume in the middle of an application.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Context {
    pub app_id: String,
    pub attempt: String,
    spark_version: Option<String>,
    #[serde(default, skip_serializing_if = "Caller::is_unknown")]
    caller: Caller,
    /// Runs of ended execution ids, first to last, so that a second delivery opens nothing.
    ended: BTreeMap<i64, i64>,
}

impl Context {
    pub(crate) fn new(app_id: &str, attempt: &str) -> Self {
        Self { app_id: app_id.to_owned(), attempt: attempt.to_owned(), ..Self::default() }
    }

    /// On YARN, the name of a log ends in the attempt.
    pub(crate) fn of_log(name: &str) -> Self {
        match name.rsplit_once('_') {
            Some((app_id, attempt)) if app_id.starts_with("application_") && app_id.matches('_').count() == 2 => {
                Self::new(app_id, attempt)
            }
            _ => Self::new(name, ""),
        }
    }

    pub(crate) fn without_history(&self) -> Self {
        Self { spark_version: self.spark_version.clone(), ..Self::new(&self.app_id, &self.attempt) }
    }

    fn has_ended(&self, id: i64) -> bool {
        self.ended.range(..=id).next_back().is_some_and(|(_, &last)| id <= last)
    }

    fn record_end(&mut self, id: i64) {
        let last = self.ended.remove(&id.saturating_add(1)).unwrap_or(id);
        match self.ended.range_mut(..id).next_back() {
            Some((_, end)) if *end == id.saturating_sub(1) => *end = last,
            _ => _ = self.ended.insert(id, last),
        }
    }
}

/// An execution whose events have all been read. Most of the work on it is still to do.
pub(crate) enum Closed {
    Measured(Box<Execution>),
    Unmeasured(Box<(Execution, Vec<Node>, Measurements)>),
}

impl Closed {
    pub(crate) fn start_ms(&self) -> i64 {
        match self {
            Closed::Measured(execution) => execution.start_ms,
            Closed::Unmeasured(parts) => parts.0.start_ms,
        }
    }

    pub(crate) fn measure(self) -> Execution {
        match self {
            Closed::Measured(execution) => *execution,
            Closed::Unmeasured(parts) => {
                let (mut execution, start, measurements) = *parts;
                if let ReportedPlan::Physical { operators, .. } = &mut execution.plan {
                    (*operators, execution.stages) = measure(start, &measurements);
                }
                execution
            }
        }
    }
}

/// With the position at which its first event was read.
pub(crate) type Joined<P> = (Closed, P);

struct Open<P> {
    start: ExecutionStart,
    position: P,
    measurements: Measurements,
    counted: HashSet<(i64, (i64, i64))>,
    encloses_others: bool,
    listed_rows: Option<f64>,
}

pub(crate) struct Application<P> {
    pub context: Context,
    open: BTreeMap<i64, Open<P>>,
    execution_of_stage: HashMap<i64, i64>,
}

impl<P: Copy> Application<P> {
    pub(crate) fn new(context: Context) -> Self {
        Self { context, open: BTreeMap::new(), execution_of_stage: HashMap::new() }
    }

    /// Takes the next event and adds to `out` the executions that it completes.
    /// An event that was applied before changes nothing. Gives how many it had to give up for room.
    pub(crate) fn apply(&mut self, event: Event, position: P, out: &mut Vec<Joined<P>>) -> u64 {
        match event {
            Event::LogStart { spark_version } => self.context.spark_version = spark_version,
            Event::ApplicationStart(start) => {
                let app_id = start.app_id.unwrap_or_else(|| self.context.app_id.clone());
                self.switch_to(app_id, start.attempt.unwrap_or_default(), out);
                self.context.caller.application = start.name.unwrap_or_default();
                self.context.caller.user = start.user.unwrap_or_default();
            }
            Event::ApplicationEnd => self.abandon(|_| true, out),
            Event::ExecutionStart(start) => return self.begin(start, position, out),
            Event::PlanUpdate { execution_id, plan } => {
                if let Some(open) = self.open.get_mut(&execution_id) {
                    hold(&mut open.measurements.plan_updates, plan);
                }
            }
            Event::DriverMetrics(metrics) => {
                if let Some(open) = self.open.get_mut(&metrics.execution_id.0) {
                    let values = metrics.accum_updates.into_iter();
                    open.measurements
                        .driver
                        .extend(values.filter_map(|(Whole(id), Whole(v))| Some((id, u64::try_from(v).ok()?))));
                }
            }
            Event::JobStart { execution_id, stages } => {
                if let Some(open) = self.open.get_mut(&execution_id) {
                    for stage in stages {
                        open.measurements.stages.entry(stage).or_default();
                        self.execution_of_stage.insert(stage, execution_id);
                    }
                }
            }
            Event::TaskSuccess(task) => self.count(task),
            Event::StageEnd { stage, failed } => {
                if let Some(open) = self.running(stage) {
                    open.measurements.stages.entry(stage).or_default().end(failed);
                }
            }
            Event::ExecutionEnd(end) => {
                if let Some(open) = self.open.remove(&end.execution_id.0) {
                    self.context.record_end(end.execution_id.0);
                    out.push(self.close(open, Some(end)));
                }
            }
            Event::Listener(_) | Event::Statement(_) | Event::Unneeded => {}
        }
        0
    }

    /// Gives up, as unfinished, the open executions whose position passes `test`.
    pub(crate) fn abandon(&mut self, test: impl Fn(P) -> bool, out: &mut Vec<Joined<P>>) {
        let abandoned: Vec<_> = self.open.extract_if(.., |_, open| test(open.position)).collect();
        out.extend(abandoned.into_iter().map(|(_, open)| self.close(open, None)));
    }

    pub(crate) fn open_positions(&self) -> impl Iterator<Item = P> {
        self.open.values().map(|open| open.position)
    }

    fn switch_to(&mut self, app_id: String, attempt: String, out: &mut Vec<Joined<P>>) {
        if (&app_id, &attempt) != (&self.context.app_id, &self.context.attempt) {
            self.abandon(|_| true, out);
            let spark_version = self.context.spark_version.take();
            self.context = Context { app_id, attempt, spark_version, ..Context::default() };
        }
    }

    fn begin(&mut self, start: ExecutionStart, position: P, out: &mut Vec<Joined<P>>) -> u64 {
        let id = start.execution_id;
        if self.context.has_ended(id) || self.open.contains_key(&id) {
            return 0;
        }
        if let Some(root) = start.root_execution_id.and_then(|root| self.open.get_mut(&root)) {
            root.encloses_others = true;
        }
        let is_full = self.open.len() >= MAX_OPEN_EXECUTIONS;
        if is_full && let Some((_, oldest)) = self.open.pop_first() {
            out.push(self.close(oldest, None));
        }
        let (measurements, counted) = Default::default();
        self.open
            .insert(id, Open { start, position, measurements, counted, encloses_others: false, listed_rows: None });
        is_full.into()
    }

    fn running(&mut self, stage: i64) -> Option<&mut Open<P>> {
        self.open.get_mut(self.execution_of_stage.get(&stage)?)
    }

    fn count(&mut self, task: Task) {
        if let Some(open) = self.running(task.stage)
            && open.counted.insert((task.stage, task.piece))
        {
            open.measurements.stages.entry(task.stage).or_default().add(&task);
        }
    }

    fn close(&mut self, open: Open<P>, end: Option<ExecutionEnd>) -> Joined<P> {
        let Open { start, position, measurements, encloses_others, listed_rows, .. } = open;
        if let Some(root) = start.root_execution_id.and_then(|root| self.open.get_mut(&root)) {
            root.listed_rows = measurements.listed_rows(&start.plan).or(root.listed_rows);
        }
        for stage in measurements.stages.keys() {
            if self.execution_of_stage.get(stage) == Some(&start.execution_id) {
                self.execution_of_stage.remove(stage);
            }
        }
        let status = match &end {
            None => Status::Unfinished,
            Some(ExecutionEnd { error_message: Some(message), .. }) if !message.is_empty() => Status::Failed,
            // Before Spark 3.4 the end event does not say, but the last stage does.
            Some(ExecutionEnd { error_message: None, .. }) if measurements.last_stage_failed() => Status::Failed,
            Some(_) => Status::Succeeded,
        };
        let execution = Execution {
            key: ExecutionKey {
                app_id: self.context.app_id.clone(),
                attempt: self.context.attempt.clone(),
                execution_id: start.execution_id,
            },
            root_execution_id: start.root_execution_id,
            encloses_others,
            listed_rows,
            caller: Caller { job_tags: start.job_tags, ..self.context.caller.clone() },
            spark_version: self.context.spark_version.clone(),
            description: start.description,
            start_ms: start.time,
            duration_ms: end.map(|end| u64::try_from(end.time.0.saturating_sub(start.time)).unwrap_or(0)),
            status,
            task_ms: measurements.stages.values().map(Stage::run_ms).fold(0.0, |sum, ms| sum + ms),
            cpu_ms: Some(measurements.stages.values().map(Stage::cpu_ms).sum()).filter(|ms| *ms > 0.0),
            stages: Vec::new(),
            plan: ReportedPlan::Physical { text: start.plan_text, operators: Vec::new() },
        };
        (Closed::Unmeasured(Box::new((execution, start.plan, measurements))), position)
    }
}

fn hold(plans: &mut Vec<Vec<u8>>, plan: &[u8]) {
    if plans.iter().any(|held| held == plan) {
        return;
    }
    while !plans.is_empty() && plans.iter().map(Vec::len).sum::<usize>() + plan.len() > MAX_HELD_PLAN_BYTES {
        plans.remove(0);
    }
    plans.push(plan.to_vec());
}
