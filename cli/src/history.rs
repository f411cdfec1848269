//! Reads the event logs and SQL files that a command was given.

use std::collections::BTreeMap;
use std::io::Read;
use std::num::NonZero;

use anyhow::{Context, anyhow, bail};
use precast_advisor::Observation;
use precast_ingest::{Counts, Log, Place, Problem, Report, find_inputs, in_parallel, read_log};
use precast_plan::{Execution, ExecutionKey, Schema, read_sql_file};
use precast_storage::File;

use crate::tell;
use crate::units::count;

const MAX_LISTED_UNREADABLE: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Sources {
    /// Event logs and .sql files: a file, folder or glob, local or hdfs:// or s3://
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// CREATE TABLE statements for the tables that the .sql files read (repeatable)
    #[arg(long, value_name = "FILE")]
    schema: Vec<String>,
    /// How many logs to read at once [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

pub(crate) struct Entry {
    pub place: Place,
    pub description: String,
    pub observation: Observation,
}

#[derive(Default)]
struct History {
    entries: BTreeMap<ExecutionKey, Entry>,
    logs: u64,
    lines: Counts,
}

/// Each execution once, in order of its key. What was skipped goes to standard error.
pub(crate) fn read(sources: &Sources) -> anyhow::Result<BTreeMap<ExecutionKey, Entry>> {
    let inputs = find_inputs(&sources.paths)?;
    let schema = read_schema(&sources.schema)?;
    let threads = sources.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);

    let mut history = History::default();
    in_parallel(&inputs.logs, threads, observe_log, |(entries, report)| history.add_log(entries, &report))?;
    for file in &inputs.sql_files {
        history.add_statements(file, &schema)?;
    }
    if history.logs == 0 && inputs.sql_files.is_empty() {
        bail!(
            "no Spark event logs or .sql files in {}: Spark writes its logs to spark.eventLog.dir when \
             spark.eventLog.enabled is true",
            sources.paths.join(", ")
        );
    }
    history.tell_summary(inputs.sql_files.len() as u64);
    Ok(history.entries)
}

/// Prints a log's problems.
pub(crate) fn warn_of(report: &Report) {
    for problem in &report.problems {
        tell(format_args!("warning: {problem}"));
    }
    let listed = (report.problems.len() as u64).saturating_sub(report.broken_files);
    if report.lines.bad > listed {
        tell(format_args!("warning: and {} in the same log", count(report.lines.bad - listed, "more bad line")));
    }
}

/// Why the execution's plan could not be read, if it could not.
pub(crate) fn unreadable(observation: &Observation, place: &Place) -> Option<Problem> {
    observation.is_unreadable().then(|| {
        let summary = observation.summary();
        let cause = format!("execution {} skipped: {}", summary.execution_id, summary.skipped.unwrap_or_default());
        Problem { place: place.clone(), cause }
    })
}

/// A text file as editors save it: UTF-8, UTF-16 with a byte order mark, or else Latin-1.
pub(crate) fn read_text(file: &File) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    file.open()?.read_to_end(&mut bytes).with_context(|| file.uri.clone())?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match str::from_utf8(rest) {
            Ok(text) => text.to_owned(),
            Err(_) => {
                tell(format_args!("warning: {}: not UTF-8, so read as Latin-1", file.uri));
                rest.iter().copied().map(char::from).collect()
            }
        },
    };
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(crate) fn read_one_text(path: &str) -> anyhow::Result<String> {
    match precast_storage::find(path)?.as_slice() {
        [file] => read_text(file),
        _ => bail!("{path}: not a file"),
    }
}

fn read_schema(paths: &[String]) -> anyhow::Result<Schema> {
    let mut schema = Schema::default();
    for path in paths {
        for file in precast_storage::find(path)? {
            schema.add_ddl(&read_text(&file)?).map_err(|cause| anyhow!("{}: {cause}", file.uri))?;
        }
    }
    Ok(schema)
}

fn observe_log(log: &Log) -> (Vec<(ExecutionKey, Entry)>, Report) {
    let mut entries = Vec::new();
    let report = read_log(log, |execution, place| {
        let observation = Observation::of_execution(&execution);
        let Execution { key, description, .. } = execution;
        entries.push((key, Entry { place, description: headline(&description), observation }));
    });
    (entries, report)
}

/// Enough of a description or a statement to recognise it by, on one line.
fn headline(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(120).collect()
}

impl History {
    fn add(&mut self, key: ExecutionKey, entry: Entry) {
        if self.entries.get(&key).is_none_or(|known| entry.observation.replaces(&known.observation)) {
            self.entries.insert(key, entry);
        }
    }

    fn add_log(&mut self, entries: Vec<(ExecutionKey, Entry)>, report: &Report) {
        warn_of(report);
        self.logs += u64::from(report.has_events());
        self.lines.bad += report.lines.bad;
        self.lines.unknown += report.lines.unknown;
        entries.into_iter().for_each(|(key, entry)| self.add(key, entry));
    }

    fn add_statements(&mut self, file: &File, schema: &Schema) -> anyhow::Result<()> {
        for (execution_id, statement) in (0..).zip(read_sql_file(&read_text(file)?, schema)) {
            let key = ExecutionKey { app_id: file.uri.clone(), attempt: String::new(), execution_id };
            let place = Place::Line { file: file.uri.clone(), line: statement.line as u64 };
            let description = headline(&statement.text);
            let observation = Observation::of_statement(key.clone(), statement);
            self.add(key, Entry { place, description, observation });
        }
        Ok(())
    }

    fn tell_summary(&self, sql_files: u64) {
        let unread: Vec<_> = self.entries.values().filter_map(|e| unreadable(&e.observation, &e.place)).collect();
        for problem in unread.iter().take(MAX_LISTED_UNREADABLE) {
            tell(format_args!("warning: {problem}"));
        }
        let list = |counts: &[(u64, &str)]| {
            counts.iter().filter(|(n, _)| *n > 0).map(|&(n, noun)| count(n, noun)).collect::<Vec<_>>().join(", ")
        };
        let sources = list(&[(self.logs, "log"), (sql_files, "SQL file")]);
        let mut summary = format!("Read {} from {sources}.", count(self.entries.len() as u64, "execution"));
        let skipped = list(&[
            (self.lines.bad, "bad line"),
            (unread.len() as u64, "unreadable plan"),
            (self.lines.unknown, "unknown event"),
        ]);
        if !skipped.is_empty() {
            summary += &format!(" Skipped {skipped}.");
        }
        tell(summary);
    }
}
