//! The blocks that each wanted view should answer. They hold queries' literals, so no manifest has them.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Witnesses {
    pub views: Vec<ViewWitnesses>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ViewWitnesses {
    pub id: String,
    /// Best first.
    pub witnesses: Vec<WantedWitness>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WantedWitness {
    pub template: String,
    pub sql: String,
    pub runs: usize,
    /// As logged. It spares SYNC a plain run where the view is clearly faster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_cpu_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
}
