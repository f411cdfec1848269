//! What the advisor keeps of one execution or one SQL statement.

use std::panic::AssertUnwindSafe;

use precast_plan::{
    Block, Caller, Execution, ExecutionKey, Gap, MeasuredStage, PathNames, Query, ReportedPlan, Schema, SqlStatement,
    Status, TextRoute, Write, WriteMode,
};
use serde::{Deserialize, Serialize};

use super::clock::{Clock, Doubt, SetAside};
use super::coverage::{Cause, Coverage, Loss};
use super::duplicates::{Sighting, duplicates};
use super::origin::{Origin, authority};
use super::privacy::Privacy;

/// The description that the extension gives to its own builds, before the view's name.
const BUILD_DESCRIPTION: &str = "Precast build";
const PARTIAL_DESCRIPTIONS: [&str; 3] = ["Precast build increment", "Precast build probe", "Precast build witness"];
const DELTAS_DESCRIPTION: &str = "Delta: ";
const DELTAS_SCANS: [&str; 2] = ["DeltaLogFileIndex", "TahoeBatchFileIndex"];
/// Of one execution. More would teach little, and an observation must fit a message.
const MOST_STAGES: usize = 200;
const LABEL_CHARACTERS: usize = 120;
const MOST_JOB_TAGS: usize = 5;
/// Spark gives such tags to every job, for its own use.
const SPARKS_OWN_TAGS: [&str; 2] = ["spark-session-", "SparkConnect_"];
/// These two stand in for why a query could not be read.
const EXCLUDED: &str = "excluded";
const WITHHELD: &str = "the cause is withheld, as it may quote the query";
const INTERNAL_FAULT: &str = "an internal fault, shown above: please report it";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Observation {
    pub key: ExecutionKey,
    pub(crate) origin: Origin,
    pub(crate) status: Status,
    pub spark_version: Option<String>,
    /// Enough of the description or the statement to recognise it by, on one line.
    pub label: String,
    #[serde(default, skip_serializing_if = "Caller::is_unknown")]
    pub(crate) caller: Caller,
    pub start_ms: i64,
    pub duration_ms: Option<u64>,
    pub task_ms: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) stages: Vec<MeasuredStage>,
    pub(crate) views_used: Vec<String>,
    /// Its session let no view be used, as in shadow mode.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) withheld: bool,
    /// Its own plan only wraps the executions that ran inside it.
    pub(crate) delegated: bool,
    pub(crate) query: Result<Query, String>,
    /// Known even where the query is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    write: Option<Write>,
}

/// What `precast inspect` shows.
#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub app_id: String,
    pub attempt: String,
    pub execution_id: i64,
    pub description: String,
    pub status: Status,
    pub duration_ms: Option<u64>,
    pub task_ms: f64,
    pub cpu_ms: Option<f64>,
    pub tables: Vec<String>,
    pub writes: Option<String>,
    pub write_mode: Option<WriteMode>,
    /// Null where it earns no benefit.
    pub template: Option<String>,
    /// One entry a block, costliest first.
    pub fingerprints: Vec<BlockSummary>,
    pub views_used: Vec<String>,
    /// Why this earns no benefit.
    pub skipped: Option<String>,
    /// Why some of it earns none.
    pub gaps: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct BlockSummary {
    pub exact: String,
    pub literal_free: String,
    pub task_ms: f64,
}

fn label(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(LABEL_CHARACTERS).collect()
}

fn shown_caller(caller: &Caller) -> Caller {
    let tags = caller.job_tags.iter().filter(|tag| !SPARKS_OWN_TAGS.iter().any(|own| tag.starts_with(own)));
    let mut job_tags: Vec<String> = tags.map(|tag| label(tag)).collect();
    job_tags.sort_unstable();
    job_tags.truncate(MOST_JOB_TAGS);
    Caller { application: label(&caller.application), user: label(&caller.user), job_tags }
}

pub(crate) fn anonymous_label(query: &Query) -> String {
    format!("query {:016x}", query.root.fingerprints.template)
}

