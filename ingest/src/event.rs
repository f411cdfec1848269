//! One line to one event, parsing no more of it than is needed.

use std::borrow::Cow;

use precast_plan::{Execution, ExecutionKey, ReportedPlan, Status};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::{after_key, integer_at};
use crate::plan_info::{self, Metric, Node};

const LISTENER_EVENT_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    LogStart,
    ApplicationStart,
    ApplicationEnd,
    ExecutionStart,
    PlanUpdate,
    DriverMetrics,
    ExecutionEnd,
    JobStart,
    TaskEnd,
    StageEnd,
    Listener,
    /// One of Spark's own that says nothing about a query's plan or cost.
    Unneeded,
    Unknown,
}

pub(crate) enum Event<'a> {
    LogStart {
        spark_version: Option<String>,
    },
    ApplicationStart(ApplicationStart),
    ApplicationEnd,
    ExecutionStart(ExecutionStart),
    /// `plan` starts with the new `sparkPlanInfo`, which is parsed only if it turns out to matter.
    PlanUpdate {
        execution_id: i64,
        plan: &'a [u8],
    },
    DriverMetrics(DriverMetrics),
    ExecutionEnd(ExecutionEnd),
    JobStart {
        execution_id: i64,
        stages: Vec<i64>,
    },
    TaskSuccess(Task),
    StageEnd {
        stage: i64,
        failed: bool,
    },
    Listener(Box<Execution>),
    Unneeded,
}

#[derive(Deserialize)]
pub(crate) struct ApplicationStart {
    #[serde(rename = "App ID")]
    pub app_id: Option<String>,
    #[serde(rename = "App Attempt ID")]
    pub attempt: Option<String>,
}

