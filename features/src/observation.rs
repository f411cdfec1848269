//! What the advisor keeps of one execution or one SQL statement.

use precast_plan::{Execution, ExecutionKey, Query, ReportedPlan, SqlStatement, Status};
use serde::{Deserialize, Serialize};

/// The description that the extension gives to its own builds.
const BUILD_DESCRIPTION: &str = "Precast build";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    /// A statement that a user saved, which has no time and is taken to recur.
    SqlFile,
    Log,
    Listener,
}

/// Of two reports of one execution, the greater one stands.
pub(crate) fn authority(origin: Origin, status: Status) -> (Origin, bool) {
    (origin, status != Status::Unfinished)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Observation {
    pub(crate) key: ExecutionKey,
    pub(crate) origin: Origin,
    pub(crate) status: Status,
    pub(crate) start_ms: i64,
    pub(crate) duration_ms: Option<u64>,
    pub(crate) task_ms: f64,
    pub(crate) views_used: Vec<String>,
    pub(crate) is_build: bool,
    pub(crate) query: Result<Query, String>,
}

/// What `precast inspect` shows.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub app_id: String,
    pub attempt: String,
    pub execution_id: i64,
    pub status: Status,
    pub duration_ms: Option<u64>,
    pub task_ms: f64,
    pub tables: Vec<String>,
    /// One entry a block, costliest first.
    pub fingerprints: Vec<BlockSummary>,
    pub views_used: Vec<String>,
    /// Why this earns no benefit.
    pub skipped: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct BlockSummary {
    pub exact: String,
    pub literal_free: String,
    pub task_ms: f64,
}

impl Observation {
    pub fn of_execution(execution: &Execution) -> Observation {
        let (origin, views_used) = match &execution.plan {
            ReportedPlan::Physical { .. } => (Origin::Log, Vec::new()),
            ReportedPlan::Listener { views_used, .. } => (Origin::Listener, views_used.clone()),
        };
        let planless = matches!(&execution.plan, ReportedPlan::Listener { json, .. } if json == "null");
        Observation {
            key: execution.key.clone(),
            origin,
            status: execution.status,
            start_ms: execution.start_ms,
            duration_ms: execution.duration_ms,
            task_ms: execution.task_ms,
            views_used,
            is_build: execution.description.starts_with(BUILD_DESCRIPTION),
            query: Query::of_execution(execution).map_err(|why| if planless { String::new() } else { why.to_string() }),
        }
    }

    pub fn of_statement(key: ExecutionKey, statement: SqlStatement) -> Observation {
        Observation {
            key,
            origin: Origin::SqlFile,
            status: Status::Succeeded,
            start_ms: 0,
            duration_ms: None,
            task_ms: 0.0,
            views_used: Vec::new(),
            is_build: false,
            query: statement.query.map_err(|why| why.to_string()),
        }
    }

    pub fn key(&self) -> &ExecutionKey {
        &self.key
    }

    /// Whether this is a better report of the execution than `other`.
    pub fn replaces(&self, other: &Observation) -> bool {
        authority(self.origin, self.status) > authority(other.origin, other.status)
    }

    pub fn query(&self) -> Option<&Query> {
        self.query.as_ref().ok()
    }

    pub fn is_unreadable(&self) -> bool {
        !self.is_build && self.query.as_ref().is_err_and(|why| !why.is_empty())
    }

    pub(crate) fn skipped(&self) -> Option<String> {
        Some(match (&self.query, self.status) {
            _ if self.is_build => "it builds a view".into(),
            (Err(why), _) if why.is_empty() => "the listener sent no plan".into(),
            (Err(why), _) => format!("unreadable: {why}"),
            (_, Status::Failed) => "it failed".into(),
            (_, Status::Unfinished) => "it has no end event".into(),
            (Ok(query), _) if query.root.tables().is_empty() => "it reads no table that a view could name".into(),
            _ => return None,
        })
    }

    pub fn summary(&self) -> Summary {
        let root = self.query().map(|query| &query.root);
        let mut blocks = root.map(|root| root.descendants()).unwrap_or_default();
        blocks.retain(|block| !block.tables().is_empty());
        blocks.sort_by(|a, b| b.task_ms.total_cmp(&a.task_ms));
        let fingerprints = blocks.iter().map(|block| BlockSummary {
            exact: format!("{:016x}", block.fingerprints.exact),
            literal_free: format!("{:016x}", block.fingerprints.template),
            task_ms: block.task_ms.round(),
        });
        Summary {
            app_id: self.key.app_id.clone(),
            attempt: self.key.attempt.clone(),
            execution_id: self.key.execution_id,
            status: self.status,
            duration_ms: self.duration_ms,
            task_ms: self.task_ms,
            tables: root.iter().flat_map(|root| root.tables()).map(String::from).collect(),
            fingerprints: fingerprints.collect(),
            views_used: self.views_used.clone(),
            skipped: self.skipped(),
        }
    }
}
