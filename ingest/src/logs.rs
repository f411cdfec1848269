//! Sorts the files under the user's paths into event logs and SQL files.

use std::collections::{BTreeMap, HashSet};

use precast_storage::{File, StorageError};

use crate::codec;
use crate::lines::{Line, Lines, MAX_LINE_BYTES};
use crate::report::{Place, Problem, Report};

/// A file with this many bad lines and no event is not read further.
const MAX_LINES_BEFORE_AN_EVENT: u64 = 1000;

#[derive(Default)]
pub struct Inputs {
    pub logs: Vec<Log>,
    pub sql_files: Vec<File>,
}

/// The event log of one application: a file, or the parts of a rolling folder in order.
pub struct Log {
    pub uri: String,
    pub(crate) parts: Vec<File>,
}

/// Which part of a log, and which line of it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LinePosition {
    part: usize,
    line: u64,
}

/// Expands files, folders and globs. A file that several of them name is taken once.
pub fn find_inputs(paths: &[impl AsRef<str>]) -> Result<Inputs, StorageError> {
    let mut inputs = Inputs::default();
    let mut seen = HashSet::new();
    for path in paths {
        let mut logs: BTreeMap<String, Vec<File>> = BTreeMap::new();
        for file in precast_storage::find(path.as_ref())? {
            if file.name().starts_with("appstatus_") || !seen.insert(file.uri.clone()) {
                continue;
            }
            if file.name().to_ascii_lowercase().ends_with(".sql") {
                inputs.sql_files.push(file);
            } else {
                logs.entry(log_of(&file)).or_default().push(file);
            }
        }
        inputs.logs.extend(logs.into_iter().map(|(uri, parts)| Log::new(uri, parts)));
    }
    Ok(inputs)
}

/// The number and application of a part named `events_<number>_<application>`.
fn rolling_part(name: &str) -> Option<(u64, &str)> {
    let (number, application) = name.strip_prefix("events_")?.split_once('_')?;
    Some((number.parse().ok()?, without_extensions(application)))
}

fn without_extensions(name: &str) -> &str {
    name.split('.').next().unwrap_or_default()
}

/// Databricks rolls `eventlog` into `eventlog-2025-01-31--14-00.gz`.
fn is_dated_part(name: &str) -> bool {
    name.starts_with("eventlog-20") && name.contains("--")
}

fn log_of(file: &File) -> String {
    let folder = if file.folder().is_empty() { "." } else { file.folder() };
    match rolling_part(file.name()) {
        Some((_, application)) if folder.ends_with(application) => folder.to_owned(),
        Some((_, application)) => format!("{folder}/{application}"),
        None if is_dated_part(file.name()) || file.name() == "eventlog" => format!("{folder}/eventlog"),
        None => file.uri.clone(),
    }
}

impl Log {
    fn new(uri: String, mut parts: Vec<File>) -> Self {
        parts.sort_by_key(|part| (rolling_part(part.name()).map(|(number, _)| number), !is_dated_part(part.name())));
        Self { uri, parts }
    }

    /// Spark names a log after its application, which serves where the first event is missing.
    pub(crate) fn presumed_app_id(&self) -> &str {
        let name = self.uri.rsplit('/').next().unwrap_or_default();
        without_extensions(name.strip_prefix("eventlog_v2_").unwrap_or(name))
    }

    pub(crate) fn place(&self, position: LinePosition) -> Place {
        Place::Line { file: self.parts[position.part].uri.clone(), line: position.line }
    }

    /// Hands every line that is not blank to `visit`, until that gives false.
    pub(crate) fn for_each_line(&self, mut visit: impl FnMut(&[u8], LinePosition, &mut Report) -> bool) -> Report {
        let mut report = Report::default();
        for (part, file) in self.parts.iter().enumerate() {
            let mut position = LinePosition { part, line: 0 };
            match self.read_part(&mut position, &mut report, &mut visit) {
                Ok(true) => {}
                Ok(false) => break,
                Err(cause) => {
                    report.broken_files += 1;
                    let cause = match position.line {
                        0 => format!("cannot be read: {cause}"),
                        line => format!("cannot be read beyond line {line}: {cause}"),
                    };
                    report.problems.push(Problem { place: Place::File(file.uri.clone()), cause });
                }
            }
        }
        if !report.has_events() && report.broken_files == 0 {
            let cause = match report.problems.first() {
                Some(first) => format!("not a Spark event log (the first line is {})", first.cause),
                None => "empty".to_owned(),
            };
            let problems = vec![Problem { place: Place::File(self.uri.clone()), cause }];
            return Report { problems, ..Report::default() };
        }
        report
    }

    fn read_part(
        &self,
        position: &mut LinePosition,
        report: &mut Report,
        visit: &mut impl FnMut(&[u8], LinePosition, &mut Report) -> bool,
    ) -> Result<bool, Box<dyn std::error::Error>> {
        let mut lines = Lines::new(codec::decode(self.parts[position.part].open()?)?, MAX_LINE_BYTES);
        while let Some(line) = lines.next()? {
            position.line += 1;
            match line {
                Line::TooLong => {
                    report.bad_line(self.place(*position), format!("longer than {} MiB", MAX_LINE_BYTES >> 20));
                }
                Line::Text(text) if text.is_empty() || visit(text, *position, report) => {}
                Line::Text(_) => return Ok(false),
            }
            if !report.has_events() && report.lines.bad >= MAX_LINES_BEFORE_AN_EVENT {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
