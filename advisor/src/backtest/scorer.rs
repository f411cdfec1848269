//! Stands in for Spark, alike for every policy. Of a policy it reads only the views' SQL and bounds.
//!
//! It sizes the views from the whole history, builds and refreshes them as SYNC would, and takes each later
//! query's own measured operators to say what a view would have spared it.

use std::collections::{BTreeMap, BTreeSet};

use precast_features::{
    Candidate, Definition, Observation, Statistics, Template, Training, Usage, WindowSettings, Workload,
};
use precast_model::{Model, Spread};

use super::loads::{Loads, Ticks};
use crate::AdviceError;
use crate::advice::Advice;
use crate::credit::Ledger;
use crate::demand::Demand;
use crate::feedback::Feedback;
use crate::pricing::{Estimator, Priced};

/// Of a step with more queries, an even sample of this many stands for them all.
const MOST_SCORED: usize = 3_000;

pub(super) struct Scorer {
    estimator: Estimator,
    /// The candidates of every policy on the whole history, by id. Unlike bare SQL, they carry the
    /// rows that their filters and joins were measured to keep.
    measured: BTreeMap<String, Candidate>,
}

/// The views that one policy has in the simulated store.
#[derive(Default)]
pub(super) struct Shelf {
    pub views: Vec<Priced>,
    /// Views that proved too large. SYNC measures each only once.
    rejected: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Synced {
    pub builds: usize,
    pub build_ms: f64,
}

/// What one view saved of one query.
pub(super) struct Saving<'a> {
    pub view: usize,
    pub query: &'a Observation,
    pub task_ms: f64,
}

impl Scorer {
    pub fn new(history: &[Observation]) -> Result<Scorer, AdviceError> {
        let mut workload = Workload::default();
        history.iter().for_each(|observation| _ = workload.add(observation.clone()));
        let all = WindowSettings { window_ms: i64::MAX, half_life_ms: i64::MAX, horizon_ms: 1 };
        let Demand { templates, churn, .. } = Demand::within(&workload, &[], all)?;
        let statistics = Statistics::gather(&templates, churn);
        let time = Training::of(&templates, &statistics).and_then(|training| training.improve(None, &[]));
        let aggregations = precast_features::aggregations(&templates, &statistics);
        let model = Model::new(time.map_err(AdviceError::of)?.unwrap_or_default(), &aggregations);
        let candidates = precast_features::filter_unions(&templates, &statistics)
            .into_iter()
            .chain(precast_features::exact_repeats(&templates, &statistics))
            .chain(precast_features::generalized(&templates, &statistics, statistics.table_bytes()));
        let measured = candidates.map(|candidate| (candidate.id.clone(), candidate)).collect();
        Ok(Scorer { estimator: Estimator { statistics, model, size_spread: Spread::within(1.0) }, measured })
    }

    fn price(&self, view: &Definition) -> Option<Priced> {
        let measured = self.measured.get(&view.id).cloned();
        let candidate = measured.or_else(|| Candidate::built(view, &self.estimator.statistics))?;
        Some(self.estimator.price(candidate, &Feedback::default()))
    }

    /// Goes down the views and then the reserves, and keeps each that fits.
    pub fn sync(&self, shelf: &mut Shelf, advice: &Advice, most_views: usize) -> Synced {
        let mut before: BTreeMap<String, Priced> =
            shelf.views.drain(..).map(|view| (view.candidate.id.clone(), view)).collect();
        let (mut synced, mut room) = (Synced::default(), advice.budget_bytes as f64);
        for (rank, wanted) in advice.views.iter().chain(&advice.reserves).enumerate() {
            let is_built = before.contains_key(&wanted.id);
            let priced = || self.price(&wanted.definition());
            let Some(mut view) = before.remove(&wanted.id).or_else(priced).filter(|_| shelf.views.len() < most_views)
            else {
                continue;
            };
            if let Some((slicing, rolling)) = view.candidate.slicing.as_mut().zip(wanted.rolling.as_ref()) {
                slicing.from = Some(rolling.from.as_str().into());
            }
            let fits = view.bytes.value <= room;
            if !is_built && (fits || (rank < advice.views.len() && shelf.rejected.insert(wanted.id.clone()))) {
                // SYNC finds out that it outgrows the room that is left before it has done all of the work.
                let build_ms = view.build_ms.value * (room / view.bytes.value).min(1.0);
                (synced.builds, synced.build_ms) = (synced.builds + 1, synced.build_ms + build_ms);
            }
            if fits {
                room -= view.bytes.value;
                shelf.views.push(view);
            }
        }
        synced
    }

    /// The task time of each refresh that the writes of a period call for.
    pub fn refreshes(&self, shelf: &Shelf, ticks: &Ticks) -> Vec<f64> {
        let of_view = |view| Loads::new(view, ticks, &self.estimator).refreshes(&self.estimator).collect::<Vec<_>>();
        shelf.views.iter().flat_map(of_view).collect()
    }

    /// After a write a view serves in part, or not at all, until the next SYNC. Each block is credited to one view.
    pub fn score<'a>(&self, shelf: &Shelf, step: &'a [Observation], ticks: &Ticks) -> Vec<Saving<'a>> {
        let queries: Vec<&Observation> =
            step.iter().filter(|o| o.earning_query().is_some() && o.task_ms > 0.0).collect();
        let sample: Vec<&Observation> =
            queries.iter().copied().step_by(queries.len().div_ceil(MOST_SCORED).max(1)).collect();
        let task_ms = |queries: &[&Observation]| queries.iter().map(|query| query.task_ms).sum::<f64>();
        let scale = task_ms(&queries) / task_ms(&sample);
        let runs: Vec<Template> = sample.iter().map(|query| Template::of_one_run(query)).collect();
        let ledger = Ledger::new(&runs, &Usage::new(), &self.estimator.statistics, &self.estimator.model, None);
        let mut best: BTreeMap<usize, (usize, f64)> = BTreeMap::new();
        for (position, view) in shelf.views.iter().enumerate() {
            let loads = Loads::new(view, ticks, &self.estimator);
            for (slot, ms) in ledger.credit(&view.candidate, view.rows, &|_| true).savings {
                let ms = ms * loads.usable_share(sample[ledger.template_of(slot)], &self.estimator);
                if best.get(&slot).is_none_or(|(_, known)| ms > *known) {
                    best.insert(slot, (position, ms));
                }
            }
        }
        let saving = |(slot, (view, ms)): (usize, (usize, f64))| Saving {
            view,
            query: sample[ledger.template_of(slot)],
            task_ms: ms * scale,
        };
        best.into_iter().map(saving).collect()
    }
}
