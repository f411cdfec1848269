//! One SQL execution as Spark reported it, before its plan is read.

use serde::{Deserialize, Serialize};

use crate::load::MeasuredStage;
use crate::write::ReportedWrite;

/// What makes an execution count once, by whichever route it arrives.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ExecutionKey {
    pub app_id: String,
    /// Empty where the cluster manager has no attempts.
    pub attempt: String,
    /// Negative, and made from the tool's own id, where a tool reports SQL text.
    pub execution_id: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Succeeded,
    Failed,
    Unfinished,
}

/// Who ran an execution. Each part is empty where it was not reported.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// The application's name.
    pub application: String,
    pub user: String,
    pub job_tags: Vec<String>,
}

impl Caller {
    pub fn is_unknown(&self) -> bool {
        *self == Caller::default()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Execution {
    pub key: ExecutionKey,
    pub caller: Caller,
    /// The outermost execution, where this one ran inside another.
    pub root_execution_id: Option<i64>,
    /// Others ran inside this one.
    pub encloses_others: bool,
    /// The rows of the Delta files that the last of those read by a list, as a MERGE does to replace them.
    pub listed_rows: Option<f64>,
    pub spark_version: Option<String>,
    /// A call site, a label or, now and then, the SQL text.
    pub description: String,
    pub start_ms: i64,
    pub duration_ms: Option<u64>,
    pub status: Status,
    /// Executor run time, summed over the execution's tasks.
    pub task_ms: f64,
    /// The part of that in which a processor worked, where the report tells.
    pub cpu_ms: Option<f64>,
    /// Those that ran to their end. Only Spark's own events show them.
    pub stages: Vec<MeasuredStage>,
    pub plan: ReportedPlan,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ReportedPlan {
    /// From stock Spark's start event.
    Physical {
        text: String,
        /// The starting plan's `sparkPlanInfo`, in pre-order.
        operators: Vec<MeasuredOperator>,
    },
    /// From Precast's listener: the event's `plan` field, as JSON text.
    Listener { json: String, views_used: Vec<String>, writes: Option<ReportedWrite>, withheld: bool },
    /// From a tool that reports SQL text, which is the execution's description.
    Text { route: TextRoute, tables: Vec<DeclaredTable> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextRoute {
    OpenLineage,
    KyuubiServer,
    KyuubiEngine,
}

/// A table's name in parts, and each column's name and type.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DeclaredTable {
    pub name: Vec<String>,
    pub columns: Vec<(String, String)>,
}

/// An operator of the starting plan, with the metrics of the last plan that held it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MeasuredOperator {
    /// Spark's `nodeName`.
    pub name: String,
    /// Spark's `simpleString`, which may be cut.
    pub detail: String,
    /// For a scan, Spark's `Location`.
    pub location: Option<String>,
    /// Positions of the children in the same list. Subqueries follow the inputs.
    pub children: Vec<usize>,
    /// Rows put out; `None` where the operator counts none or never ran to its end.
    pub rows: Option<u64>,
    /// For a scan, the size of the files read, and the partitions that they are in.
    pub file_bytes: Option<u64>,
    pub partitions: Option<u64>,
    /// This operator's own part of the task time. An execution's parts add up to its total.
    pub task_ms: f64,
}
