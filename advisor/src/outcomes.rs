//! What Spark reported of earlier advice.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default)]
pub struct Outcomes {
    pub builds: Vec<Build>,
    pub sketches: Vec<Sketch>,
}

#[derive(Debug, Clone)]
pub struct Build {
    pub id: String,
    pub sql: String,
    pub state: BuildState,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    pub build_ms: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuildState {
    Live,
    Failed,
    OverBudget,
    Retired,
}

#[derive(Debug, Clone)]
pub struct Sketch {
    pub id: String,
    pub rows: u64,
    pub distinct_rows: u64,
    pub distinct: BTreeMap<String, u64>,
}

impl Outcomes {
    pub(crate) fn build(&self, id: &str) -> Option<&Build> {
        self.builds.iter().find(|build| build.id == id)
    }
}