impl Observation {
    pub fn of_execution(execution: &Execution, schema: &Schema) -> Observation {
        let (origin, views_used) = match &execution.plan {
            ReportedPlan::Physical { .. } => (Origin::Log, Vec::new()),
            ReportedPlan::Listener { views_used, .. } => (Origin::Listener, views_used.clone()),
            ReportedPlan::Text { route: TextRoute::OpenLineage, .. } => (Origin::OpenLineage, Vec::new()),
            ReportedPlan::Text { route: TextRoute::KyuubiServer, .. } => (Origin::KyuubiServer, Vec::new()),
            ReportedPlan::Text { route: TextRoute::KyuubiEngine, .. } => (Origin::KyuubiEngine, Vec::new()),
        };
        let planless = matches!(&execution.plan, ReportedPlan::Listener { json, .. } if json == "null");
        // One event must not end a service, which would meet it again at each start.
        let read = std::panic::catch_unwind(AssertUnwindSafe(|| Query::of_execution(execution, schema)));
        let mut query =
            read.map_or_else(|_| Err(INTERNAL_FAULT.to_owned()), |read| read.map_err(|why| why.to_string()));
        let write = match (&execution.plan, &mut query) {
            (ReportedPlan::Listener { writes: Some(report), .. }, query) => {
                let rows = query.as_ref().ok().and_then(|query| query.root.measured.rows);
                let write = Write::of_report(report).map(|write| Write { rows: write.rows.or(rows), ..write });
                if let Ok(query) = query {
                    query.written.clone_from(&write);
                    query.besides.unnamed |= write.is_none();
                }
                write
            }
            (_, query) => query.as_ref().ok().and_then(|query| query.written.clone()).map(|write| Write {
                rows: execution.listed_rows.filter(|_| write.keeps_files).or(write.rows),
                ..write
            }),
        };
        Observation {
            write,
            key: execution.key.clone(),
            origin,
            status: execution.status,
            spark_version: execution.spark_version.clone(),
            label: label(&execution.description),
            caller: shown_caller(&execution.caller),
            start_ms: execution.start_ms,
            duration_ms: execution.duration_ms,
            task_ms: execution.task_ms,
            cpu_ms: execution.cpu_ms,
            stages: execution.stages.iter().take(MOST_STAGES).copied().collect(),
            views_used,
            withheld: matches!(execution.plan, ReportedPlan::Listener { withheld: true, .. }),
            delegated: execution.encloses_others && execution.task_ms == 0.0,
            query: query.map_err(|why| if planless { String::new() } else { why }),
        }
    }

    pub fn of_statement(key: ExecutionKey, statement: SqlStatement) -> Observation {
        Observation {
            key,
            origin: Origin::SqlFile,
            status: Status::Succeeded,
            spark_version: None,
            label: label(&statement.text),
            caller: Caller::default(),
            start_ms: 0,
            duration_ms: None,
            task_ms: 0.0,
            cpu_ms: None,
            stages: Vec::new(),
            views_used: Vec::new(),
            withheld: false,
            delegated: false,
            write: statement.query.as_ref().ok().and_then(|query| query.written.clone()),
            query: statement.query.map_err(|why| why.to_string()),
        }
    }

    /// Without what `privacy` forbids. Its times stay, so that shares of the whole remain true.
    pub fn restricted(mut self, privacy: &Privacy) -> Observation {
        if privacy.is_off() {
            return self;
        }
        if self.built().is_some() {
            return Observation { query: Err(String::new()), write: None, caller: Caller::default(), ..self };
        }
        self.write = self.write.filter(|write| privacy.admits_write(write));
        self.query = match self.query {
            Ok(query) if !privacy.admits(&query) => Err(EXCLUDED.into()),
            Ok(query) if privacy.strips_literals => Ok(query.without_literals()),
            Err(why) if !why.is_empty() && why != EXCLUDED => Err(WITHHELD.into()),
            other => other,
        };
        if privacy.strips_literals || self.query.is_err() {
            self.caller = Caller::default();
        }
        match &self.query {
            Ok(query) if privacy.strips_literals => self.label = anonymous_label(query),
            Ok(_) => {}
            // A view's id names its table.
            Err(_) => (self.label, self.views_used) = (format!("execution {}", self.key.execution_id), Vec::new()),
        }
        self
    }

    /// Leaves each execution once, in order of its key, with each table under one name.
    pub fn settle(observations: &mut Vec<Observation>) {
        let rank = |observation: &Observation| authority(observation.origin, observation.status);
        observations.sort_by(|a, b| a.key.cmp(&b.key).then(rank(b).cmp(&rank(a))));
        observations.dedup_by(|later, first| {
            if later.key == first.key && first.stages.is_empty() {
                first.stages = std::mem::take(&mut later.stages);
            }
            later.key == first.key
        });
        if observations.iter().any(|observation| observation.origin.may_be_duplicate()) {
            let sightings: Vec<Sighting> = observations.iter().map(Observation::sighting).collect();
            let (duplicates, mut positions) = (duplicates(&sightings), 0..);
            observations.retain(|_| positions.next().is_none_or(|at| duplicates.binary_search(&at).is_err()));
        }
        let mut names = PathNames::default();
        observations.iter().filter_map(Observation::query).for_each(|query| names.learn(query));
        for Observation { query, write, .. } in observations {
            if let Ok(query) = query {
                names.apply(query).into_iter().for_each(|named| *query = named);
            }
            write.iter_mut().for_each(|write| write.table = names.name_of(&write.table).clone());
        }
    }

