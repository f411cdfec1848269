//! Statements that OpenLineage and Kyuubi report as SQL text.

use std::collections::BTreeMap;

use precast_plan::{DeclaredTable, Execution, ExecutionKey, ReportedPlan, Status, TextRoute, hash_text};
use serde::Deserialize;

use crate::json::{Whole, from_json};

/// Beyond this many, a run's start is not remembered.
const MAX_OPEN_RUNS: usize = 100_000;

/// One event of a statement. OpenLineage spreads what it knows over several.
pub(crate) struct Statement {
    route: TextRoute,
    id: String,
    sql: Option<String>,
    tables: Vec<DeclaredTable>,
    spark_version: Option<String>,
    start_ms: Option<i64>,
    /// With the time at which it came.
    outcome: Option<(Status, i64)>,
    task_ms: f64,
}

/// `None` for an event that tells nothing new, or an operation that is no SQL.
pub(crate) fn of_kyuubi(line: &[u8]) -> Result<Option<Statement>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        statement_id: String,
        remote_id: Option<String>,
        statement: Option<String>,
        state: String,
        start_time: Option<Whole>,
        complete_time: Option<Whole>,
        event_time: Option<Whole>,
        operation_run_time: Option<Whole>,
    }
    let fields: Fields = from_json(line)?;
    // Only the server's states have this suffix.
    let (route, state) = match fields.state.strip_suffix("_STATE") {
        Some(state) => (TextRoute::KyuubiServer, state),
        None => (TextRoute::KyuubiEngine, fields.state.as_str()),
    };
    let status = match state {
        "FINISHED" => Status::Succeeded,
        "ERROR" | "CANCELED" | "TIMEOUT" | "TIMEDOUT" => Status::Failed,
        _ => return Ok(None),
    };
    let time = |time: Option<Whole>| time.map(|Whole(ms)| ms).filter(|ms| *ms > 0);
    let end_ms = time(fields.complete_time).or(time(fields.event_time)).ok_or("a Kyuubi event without a time")?;
    // A metadata call has its name where a statement has its text.
    Ok(fields.statement.filter(|sql| sql.trim().contains(char::is_whitespace)).map(|sql| Statement {
        route,
        id: fields.remote_id.filter(|id| !id.is_empty()).unwrap_or(fields.statement_id),
        sql: Some(sql),
        tables: Vec::new(),
        spark_version: None,
        start_ms: time(fields.start_time),
        outcome: Some((status, end_ms)),
        task_ms: time(fields.operation_run_time).unwrap_or(0) as f64,
    }))
}

/// `None` for a run of another engine than Spark.
pub(crate) fn of_open_lineage(line: &[u8]) -> Result<Option<Statement>, String> {
    let event: serde_json::Value = from_json(line)?;
    let text = |pointer| event.pointer(pointer).and_then(|value| value.as_str());
    let engine = text("/run/facets/processing_engine/name").or(text("/job/facets/jobType/integration"));
    if engine.is_some_and(|engine| !engine.eq_ignore_ascii_case("spark")) {
        return Ok(None);
    }
    let time = text("/eventTime").ok_or("an OpenLineage event without eventTime")?;
    let ms = (chrono::DateTime::parse_from_rfc3339(time).map(|time| time.timestamp_millis()))
        .or_else(|_| time.parse::<chrono::NaiveDateTime>().map(|time| time.and_utc().timestamp_millis()))
        .map_err(|_| format!("an OpenLineage event whose eventTime {time:?} is not ISO 8601"))?;
    let outcome = match text("/eventType") {
        Some("COMPLETE") => Some((Status::Succeeded, ms)),
        Some("FAIL" | "ABORT") => Some((Status::Failed, ms)),
        _ => None,
    };
    Ok(Some(Statement {
        route: TextRoute::OpenLineage,
        id: text("/run/runId").ok_or("an OpenLineage event without a run id")?.to_owned(),
        sql: text("/job/facets/sql/query").map(str::to_owned),
        tables: list(&event, "/inputs").iter().filter_map(table_of).collect(),
        spark_version: text("/run/facets/processing_engine/version").map(str::to_owned),
        start_ms: (text("/eventType") == Some("START")).then_some(ms),
        outcome,
        task_ms: 0.0,
    }))
}

fn list<'a>(value: &'a serde_json::Value, pointer: &str) -> &'a [serde_json::Value] {
    value.pointer(pointer).and_then(|list| list.as_array()).map_or(&[], Vec::as_slice)
}

/// A dataset is named by its path, and by its table in a symlink.
fn table_of(dataset: &serde_json::Value) -> Option<DeclaredTable> {
    let linked = list(dataset, "/facets/symlinks/identifiers").iter().find(|link| link["type"] == "TABLE");
    let name = linked.unwrap_or(dataset)["name"].as_str().filter(|name| !name.contains('/'))?;
    let column = |field: &serde_json::Value| {
        Some((field["name"].as_str()?.to_owned(), field["type"].as_str().unwrap_or_default().to_owned()))
    };
    let columns = list(dataset, "/facets/schema/fields").iter().filter_map(column).collect();
    Some(DeclaredTable { name: name.split('.').map(str::to_owned).collect(), columns })
}

impl Statement {
    pub(crate) fn is_from_engine(&self) -> bool {
        self.route == TextRoute::KyuubiEngine
    }

    /// `None` until it has ended, and for a run that never showed SQL.
    fn execution(self) -> Option<Execution> {
        let (status, end_ms) = self.outcome?;
        let app_id = if self.route == TextRoute::OpenLineage { "openlineage" } else { "kyuubi" };
        // Few enough bits that any JSON reader keeps them all.
        let execution_id = -1 - (hash_text(&self.id) >> 12) as i64;
        Some(Execution {
            key: ExecutionKey { app_id: app_id.to_owned(), attempt: String::new(), execution_id },
            root_execution_id: None,
            encloses_others: false,
            listed_rows: None,
            caller: Default::default(),
            spark_version: self.spark_version,
            description: self.sql?,
            start_ms: self.start_ms.unwrap_or(end_ms),
            duration_ms: self.start_ms.and_then(|start| u64::try_from(end_ms.saturating_sub(start)).ok()),
            status,
            task_ms: self.task_ms,
            cpu_ms: None,
            stages: Vec::new(),
            plan: ReportedPlan::Text { route: self.route, tables: self.tables },
        })
    }
}

/// The runs that have started and not ended, with the position of each one's first event.
pub(crate) struct Runs<P>(BTreeMap<String, (Statement, P)>);

impl<P: Copy> Runs<P> {
    pub(crate) fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub(crate) fn apply(&mut self, mut event: Statement, mut position: P) -> Option<(Execution, P)> {
        if let Some((earlier, first)) = self.0.remove(&event.id) {
            position = first;
            event.sql = event.sql.or(earlier.sql);
            event.spark_version = event.spark_version.or(earlier.spark_version);
            event.start_ms = earlier.start_ms.or(event.start_ms);
            if event.tables.is_empty() {
                event.tables = earlier.tables;
            }
        }
        if event.outcome.is_some() {
            return Some((event.execution()?, position));
        }
        if event.sql.is_some() && self.0.len() < MAX_OPEN_RUNS {
            self.0.insert(event.id.clone(), (event, position));
        }
        None
    }

    pub(crate) fn forget(&mut self, test: impl Fn(P) -> bool) {
        self.0.retain(|_, (_, position)| !test(*position));
    }

    pub(crate) fn open_positions(&self) -> impl Iterator<Item = P> {
        self.0.values().map(|(_, position)| *position)
    }
}
