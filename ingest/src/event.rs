//! One line to one event, parsing no more of it than is needed.

use precast_plan::{Caller, Execution, ExecutionKey, ReportedPlan, Status};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::{Cursor, Whole, after_key, from_json, integer_at};
use crate::plan_info::{self, Metric, Node};
use crate::statement::{self, Statement};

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
    Kyuubi,
    OpenLineage,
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
    Statement(Box<Statement>),
    Unneeded,
}

#[derive(Deserialize)]
pub(crate) struct ApplicationStart {
    #[serde(rename = "App ID")]
    pub app_id: Option<String>,
    #[serde(rename = "App Attempt ID")]
    pub attempt: Option<String>,
    #[serde(rename = "App Name")]
    pub name: Option<String>,
    #[serde(rename = "User")]
    pub user: Option<String>,
}

pub(crate) struct ExecutionStart {
    pub execution_id: i64,
    pub root_execution_id: Option<i64>,
    pub description: String,
    pub job_tags: Vec<String>,
    pub plan_text: String,
    pub plan: Vec<Node>,
    pub time: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DriverMetrics {
    pub execution_id: Whole,
    pub accum_updates: Vec<(Whole, Whole)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ExecutionEnd {
    pub execution_id: Whole,
    pub time: Whole,
    pub error_message: Option<String>,
}

pub(crate) struct Task {
    pub stage: i64,
    /// The same for every attempt at one piece of the stage's work.
    pub piece: (i64, i64),
    pub totals: Totals,
    pub updates: Vec<(Metric, i64, u64)>,
}

/// What Spark counts of every task, whatever its operators.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Totals {
    pub run_ms: u64,
    pub cpu_ns: u64,
    pub fetched_rows: u64,
    pub shuffled_rows: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl Totals {
    fn read(metrics: &[u8]) -> Totals {
        let count = |json: Option<&[u8]>, name| json.and_then(|json| u64::try_from(integer_at(json, name)?).ok());
        let own = |name| count(Some(metrics), name).unwrap_or(0);
        let within = |group, name| count(after_key(metrics, group), name).unwrap_or(0);
        Totals {
            run_ms: own(r#""Executor Run Time""#),
            cpu_ns: own(r#""Executor CPU Time""#),
            fetched_rows: own(r#""Total Records Read""#),
            shuffled_rows: own(r#""Shuffle Records Written""#),
            read_bytes: within(r#""Input Metrics""#, r#""Bytes Read""#),
            written_bytes: within(r#""Output Metrics""#, r#""Bytes Written""#),
        }
    }

    pub(crate) fn plus(self, other: Totals) -> Totals {
        Totals {
            run_ms: self.run_ms.saturating_add(other.run_ms),
            cpu_ns: self.cpu_ns.saturating_add(other.cpu_ns),
            fetched_rows: self.fetched_rows.saturating_add(other.fetched_rows),
            shuffled_rows: self.shuffled_rows.saturating_add(other.shuffled_rows),
            read_bytes: self.read_bytes.saturating_add(other.read_bytes),
            written_bytes: self.written_bytes.saturating_add(other.written_bytes),
        }
    }
}

pub(crate) fn kind_named(name: &[u8]) -> Kind {
    match name.strip_prefix(b"org.apache.spark.sql.execution.ui.").unwrap_or(name) {
        b"SparkListenerLogStart" | b"DBCEventLoggingListenerMetadata" => Kind::LogStart,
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
        b"org.apache.kyuubi.engine.spark.events.SparkOperationEvent" => Kind::Kyuubi,
        other if other.starts_with(b"SparkListener") || other.starts_with(b"org.apache.spark.") => Kind::Unneeded,
        _ => Kind::Unknown,
    }
}

pub(crate) fn parse(kind: Kind, line: &[u8]) -> Result<Event<'_>, String> {
    Ok(match kind {
        Kind::LogStart => log_start(line)?,
        Kind::ApplicationStart => Event::ApplicationStart(from_json(line)?),
        Kind::ApplicationEnd => Event::ApplicationEnd,
        Kind::ExecutionStart => {
            execution_start(line).ok_or("a malformed event: an execution's start is cut or lacks its id or time")?
        }
        Kind::PlanUpdate => Event::PlanUpdate {
            execution_id: integer_at(line, r#""executionId""#).ok_or("a plan update without an execution id")?,
            plan: after_key(line, r#""sparkPlanInfo""#).ok_or("a plan update without a plan")?,
        },
        Kind::DriverMetrics => Event::DriverMetrics(from_json(line)?),
        Kind::ExecutionEnd => Event::ExecutionEnd(from_json(line)?),
        Kind::JobStart => job_start(line)?,
        Kind::TaskEnd => {
            task_end(line).ok_or("a malformed event: a task's end is cut or lacks its stage, index or outcome")?
        }
        Kind::StageEnd => stage_end(line)?,
        Kind::Listener => Event::Listener(Box::new(listener_execution(line)?)),
        Kind::Kyuubi => statement::of_kyuubi(line)?.map_or(Event::Unneeded, |s| Event::Statement(Box::new(s))),
        Kind::OpenLineage => {
            statement::of_open_lineage(line)?.map_or(Event::Unneeded, |s| Event::Statement(Box::new(s)))
        }
        Kind::Unneeded | Kind::Unknown => Event::Unneeded,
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

fn execution_start(line: &[u8]) -> Option<Event<'_>> {
    let (mut id, mut root, mut time) = (None, None, None);
    let (mut description, mut plan_text, mut plan) = Default::default();
    let mut job_tags = Vec::new();
    Cursor::new(line).members(|cursor, name| {
        match name {
            b"executionId" => id = Some(cursor.integer()?),
            b"rootExecutionId" => root = Some(cursor.integer()?),
            b"time" => time = Some(cursor.integer()?),
            b"description" => description = cursor.string()?,
            b"jobTags" if cursor.eat(b'[') => {
                while !cursor.eat(b']') {
                    job_tags.push(cursor.string()?);
                }
            }
            b"physicalPlanDescription" => plan_text = cursor.string()?,
            b"sparkPlanInfo" => plan = plan_info::read(cursor)?,
            _ => cursor.skip_value()?,
        }
        Some(())
    })?;
    let (execution_id, root_execution_id) = (id?, outer_execution(root, id?));
    Some(Event::ExecutionStart(ExecutionStart {
        execution_id,
        root_execution_id,
        description,
        job_tags,
        plan_text,
        plan,
        time: time?,
    }))
}

/// Spark calls an outermost execution its own root.
fn outer_execution(root: Option<i64>, own: i64) -> Option<i64> {
    root.filter(|&root| root != own && root >= 0)
}

fn job_start(line: &[u8]) -> Result<Event<'_>, String> {
    let Some(execution_id) = integer_at(line, r#""spark.sql.execution.id""#) else { return Ok(Event::Unneeded) };
    let stages = after_key(line, r#""Stage IDs""#)
        .and_then(|list| Vec::<Whole>::deserialize(&mut serde_json::Deserializer::from_slice(list)).ok())
        .ok_or("a job without stage ids")?;
    Ok(Event::JobStart { execution_id, stages: stages.into_iter().map(|stage| stage.0).collect() })
}

fn stage_end(line: &[u8]) -> Result<Event<'_>, String> {
    let stage = integer_at(line, r#""Stage ID""#).ok_or("a stage without an id")?;
    let failed = after_key(line, r#""Failure Reason""#).is_some_and(|reason| !reason.starts_with(b"null"));
    Ok(Event::StageEnd { stage, failed })
}

/// These are most of a large application's events, so only the few members that count are visited.
fn task_end(line: &[u8]) -> Option<Event<'_>> {
    let stage = integer_at(line, r#""Stage ID""#)?;
    if Cursor::new(after_key(after_key(line, r#""Task End Reason""#)?, r#""Reason""#)?).raw_string()? != b"Success" {
        return Some(Event::Unneeded);
    }
    let (mut index, mut partition, mut updates) = (None, None, Vec::new());
    Cursor::new(after_key(line, r#""Task Info""#)?).members(|cursor, name| {
        match name {
            b"Index" => index = Some(cursor.integer()?),
            b"Partition ID" => partition = Some(cursor.integer()?).filter(|partition| *partition >= 0),
            b"Accumulables" if cursor.eat(b'[') => {
                while !cursor.eat(b']') {
                    updates.extend(accumulable(cursor)?);
                }
            }
            _ => cursor.skip_value()?,
        }
        Some(())
    })?;
    // Before Spark 3.3 a task has only its index, which each attempt at the stage counts anew.
    let piece = match partition {
        Some(partition) => (-1, partition),
        None => (integer_at(line, r#""Stage Attempt ID""#).unwrap_or(0), index?),
    };
    let totals = after_key(line, r#""Task Metrics""#).map(Totals::read).unwrap_or_default();
    Some(Event::TaskSuccess(Task { stage, piece, totals, updates }))
}

fn accumulable(cursor: &mut Cursor) -> Option<Option<(Metric, i64, u64)>> {
    let (mut metric, mut id, mut update) = (None, None, None);
    cursor.members(|cursor, name| {
        match (name, cursor.peek()?) {
            (b"ID", _) => id = Some(cursor.integer()?),
            (b"Name", _) => metric = Metric::named(cursor.raw_string()?),
            (b"Update", b'"' | b'0'..=b'9') => update = cursor.integer().and_then(|value| u64::try_from(value).ok()),
            _ => cursor.skip_value()?,
        }
        Some(())
    })?;
    Some(metric.zip(id).zip(update).map(|((metric, id), update)| (metric, id, update)))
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
        app_name: Option<String>,
        user: Option<String>,
        job_tags: Option<Vec<String>>,
        sql: Option<String>,
        start_ms: i64,
        duration_ms: Option<u64>,
        task_ms: Option<f64>,
        cpu_ms: Option<f64>,
        status: Status,
        #[serde(default)]
        views_used: Vec<String>,
        withheld: Option<String>,
        writes: Option<precast_plan::ReportedWrite>,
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
        encloses_others: false,
        listed_rows: None,
        caller: Caller {
            application: fields.app_name.unwrap_or_default(),
            user: fields.user.unwrap_or_default(),
            job_tags: fields.job_tags.unwrap_or_default(),
        },
        spark_version: fields.spark_version,
        description: fields.description.filter(|text| !text.is_empty()).or(fields.sql).unwrap_or_default(),
        start_ms: fields.start_ms,
        duration_ms: fields.duration_ms,
        status: fields.status,
        task_ms: fields.task_ms.unwrap_or(0.0).max(0.0),
        cpu_ms: fields.cpu_ms.filter(|ms| *ms > 0.0),
        stages: Vec::new(),
        plan: ReportedPlan::Listener {
            json: fields.plan.map_or("null", RawValue::get).to_owned(),
            views_used: fields.views_used,
            writes: fields.writes,
            withheld: fields.withheld.is_some(),
        },
    })
}
