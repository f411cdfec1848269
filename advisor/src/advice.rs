//! What the advisor answers. Times are task time, and a figure is an estimate unless it says "measured".

use precast_features::{Coverage, Definition, PastRun};
use precast_plan::Caller;
use serde::{Deserialize, Serialize};

use crate::accuracy::Accuracy;
use crate::money::Money;
use crate::track_record::{Measured, Retired, TrackRecord};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Advice {
    pub as_of_ms: i64,
    pub budget_bytes: u64,
    pub window_ms: i64,
    pub horizon_ms: i64,
    pub executions: usize,
    /// The executions that can earn a benefit.
    pub queries: usize,
    /// Those that the listener reported, and how many of them read a view.
    pub reported: usize,
    pub rewritten: usize,
    pub task_ms: f64,
    /// What the queries would take within the horizon, without views.
    pub expected_task_ms: f64,
    pub coverage: Coverage,
    pub candidates: usize,
    pub views: Vec<View>,
    /// What to build next, best first, with any budget that the views leave.
    pub reserves: Vec<View>,
    /// Candidates for SYNC to measure and not build.
    pub probes: Vec<ProbeRequest>,
    /// As in a manifest. The advisor asks for none.
    pub sketches: Vec<SketchRequest>,
    /// `None` where nothing was learned.
    pub model: Option<Accuracy>,
    /// Views that were built and did not help.
    pub retired: Vec<Retired>,
    /// Recurring queries that got no view because of how their tables change.
    pub passed_over: Vec<PassedOver>,
    pub templates: Vec<QueryTemplate>,
    pub budgets: Vec<BudgetPoint>,
    pub why_none: Option<String>,
    /// Over the horizon. `None` without prices.
    pub money: Option<Money>,
    /// To be handed to the next step.
    #[serde(skip)]
    pub track_record: TrackRecord,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub id: String,
    pub sql: String,
    pub tables: Vec<String>,
    pub estimated_bytes: u64,
    pub estimated_rows: u64,
    pub estimated_build_ms: u64,
    /// Over the horizon, beyond what the views ranked above it save, and before its build and refreshes.
    pub estimated_saving_ms: u64,
    /// Eight in ten outcomes should fall within such an interval.
    pub bytes_interval: [u64; 2],
    pub build_interval_ms: [u64; 2],
    pub saving_interval_ms: [u64; 2],
    /// Executions in the window that it answers a part of.
    pub executions: usize,
    pub sort_by: Vec<String>,
    pub partition_by: Vec<String>,
    pub rolling: Option<Rolling>,
    /// Another chosen view, from which it can be built for less than the estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_from: Option<String>,
    /// `None` where none of its tables is known to change.
    pub upkeep: Option<ViewUpkeep>,
    pub pinned: bool,
    /// The query templates that it saves most of.
    pub serves: Vec<Served>,
    pub witnesses: Vec<Witness>,
    pub runners_up: Vec<RunnerUp>,
    pub measured: Option<Measured>,
}

impl View {
    pub fn definition(&self) -> Definition {
        let rolling_column = self.rolling.as_ref().map(|rolling| rolling.column.clone());
        Definition { id: self.id.clone(), sql: self.sql.clone(), rolling_column }
    }
}

/// The view holds only the partitions from this value of its column on, and moves forward with the table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rolling {
    pub column: String,
    pub from: String,
}

/// Over the horizon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ViewUpkeep {
    /// That of most refreshes.
    pub method: RefreshMethod,
    pub refreshes: f64,
    pub estimated_refresh_ms: u64,
    /// What being stale leaves of its saving. The view's estimate has this in it.
    pub usable_share: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefreshMethod {
    Copy,
    Merge,
    Signed,
    Partitions,
    Full,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PassedOver {
    pub template: String,
    pub description: String,
    pub tables: Vec<String>,
    pub executions: usize,
    /// Within the horizon.
    pub expected_task_ms: f64,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Served {
    pub template: String,
    pub description: String,
    pub executions: usize,
    pub task_ms_a_run: f64,
    pub estimated_saving_ms_a_run: f64,
    pub measured_saving_ms_a_run: Option<f64>,
}

/// A view for some of the same work that was not chosen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunnerUp {
    pub id: String,
    pub sql: String,
    #[serde(default)]
    pub rolling: Option<Rolling>,
    pub estimated_bytes: u64,
    /// If it were the only view.
    pub estimated_saving_ms: u64,
    pub lost_because: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BudgetPoint {
    pub budget_bytes: u64,
    pub estimated_saving_ms: f64,
}

/// A block that a view should answer, as a query.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub template: String,
    pub sql: String,
    /// Those of its template in the window.
    pub runs: usize,
    /// The block's processor time in those that read no view, where their logs tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_cpu_ms: Option<u64>,
    /// SYNC only checks that it matches: most of its time is in nested blocks that the view leaves as they are.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProbeRequest {
    pub id: String,
    pub sql: String,
    pub sort_by: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SketchRequest {
    pub id: String,
    pub sql: String,
}

/// The queries that differ only in their literals.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueryTemplate {
    pub template: String,
    pub description: String,
    /// The id of its newest run's.
    pub application: String,
    pub callers: Vec<Caller>,
    pub tables: Vec<String>,
    /// Printed from its plan, without the parts that have no SQL form.
    pub sql: Option<String>,
    pub executions: usize,
    /// These two are within the horizon.
    pub expected_task_ms: f64,
    pub estimated_saving_ms: f64,
    pub views: Vec<String>,
    /// The latest few, oldest first.
    pub runs: Vec<PastRun>,
    pub why_not: Option<Obstacle>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: String,
    pub next_step: String,
}
