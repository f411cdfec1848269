//! What an execution does to the table that it changes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::print::{path_name, table_name};

/// In the order of how much of a view they spoil.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteMode {
    Append,
    /// Some partitions are replaced or dropped, or some rows deleted or updated.
    Partitions,
    /// As far as the report says. Plan text shows a dynamic overwrite no differently.
    #[serde(other)]
    Whole,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub table: Arc<str>,
    pub mode: WriteMode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<f64>,
    /// It replaced whole files of a Delta or Iceberg table, which keeps the old ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_files: bool,
}

/// The `writes` field of the listener's event.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct ReportedWrite {
    pub table: Option<String>,
    #[serde(default)]
    pub paths: Vec<String>,
    pub mode: WriteMode,
    #[serde(default)]
    pub keeps_files: bool,
    /// Of the files that it replaced.
    pub replaced_rows: Option<u64>,
}

impl Write {
    pub(crate) fn new(table: String, mode: WriteMode) -> Write {
        Write { table: table.into(), mode, rows: None, keeps_files: false }
    }

    pub(crate) fn to_path(format: &str, path: &str, mode: WriteMode) -> Option<Write> {
        let (root, mode) = table_folder(path, mode);
        Some(Write::new(path_name(format, root)?, mode))
    }

    /// The event gives no format, so a table without a name is called ``files.`path` ``.
    pub fn of_report(report: &ReportedWrite) -> Option<Write> {
        let write = match &report.table {
            Some(name) => Write::new(table_name(name.split('.').map(|part| part.trim_matches('`'))), report.mode),
            None => Write::to_files(report.paths.first()?, report.mode),
        };
        Some(Write { keeps_files: report.keeps_files, rows: report.replaced_rows.map(|rows| rows as f64), ..write })
    }

    pub(crate) fn to_files(path: &str, mode: WriteMode) -> Write {
        let (root, mode) = table_folder(path, mode);
        Write::new(format!("files.`{}`", root.replace('`', "``")), mode)
    }
}

/// A write to the folder of one partition changes a part of the table above it.
fn table_folder(path: &str, mut mode: WriteMode) -> (&str, WriteMode) {
    let mut root = path.trim_end_matches('/');
    while let Some((parent, _)) = root.rsplit_once('/').filter(|(_, folder)| folder.contains('=')) {
        (root, mode) = (parent, mode.min(WriteMode::Partitions));
    }
    (root, mode)
}
