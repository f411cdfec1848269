//! The executions inside the window: a short record of each, and a few whole plans a template.

use std::collections::BTreeMap;

use precast_plan::{Block, ExecutionKey, Query, Status};
use serde::{Deserialize, Serialize};

use crate::observation::{Observation, Origin, authority};

/// Enough to tell which literals vary, and few enough that memory follows templates, not runs.
const SAMPLES_PER_TEMPLATE: usize = 8;

/// Its content depends on which observations were added, not on their order or repetition.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Workload {
    pub(crate) records: BTreeMap<ExecutionKey, Record>,
    /// Newest first.
    pub(crate) samples: BTreeMap<u64, Vec<Sample>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub origin: Origin,
    pub status: Status,
    pub start_ms: i64,
    pub task_ms: f64,
    /// `None` where the execution earns no benefit.
    pub template: Option<u64>,
    /// A view was read, so the times are not those of the plan.
    pub rewritten: bool,
    pub blocks: Vec<BlockRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BlockRecord {
    pub template: u64,
    pub task_ms: f64,
    pub rows: Option<f64>,
    pub bytes: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub key: ExecutionKey,
    pub start_ms: i64,
    pub task_ms: f64,
    pub rewritten: bool,
    pub query: Query,
}

/// JSON allows only strings as keys.
#[derive(Serialize, Deserialize)]
struct Stored {
    records: Vec<(ExecutionKey, Record)>,
    samples: Vec<(u64, Vec<Sample>)>,
}

impl From<Stored> for Workload {
    fn from(stored: Stored) -> Workload {
        Workload { records: stored.records.into_iter().collect(), samples: stored.samples.into_iter().collect() }
    }
}

impl From<Workload> for Stored {
    fn from(workload: Workload) -> Stored {
        Stored { records: workload.records.into_iter().collect(), samples: workload.samples.into_iter().collect() }
    }
}

fn block_record(block: &Block) -> BlockRecord {
    let bytes = block.inputs.iter().filter_map(|input| input.source.table()?.bytes).sum();
    BlockRecord { template: block.fingerprints.template, task_ms: block.task_ms, rows: block.rows, bytes }
}

impl Workload {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Executions that can earn a benefit.
    pub fn queries(&self) -> usize {
        self.records.values().filter(|record| record.template.is_some()).count()
    }

    pub fn task_ms(&self) -> f64 {
        self.records.values().map(|record| record.task_ms).sum()
    }

    /// The clock: the start of the latest execution.
    pub fn now_ms(&self) -> i64 {
        self.records.values().map(|record| record.start_ms).max().unwrap_or(0)
    }

    pub fn add(&mut self, observation: Observation) {
        let earns = observation.skipped().is_none();
        let Observation { key, origin, status, start_ms, task_ms, views_used, query, .. } = observation;
        let query = query.ok().filter(|_| earns);
        let rewritten = !views_used.is_empty();
        let template = query.as_ref().map(|query| query.root.fingerprints.template);
        let blocks = query.iter().flat_map(|query| query.root.descendants()).map(block_record).collect();
        let record = Record { origin, status, start_ms, task_ms, template, rewritten, blocks };
        if let Some(known) = self.records.get(&key) {
            if authority(known.origin, known.status) >= authority(origin, status) {
                return;
            }
            if let Some(samples) = known.template.and_then(|template| self.samples.get_mut(&template)) {
                samples.retain(|sample| sample.key != key);
            }
        }
        self.records.insert(key.clone(), record);
        if let Some((template, query)) = template.zip(query) {
            let samples = self.samples.entry(template).or_default();
            samples.push(Sample { key, start_ms, task_ms, rewritten, query });
            samples.sort_by(|a, b| (b.start_ms, &b.key).cmp(&(a.start_ms, &a.key)));
            keep_samples(samples, |position, _| position < SAMPLES_PER_TEMPLATE);
        }
    }

    /// Forgets what began more than `window_ms` before the latest execution.
    pub fn slide(&mut self, window_ms: i64) {
        let oldest = self.now_ms().saturating_sub(window_ms);
        self.records.retain(|_, record| record.start_ms >= oldest || record.origin == Origin::SqlFile);
        self.samples.retain(|_, samples| {
            let alive = |sample: &Sample| self.records.contains_key(&sample.key);
            let any_alive = samples.iter().any(alive);
            keep_samples(samples, |_, sample| alive(sample));
            any_alive
        });
    }
}

/// Always keeps the newest plain run: it shows what a view in use is saving.
fn keep_samples(samples: &mut Vec<Sample>, keep: impl Fn(usize, &Sample) -> bool) {
    let plain = samples.iter().position(|sample| !sample.rewritten);
    let mut position = 0;
    samples.retain(|sample| {
        position += 1;
        plain == Some(position - 1) || keep(position - 1, sample)
    });
}
