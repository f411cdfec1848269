//! What the advisor answers. Savings are task time over the horizon, and all figures are estimates.

use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Advice {
    pub as_of_ms: i64,
    pub budget_bytes: u64,
    pub executions: usize,
    /// The executions that can earn a benefit.
    pub queries: usize,
    pub task_ms: f64,
    pub candidates: usize,
    pub views: Vec<View>,
    /// What to build next, best first, with any budget that the views leave.
    pub reserves: Vec<View>,
    pub sketches: Vec<SketchRequest>,
    pub why_none: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct View {
    pub id: String,
    pub sql: String,
    pub tables: Vec<String>,
    pub estimated_bytes: u64,
    pub estimated_rows: u64,
    pub estimated_build_ms: u64,
    /// Beyond what the views ranked above it save, and before its build.
    pub estimated_saving_ms: u64,
    /// Executions in the window that it answers a part of.
    pub executions: usize,
    pub sort_by: Vec<String>,
    pub partition_by: Vec<String>,
}

/// Asks Spark for the distinct count of a query's rows.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SketchRequest {
    pub id: String,
    pub sql: String,
}
