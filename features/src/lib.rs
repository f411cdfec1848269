//! Four steps, each of which uses only those before it: the `workload` that ran, the `statistics`
//! that it shows of the tables, the `candidates` for views, and the `training` table for the model.

mod candidates;
mod frames;
mod statistics;
mod training;
mod workload;

pub use candidates::{
    Candidate, Definition, LiteralOdds, Operators, Slicing, ViewOdds, aggregations, exact_repeats, filter_unions,
    generalized,
};
pub use statistics::Statistics;
pub use training::{ScoredRun, Training, spread_of, usual_share};
pub use workload::{
    BlockSummary, BlockUsage, Churn, Clock, Coverage, Doubt, Observation, PastRun, Privacy, Reason, Run, SeenChange,
    SetAside, Summary, TableChange, TableChurn, Template, Usage, Uses, Watched, WindowSettings, Workload, bounded,
    templates, usage,
};
