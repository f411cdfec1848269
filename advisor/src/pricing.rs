//! What a candidate takes to build and to store: measured where Spark has, predicted elsewhere.

use precast_features::{Candidate, Statistics};
use precast_model::Model;
use precast_plan::hash_text;

use crate::advice::SketchRequest;
use crate::outcomes::{BuildState, Outcomes};

pub(crate) struct Priced {
    pub candidate: Candidate,
    pub rows: f64,
    pub bytes: f64,
    pub build_ms: f64,
    pub built: bool,
    /// What would settle the row count, while that is an estimate.
    pub sketch: Option<SketchRequest>,
}

/// `None` for a view whose build failed, which is not tried again.
pub(crate) fn price(
    mut candidate: Candidate,
    model: &Model,
    statistics: &Statistics,
    outcomes: &Outcomes,
) -> Option<Priced> {
    let build = outcomes.build(&candidate.id);
    if build.is_some_and(|build| build.state == BuildState::Failed) {
        return None;
    }
    let request =
        candidate.sketch_sql().map(|sql| SketchRequest { id: format!("sk_{:012x}", hash_text(&sql) >> 16), sql });
    let sketch = request.as_ref().and_then(|request| outcomes.sketches.iter().find(|sketch| sketch.id == request.id));
    if let Some(sketch) = sketch {
        candidate.shape.input_rows = sketch.rows as f64;
    }
    let measured_rows = build.and_then(|build| build.rows).or(sketch.map(|sketch| sketch.distinct_rows));
    let rows = measured_rows.map_or_else(|| model.rows(&candidate.shape), |rows| rows as f64);
    let bytes =
        build.and_then(|build| build.bytes).map_or_else(|| model.bytes(&candidate.shape, rows), |bytes| bytes as f64);
    Some(Priced {
        rows,
        bytes,
        // A build record's time is elapsed time, which cannot be set against task time saved.
        build_ms: model.build_ms(&candidate.build_work(rows, statistics), bytes),
        built: build.is_some_and(|build| build.state == BuildState::Live),
        sketch: request.filter(|_| measured_rows.is_none() || sketch.is_some()),
        candidate,
    })
}