    /// Takes out those whose times are not believed, at either end of a whole history.
    pub fn set_aside(observations: &mut Vec<Observation>, clock: &Clock) -> Vec<SetAside> {
        let own_doubt = |own: &Observation| Doubt::of(own.start_ms, own.end_ms(), own.task_ms);
        let possible = observations.iter().filter(|own| own.has_time() && own_doubt(own).is_none());
        let mut starts: Vec<i64> = possible.map(|own| own.start_ms).collect();
        starts.sort_unstable();
        let latest = clock.latest(&starts).unwrap_or(i64::MAX);
        let earliest = clock.earliest(&starts[..starts.partition_point(|start| *start <= latest)]).unwrap_or(i64::MIN);
        let mut set_aside = Vec::new();
        observations.retain(|own| {
            let doubt = own_doubt(own).or_else(|| match own.start_ms {
                start if start > latest => Some(Doubt::Ahead { by_ms: start - latest }),
                start if start < earliest => Some(Doubt::Behind { by_ms: earliest - start }),
                _ => None,
            });
            let doubt = doubt.filter(|_| own.has_time());
            set_aside.extend(doubt.map(|doubt| SetAside { key: own.key.clone(), doubt }));
            doubt.is_none()
        });
        set_aside
    }

    pub fn coverage(observations: &[Observation]) -> Coverage {
        let losses: Vec<_> = observations.iter().map(Observation::losses).collect();
        let own_ms = |observation: &Observation| if observation.built().is_some() { 0.0 } else { observation.task_ms };
        Coverage::of(observations.iter().zip(&losses).map(|(observation, losses)| (own_ms(observation), &losses[..])))
    }

    pub fn query(&self) -> Option<&Query> {
        self.query.as_ref().ok()
    }

    /// Its query, if a view could be credited for it.
    pub fn earning_query(&self) -> Option<&Query> {
        let ran = self.status == Status::Succeeded && !self.delegated && self.built().is_none();
        self.query().filter(|query| ran && !query.root.tables().is_empty())
    }

    /// The id of the view that it builds, probes or times.
    pub fn built(&self) -> Option<&str> {
        self.label.strip_prefix(BUILD_DESCRIPTION)?.rsplit([' ', '.']).next()
    }

    /// Whether it only refreshes, probes or times a view, so that its time is not that of a build.
    pub(crate) fn is_partial_build(&self) -> bool {
        PARTIAL_DESCRIPTIONS.iter().any(|description| self.label.starts_with(description))
    }

    pub(crate) fn written(&self) -> Option<&Write> {
        self.write.as_ref().filter(|_| self.status == Status::Succeeded && self.built().is_none())
    }

    pub fn end_ms(&self) -> i64 {
        self.start_ms.saturating_add_unsigned(self.duration_ms.unwrap_or(0))
    }

    pub fn has_time(&self) -> bool {
        self.origin != Origin::SqlFile
    }

    pub fn is_unreadable(&self) -> bool {
        self.built().is_none() && self.query.as_ref().is_err_and(|why| !why.is_empty() && why != EXCLUDED)
    }

    pub(crate) fn sighting(&self) -> Sighting {
        Sighting::new(self.origin, self.start_ms, self.duration_ms.unwrap_or(0), &self.label, self.query())
    }

    fn is_deltas_own(&self) -> bool {
        let Some(query) = self.query() else { return self.label.starts_with(DELTAS_DESCRIPTION) };
        let is_deltas = |block: &Block| block.gap().is_some_and(|(_, name)| DELTAS_SCANS.contains(&name));
        query.root.tables().is_empty()
            && (self.label.starts_with(DELTAS_DESCRIPTION) || query.root.descendants().into_iter().any(is_deltas))
    }

