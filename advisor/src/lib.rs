//! The pure step from executions to chosen views. It does no I/O, and its clock is event time.

mod accuracy;
mod advice;
mod backtest;
mod build;
mod choosing;
mod credit;
mod demand;
mod explain;
mod feedback;
mod lessons;
mod money;
mod outcome;
mod parents;
mod passed_over;
mod predictor;
mod pricing;
mod probing;
mod queries;
mod report;
mod retries;
mod settings;
mod step;
mod track_record;
mod units;
mod upkeep;
mod why_not;
mod witnesses;

pub use accuracy::Accuracy;
pub use advice::{Advice, ProbeRequest, RefreshMethod, Rolling, View, Witness};
pub use backtest::{FEWEST_QUERIES, Replay, ReplayError, Score, Shortfall};
pub use build::{Build, BuildState, Timing};
use demand::Demand;
pub use feedback::{Feedback, Probe};
use lessons::Lessons;
pub use money::{Balance, HOUR_MS, Money, Prices};
pub use precast_features::{
    BlockSummary, Coverage, Definition, Observation, Privacy, SeenChange, SetAside, Summary, Watched, Workload,
};
pub use precast_model::{CheckRates, TimeModel};
pub use predictor::Predictor;
pub use settings::{Budget, Policy, Settings};
use step::Step;
pub use track_record::{Measured, TrackRecord};
pub use units::{show_bytes, show_millis};

#[derive(Debug, thiserror::Error)]
#[error("cannot total the workload window: {0}")]
pub struct AdviceError(String);

impl AdviceError {
    fn of(cause: impl std::fmt::Display) -> AdviceError {
        AdviceError(cause.to_string())
    }
}

/// Learns from what Spark measured, and chooses views. Call it on a plain thread with a deep stack:
/// Polars may panic on a tokio worker, and plans are walked by recursion.
pub fn advise(workload: &Workload, settings: &Settings, feedback: &Feedback) -> Result<Advice, AdviceError> {
    let demand = Demand::expected(workload, settings, feedback)?;
    advise_for(&demand, workload, settings, feedback)
}

fn advise_for(
    demand: &Demand,
    workload: &Workload,
    settings: &Settings,
    feedback: &Feedback,
) -> Result<Advice, AdviceError> {
    let lessons = Lessons::learn(demand, workload, settings, feedback)?;
    let step = Step::new(demand, &lessons, workload, settings, feedback);
    let candidates = step.candidates();
    let scored = step.broaden(step.score(candidates));
    let selection = choosing::select(&scored, settings.policy, step.limits, feedback);
    let probes = probing::requests(&step, &scored, &selection);
    Ok(report::report(&step, &scored, &selection, probes))
}