pub(crate) struct ExecutionStart {
    pub execution_id: i64,
    pub root_execution_id: Option<i64>,
    pub description: String,
    pub plan_text: String,
    pub plan: Vec<Node>,
    pub time: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DriverMetrics {
    pub execution_id: i64,
    pub accum_updates: Vec<(i64, i64)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ExecutionEnd {
    pub execution_id: i64,
    pub time: i64,
    pub error_message: Option<String>,
}

pub(crate) struct Task {
    pub stage: i64,
    /// The same for every attempt at one piece of the stage's work.
    pub piece: (i64, i64),
    pub run_ms: u64,
    pub updates: Vec<(Metric, i64, u64)>,
}

/// Tells a trimmed line's type. An error says why the line is no event.
pub(crate) fn kind_of(line: &[u8]) -> Result<Kind, String> {
    if let Some(rest) = line.strip_prefix(br#"{"Event":""#)
        && let Some(end) = memchr::memchr(b'"', rest)
        && line.ends_with(b"}")
    {
        return Ok(kind_named(&rest[..end]));
    }
    #[derive(Deserialize)]
    struct Typed<'a> {
        #[serde(rename = "Event", borrow)]
        event: Option<Cow<'a, str>>,
    }
    if !line.starts_with(b"{") {
        return Err("not a JSON object".to_owned());
    }
    match from_json::<Typed>(line)?.event {
        Some(name) => Ok(kind_named(name.as_bytes())),
        None => Err("not a Spark event: it has no \"Event\" field".to_owned()),
    }
}

fn kind_named(name: &[u8]) -> Kind {
    match name.strip_prefix(b"org.apache.spark.sql.execution.ui.").unwrap_or(name) {
        b"SparkListenerLogStart" => Kind::LogStart,
        b"SparkListenerApplicationStart" => Kind::ApplicationStart,
        b"SparkListenerApplicationEnd" => Kind::ApplicationEnd,
        b"SparkListenerSQLExecutionStart" => Kind::ExecutionStart,
        b"SparkListenerSQLAdaptiveExecutionUpdate" => Kind::PlanUpdate,
        b"SparkListenerDriverAccumUpdates" => Kind::DriverMetrics,
        b"SparkListenerSQLExecutionEnd" => Kind::ExecutionEnd,
        b"SparkListenerJobStart" => Kind::JobStart,
        b"SparkListenerTaskEnd" => Kind::TaskEnd,
        b"SparkListenerStageCompleted" => Kind::StageEnd,
        b"io.precast.ExecutionEvent" => Kind::Listener,
        other if other.starts_with(b"SparkListener") || other.starts_with(b"org.apache.spark.") => Kind::Unneeded,
        _ => Kind::Unknown,
    }
}

pub(crate) fn parse(kind: Kind, line: &[u8]) -> Result<Event<'_>, String> {
    Ok(match kind {
        Kind::LogStart => log_start(line)?,
        Kind::ApplicationStart => Event::ApplicationStart(from_json(line)?),
        Kind::ApplicationEnd => Event::ApplicationEnd,
        Kind::ExecutionStart => execution_start(line)?,
        Kind::PlanUpdate => Event::PlanUpdate {
            execution_id: integer_at(line, r#""executionId""#).ok_or("a plan update without an execution id")?,
            plan: after_key(line, r#""sparkPlanInfo""#).ok_or("a plan update without a plan")?,
        },
        Kind::DriverMetrics => Event::DriverMetrics(from_json(line)?),
        Kind::ExecutionEnd => Event::ExecutionEnd(from_json(line)?),
        Kind::JobStart => job_start(line)?,
        Kind::TaskEnd => task_end(line)?,
        Kind::StageEnd => stage_end(line)?,
        Kind::Listener => Event::Listener(Box::new(listener_execution(line)?)),
        Kind::Unneeded | Kind::Unknown => Event::Unneeded,
    })
}

fn from_json<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, String> {
    serde_json::from_slice(line).map_err(|error| {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        let what = if error.is_data() { "a malformed event" } else { "not JSON" };
        format!("{what}: {cause} at column {}", error.column())
    })
}

fn log_start(line: &[u8]) -> Result<Event<'_>, String> {
    #[derive(Deserialize)]
    struct Fields {
        #[serde(rename = "Spark Version")]
        spark_version: Option<String>,
    }
    Ok(Event::LogStart { spark_version: from_json::<Fields>(line)?.spark_version })
}

fn execution_start(line: &[u8]) -> Result<Event<'_>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Fields {
        execution_id: i64,
        root_execution_id: Option<i64>,
        description: Option<String>,
        physical_plan_description: Option<String>,
        time: i64,
    }
    let fields: Fields = from_json(line)?;
    Ok(Event::ExecutionStart(ExecutionStart {
        execution_id: fields.execution_id,
        root_execution_id: outer_execution(fields.root_execution_id, fields.execution_id),
        description: fields.description.unwrap_or_default(),
        plan_text: fields.physical_plan_description.unwrap_or_default(),
        // The text alone still gives the query's shape.
        plan: after_key(line, r#""sparkPlanInfo""#).and_then(plan_info::parse).unwrap_or_default(),
        time: fields.time,
    }))
}

/// Spark calls an outermost execution its own root.
fn outer_execution(root: Option<i64>, own: i64) -> Option<i64> {
    root.filter(|&root| root != own && root >= 0)
}

fn job_start(line: &[u8]) -> Result<Event<'_>, String> {
    let Some(execution_id) = integer_at(line, r#""spark.sql.execution.id""#) else { return Ok(Event::Unneeded) };
    let stages = after_key(line, r#""Stage IDs""#)
        .and_then(|list| Vec::deserialize(&mut serde_json::Deserializer::from_slice(list)).ok())
        .ok_or("a job without stage ids")?;
    Ok(Event::JobStart { execution_id, stages })
}

fn stage_end(line: &[u8]) -> Result<Event<'_>, String> {
    let stage = integer_at(line, r#""Stage ID""#).ok_or("a stage without an id")?;
    let failed = after_key(line, r#""Failure Reason""#).is_some_and(|reason| !reason.starts_with(b"null"));
    Ok(Event::StageEnd { stage, failed })
}

fn task_end(line: &[u8]) -> Result<Event<'_>, String> {
    #[derive(Deserialize)]
    struct Fields<'a> {
        #[serde(rename = "Stage ID")]
        stage: i64,
        #[serde(rename = "Stage Attempt ID", default)]
        stage_attempt: i64,
        #[serde(rename = "Task End Reason", borrow)]
        end: End<'a>,
        #[serde(rename = "Task Info", borrow)]
        info: Info<'a>,
        #[serde(rename = "Task Metrics")]
        metrics: Option<Metrics>,
    }
    #[derive(Deserialize)]
    struct End<'a> {
        #[serde(rename = "Reason", borrow)]
        reason: Cow<'a, str>,
    }
    #[derive(Deserialize)]
    struct Info<'a> {
        #[serde(rename = "Index")]
        index: i64,
        #[serde(rename = "Partition ID")]
        partition: Option<i64>,
        #[serde(rename = "Accumulables", default, borrow)]
        accumulables: Vec<Accumulable<'a>>,
    }
    #[derive(Deserialize)]
    struct Accumulable<'a> {
        #[serde(rename = "ID")]
        id: i64,
        #[serde(rename = "Name", borrow)]
        name: Option<&'a RawValue>,
        #[serde(rename = "Update", borrow)]
        update: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Metrics {
        #[serde(rename = "Executor Run Time", default)]
        run_ms: i64,
    }

    let Fields { stage, stage_attempt, end, info, metrics } = from_json(line)?;
    if end.reason != "Success" {
        return Ok(Event::Unneeded);
    }
    let updates = info.accumulables.iter().filter_map(|accumulable| {
        let metric = Metric::named(accumulable.name?.get().trim_matches('"').as_bytes())?;
        Some((metric, accumulable.id, accumulable.update?.get().trim_matches('"').parse().ok()?))
    });
    // Before Spark 3.3 a task has only its index, which each attempt at the stage counts anew.
    let piece = info.partition.filter(|&p| p >= 0).map_or((stage_attempt, info.index), |p| (-1, p));
    let run_ms = metrics.map_or(0, |m| u64::try_from(m.run_ms).unwrap_or(0));
    Ok(Event::TaskSuccess(Task { stage, piece, run_ms, updates: updates.collect() }))
}