    /// Each cause at most once.
    pub(crate) fn losses(&self) -> Vec<Loss> {
        let whole = |cause| vec![Loss { cause, example: None, task_ms: self.task_ms }];
        let query = match (&self.query, self.status) {
            _ if self.built().is_some() || self.delegated => return Vec::new(),
            (Err(why), _) if why.is_empty() && self.task_ms == 0.0 => return Vec::new(),
            (Err(why), _) if why == EXCLUDED => return whole(Cause::Excluded),
            _ if self.is_deltas_own() => return whole(Cause::DeltasOwn),
            (Err(why), _) => return whole(if why.is_empty() { Cause::NoPlan } else { Cause::Unreadable }),
            (_, Status::Failed) => return whole(Cause::Failed),
            (_, Status::Unfinished) => return whole(Cause::Unfinished),
            (Ok(query), _) => query,
        };
        let (blocks, has_tables) = (query.root.descendants(), !query.root.tables().is_empty());
        let timed: f64 = blocks.iter().map(|block| block.measured.task_ms).sum();
        let mut losses: Vec<Loss> = Vec::new();
        for (block, (gap, name)) in blocks.iter().filter_map(|block| Some((block, block.gap()?))) {
            // A command that ran no task has nothing to explain.
            if !has_tables && self.task_ms == 0.0 && matches!(gap, Gap::NoTable | Gap::Operator) {
                continue;
            }
            if gap == Gap::NoTable && name.contains("Command") {
                return whole(Cause::Command);
            }
            let task_ms = if timed > 0.0 { block.measured.task_ms } else { self.task_ms / blocks.len() as f64 };
            match losses.iter_mut().find(|loss| loss.cause == Cause::Gap(gap)) {
                Some(loss) => loss.task_ms += task_ms,
                None => losses.push(Loss {
                    cause: Cause::Gap(gap),
                    example: Some(name.into()).filter(|_| !name.is_empty()),
                    task_ms,
                }),
            }
        }
        if !has_tables && self.task_ms > 0.0 {
            let source = losses.into_iter().min_by_key(|loss| loss.cause);
            return source
                .map_or_else(|| whole(Cause::Gap(Gap::NoTable)), |loss| vec![Loss { task_ms: self.task_ms, ..loss }]);
        }
        losses
    }

    pub fn summary(&self) -> Summary {
        let root = self.query().map(|query| &query.root);
        let mut blocks = root.map(|root| root.descendants()).unwrap_or_default();
        blocks.retain(|block| block.reads_a_table());
        blocks.sort_by(|a, b| b.measured.task_ms.total_cmp(&a.measured.task_ms));
        let fingerprints = blocks.iter().map(|block| BlockSummary {
            exact: format!("{:016x}", block.fingerprints.exact),
            literal_free: format!("{:016x}", block.fingerprints.template),
            task_ms: block.measured.task_ms.round(),
        });
        let mut tables = root.map(|root| root.tables()).unwrap_or_default();
        tables.extend(root.iter().flat_map(|root| root.foreign_tables()));
        let explain = |loss: Loss| match (loss.cause.words().0, loss.example) {
            (reason, Some(example)) => format!("{reason} ({example})"),
            (reason, None) => reason.to_owned(),
        };
        let mut gaps: Vec<String> = self.losses().into_iter().map(explain).collect();
        let skipped = self.earning_query().is_none().then(|| match (&self.query, std::mem::take(&mut gaps).pop()) {
            _ if self.built().is_some() => "it builds a view".into(),
            _ if self.delegated => "its work ran in a nested execution".into(),
            (Err(why), _) if why.is_empty() => Cause::NoPlan.words().0.into(),
            (Err(why), _) if why == EXCLUDED => Cause::Excluded.words().0.into(),
            (Err(why), _) => format!("unreadable: {why}"),
            (_, reason) => reason.unwrap_or_else(|| "it reads no table that a view could name".into()),
        });
        Summary {
            app_id: self.key.app_id.clone(),
            attempt: self.key.attempt.clone(),
            execution_id: self.key.execution_id,
            description: self.label.clone(),
            status: self.status,
            duration_ms: self.duration_ms,
            task_ms: self.task_ms,
            cpu_ms: self.cpu_ms.map(f64::round),
            tables: tables.into_iter().map(String::from).collect(),
            writes: self.written().map(|write| write.table.to_string()),
            write_mode: self.written().map(|write| write.mode),
            template: self.earning_query().map(|query| format!("{:016x}", query.root.fingerprints.template)),
            fingerprints: fingerprints.collect(),
            views_used: self.views_used.clone(),
            skipped,
            gaps,
        }
    }
}
