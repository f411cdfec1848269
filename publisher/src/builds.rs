//! Build records: what Spark has built and measured. Only Spark writes them.

use serde::{Deserialize, Serialize};

use crate::Store;
use crate::format::{Format, StoreError};

const FORMAT: Format = Format { name: "precast.builds", version: 1 };

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Builds {
    /// When a SYNC last ran to its end.
    pub synced_ms: Option<i64>,
    #[serde(default)]
    pub views: Vec<BuildRecord>,
    #[serde(default)]
    pub probes: Vec<ProbeRecord>,
    #[serde(default)]
    pub tables: Vec<TableRecord>,
    /// `None` until a managed view's data has changed under a release that keeps it.
    pub storage: Option<StorageMeter>,
    #[serde(default)]
    pub closed: ClosedAccounts,
}

/// The storage that managed views took between two times, their replaced files included.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct StorageMeter {
    pub since_ms: i64,
    pub until_ms: i64,
    pub byte_hours: f64,
    /// What they take since then.
    pub bytes: u64,
}

/// The sum of the managed views and probes whose records were dropped for their age.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ClosedAccounts {
    pub uses: u64,
    pub saved_ms: f64,
    pub cost: Cost,
}

/// What SYNC saw of a base table between its first look and its last.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct TableRecord {
    pub table: String,
    pub since_ms: i64,
    pub checked_ms: i64,
    #[serde(default)]
    pub changes: Vec<TableChange>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct TableChange {
    pub at_ms: i64,
    /// `append`, `partitions` or `whole`.
    pub kind: String,
    /// Of the table's bytes.
    pub share: f64,
    /// The table keeps the files that were replaced, and `share` is theirs.
    #[serde(default)]
    pub keeps_files: bool,
    /// It left what the views read of the table as it was.
    #[serde(default)]
    pub same_rows: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refresh {
    /// `full`, `groups`, `partitions`, `signed`, `merge` or `copy`.
    pub method: String,
    /// Why it was not incremental.
    pub reason: Option<String>,
    /// On the clock.
    pub ms: u64,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct BuildRecord {
    pub id: String,
    /// False for a view made by hand.
    #[serde(default)]
    pub managed: bool,
    /// `live`, `failed`, `over_budget`, `unmatched`, `retired`, or a state that only Spark knows.
    pub state: String,
    #[serde(default)]
    pub sql: String,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    #[serde(default)]
    pub updated_ms: i64,
    #[serde(default)]
    pub sort_by: Vec<String>,
    pub rolling: Option<RollingRecord>,
    pub error: Option<String>,
    /// Of a failed build: whether its definition was at fault. Earlier releases do not say.
    pub refused: Option<bool>,
    /// The last one. `None` after a first build.
    pub refresh: Option<Refresh>,
    #[serde(default)]
    pub witnesses: Vec<WitnessRecord>,
    #[serde(default)]
    pub cost: Cost,
    /// The manifest's, when it was built.
    pub estimated_saving_ms: Option<f64>,
}

/// The times are processor time, and absent where it was not run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WitnessRecord {
    pub template: String,
    #[serde(default)]
    pub matched: bool,
    pub plain_cpu_ms: Option<f64>,
    pub view_cpu_ms: Option<f64>,
}

/// All the processor time that Spark has spent on a view.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub probe_ms: f64,
    pub build_ms: f64,
    pub refresh_ms: f64,
    pub witness_ms: f64,
    /// On builds that were thrown away.
    pub discarded_ms: f64,
}

/// The view holds only the newest values of this column.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct RollingRecord {
    pub column: String,
    /// The manifest's bound. A view made by hand has none.
    pub from: Option<String>,
}

/// The classes of the errors with which Spark refuses a definition. A table that is not found may only be out of reach.
const ANALYSIS_ERRORS: [&str; 10] = [
    "[UNRESOLVED_",
    "[AMBIGUOUS_",
    "[PARSE_",
    "[DATATYPE_MISMATCH",
    "[MISSING_AGGREGATION",
    "[MISSING_GROUP_BY",
    "[GROUP_",
    "[WRONG_NUM_ARGS",
    "[INVALID_EXTRACT_",
    "[FIELD_NOT_FOUND",
];

impl BuildRecord {
    /// Whether trying the same definition again would fail again.
    pub fn failed_on_analysis(&self) -> bool {
        let is_of_analysis = |error: &str| ANALYSIS_ERRORS.iter().any(|class| error.contains(class));
        self.refused.unwrap_or_else(|| self.error.as_deref().is_some_and(is_of_analysis))
    }
}

/// The rows and bytes are those of the whole view. A probe that failed has none.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct ProbeRecord {
    pub id: String,
    #[serde(default)]
    pub sql: String,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    #[serde(default)]
    pub cpu_ms: f64,
}

impl Store {
    /// `None` until Spark has first written to the store.
    pub fn builds(&self) -> Result<Option<Builds>, StoreError> {
        Ok(FORMAT.latest(&self.chain("builds", ".json"))?.map(|(_, builds)| builds))
    }
}