fn listener_execution(line: &[u8]) -> Result<Execution, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    #[derive(Deserialize)]
    struct Fields<'a> {
        app_id: String,
        attempt: Option<String>,
        execution_id: i64,
        root_execution_id: Option<i64>,
        spark_version: Option<String>,
        description: Option<String>,
        sql: Option<String>,
        start_ms: i64,
        duration_ms: Option<u64>,
        task_ms: Option<f64>,
        status: Status,
        #[serde(default)]
        views_used: Vec<String>,
        #[serde(borrow)]
        plan: Option<&'a RawValue>,
    }
    let Versioned { version } = from_json(line)?;
    if version > LISTENER_EVENT_VERSION {
        return Err(format!(
            "io.precast.ExecutionEvent version {version} is newer than this release reads \
             ({LISTENER_EVENT_VERSION}): upgrade precast"
        ));
    }
    let fields: Fields = from_json(line)?;
    Ok(Execution {
        key: ExecutionKey {
            app_id: fields.app_id,
            attempt: fields.attempt.unwrap_or_default(),
            execution_id: fields.execution_id,
        },
        root_execution_id: outer_execution(fields.root_execution_id, fields.execution_id),
        spark_version: fields.spark_version,
        description: fields.description.filter(|text| !text.is_empty()).or(fields.sql).unwrap_or_default(),
        start_ms: fields.start_ms,
        duration_ms: fields.duration_ms,
        status: fields.status,
        task_ms: fields.task_ms.unwrap_or(0.0).max(0.0),
        plan: ReportedPlan::Listener {
            json: fields.plan.map_or("null", RawValue::get).to_owned(),
            views_used: fields.views_used,
        },
    })
}
