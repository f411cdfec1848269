//! Manifests: the views that should exist.

use precast_storage::{Appended, Chain};
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::format::{Format, StoreError};

const FORMAT: Format = Format { name: "precast.manifest", version: 1 };
const KEPT_MANIFESTS: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub sequence: u64,
    #[serde(default)]
    pub epoch: u64,
    #[serde(flatten)]
    pub choice: Choice,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub as_of_ms: i64,
    pub budget_bytes: u64,
    pub max_views: usize,
    pub views: Vec<WantedView>,
    #[serde(default)]
    pub reserves: Vec<WantedView>,
    #[serde(default)]
    pub sketches: Vec<WantedSketch>,
    /// To be measured on a sample, and not built.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<WantedProbe>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
}

/// What the model has learned, for Spark's cost check: processor nanoseconds for a stored byte that is
/// read, and for a row that an operator handles.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub scan_byte_ns: f64,
    pub scan_row_ns: f64,
    pub join_row_ns: f64,
    pub aggregate_row_ns: f64,
    pub window_row_ns: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WantedProbe {
    pub id: String,
    pub sql: String,
    #[serde(default)]
    pub sort_by: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WantedView {
    pub id: String,
    pub sql: String,
    pub tables: Vec<String>,
    pub estimated_bytes: u64,
    pub estimated_rows: u64,
    pub estimated_build_ms: u64,
    pub estimated_saving_ms: u64,
    pub executions: usize,
    #[serde(default)]
    pub sort_by: Vec<String>,
    #[serde(default)]
    pub partition_by: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolling: Option<RollingBound>,
    /// Another view of this manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_from: Option<String>,
}

/// The view holds only the partitions from this value of its column on. Its SQL has no such bound.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RollingBound {
    pub column: String,
    pub from: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WantedSketch {
    pub id: String,
    pub sql: String,
}

/// Each holds the number of the manifest that is now current.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Publication {
    New(u64),
    Unchanged(u64),
}

impl Choice {
    /// Whether Spark would do the same for both. Estimates drift with every query and do not count.
    fn asks_the_same_as(&self, other: &Self) -> bool {
        fn orders(views: &[WantedView]) -> impl Iterator<Item = impl PartialEq> {
            views.iter().map(|view| (&view.id, &view.sql, &view.sort_by, &view.partition_by, &view.rolling))
        }
        (self.budget_bytes, self.max_views, &self.sketches) == (other.budget_bytes, other.max_views, &other.sketches)
            && self.probes == other.probes
            && orders(&self.views).eq(orders(&other.views))
            && orders(&self.reserves).eq(orders(&other.reserves))
    }
}

impl Manifest {
    /// The epoch of the manifest after `current`. It fails for a leader that has been succeeded.
    pub fn next_epoch(current: Option<&Manifest>, own: Option<u64>) -> Result<u64, StoreError> {
        match (own, current.map_or(0, |current| current.epoch)) {
            (Some(own), found) if own < found => Err(StoreError::Deposed { own, found }),
            (own, found) => Ok(own.unwrap_or(found)),
        }
    }
}

impl Store {
    pub fn manifest(&self) -> Result<Option<Manifest>, StoreError> {
        let latest = FORMAT.latest::<Manifest>(&self.manifests())?;
        Ok(latest.map(|(sequence, manifest)| Manifest { sequence, ..manifest }))
    }

    /// `None` once it has been pruned.
    pub fn manifest_number(&self, sequence: u64) -> Result<Option<Manifest>, StoreError> {
        Ok(FORMAT.read::<Manifest>(&self.manifests(), sequence)?.map(|manifest| Manifest { sequence, ..manifest }))
    }

    pub fn published_ms(&self, manifest: &Manifest) -> Result<Option<i64>, StoreError> {
        Ok(self.manifests().written_ms(manifest.sequence)?)
    }

    /// Writes the manifest that follows `current`, or fails if another publisher has done so.
    /// A service gives its `epoch`; a command gives none, and leaves the epoch as it is.
    pub fn publish(
        &self,
        current: Option<&Manifest>,
        choice: Choice,
        epoch: Option<u64>,
    ) -> Result<Publication, StoreError> {
        let epoch = Manifest::next_epoch(current, epoch)?;
        match current.filter(|current| current.choice.asks_the_same_as(&choice)) {
            Some(current) => Ok(Publication::Unchanged(current.sequence)),
            None => self.append_manifest(current, choice, epoch).map(Publication::New),
        }
    }

    /// Repeats the current choice in a new epoch. A former leader then either finds its next
    /// number taken or reads that epoch.
    pub(crate) fn fence(&self, epoch: u64) -> Result<(), StoreError> {
        let current = self.manifest()?;
        if current.as_ref().is_none_or(|current| current.epoch != epoch) {
            let choice = current.as_ref().map(|current| current.choice.clone()).unwrap_or_default();
            self.append_manifest(current.as_ref(), choice, Manifest::next_epoch(current.as_ref(), Some(epoch))?)?;
        }
        Ok(())
    }

    fn append_manifest(&self, current: Option<&Manifest>, choice: Choice, epoch: u64) -> Result<u64, StoreError> {
        let sequence = current.map_or(1, |current| current.sequence.saturating_add(1));
        let chain = self.manifests();
        let file = chain.location(sequence);
        let manifest = Manifest { sequence, epoch, choice };
        let json = serde_json::to_vec_pretty(&FORMAT.label(&manifest)).map_err(|e| FORMAT.damaged(&file, e))?;
        if chain.append(sequence, json)? == Appended::Lost {
            return Err(StoreError::Lost(file.to_string()));
        }
        if let Err(error) = chain.prune(KEPT_MANIFESTS) {
            tracing::warn!(%error, "old manifests were not deleted");
        }
        Ok(sequence)
    }

    fn manifests(&self) -> Chain {
        self.chain("manifests", ".json")
    }
}
