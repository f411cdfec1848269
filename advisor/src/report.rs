//! Writes a selection up as advice.

use precast_model::Model;

use crate::advice::{Advice, ProbeRequest, View};
use crate::build::BuildState;
use crate::choosing::{self, Selection};
use crate::credit::{Ledger, Scored};
use crate::demand::Demand;
use crate::explain::Explainer;
use crate::lessons::Lessons;
use crate::money::Balance;
use crate::step::Step;
use crate::track_record::TrackRecord;
use crate::{parents, passed_over, queries};

pub(crate) fn report(step: &Step, scored: &[Scored], selection: &Selection, probes: Vec<ProbeRequest>) -> Advice {
    let &Step { workload, settings, feedback, limits, .. } = step;
    let Lessons { estimator, accuracy, track_record, uses, trials, .. } = step.lessons;
    let (Selection { items, picks, reserves }, templates) = (selection, &step.demand.templates);
    let explainer = Explainer {
        scored,
        items,
        picks,
        limits,
        templates,
        ledger: &step.ledger,
        estimator,
        feedback,
        track_record,
        trials,
    };
    let passed_over = passed_over::list(templates, scored, picks, &step.ledger);
    let chosen: Vec<_> = picks.iter().map(|pick| &scored[pick.item].0).collect();
    let with_parent = |(pick, parent): (_, Option<usize>)| View {
        build_from: parent.map(|at| chosen[at].candidate.id.clone()),
        ..explainer.view(pick)
    };
    let views: Vec<View> = picks.iter().zip(parents::among(&chosen, &estimator.statistics)).map(with_parent).collect();
    Advice {
        money: settings.prices.as_ref().map(|prices| expected(&views, settings.horizon_ms).priced(prices)),
        window_ms: settings.window_ms,
        as_of_ms: workload.now_ms(),
        budget_bytes: limits.bytes,
        horizon_ms: settings.horizon_ms,
        executions: workload.len(),
        queries: workload.queries(),
        reported: uses.templates.values().map(|runs| runs.reported_ms.len()).sum(),
        rewritten: uses.templates.values().map(|runs| runs.rewritten.len()).sum(),
        task_ms: workload.task_ms(),
        expected_task_ms: step.ledger.task_ms().round(),
        coverage: workload.coverage(),
        candidates: scored.len(),
        views,
        reserves: reserves.iter().map(|pick| explainer.view(pick)).collect(),
        probes,
        sketches: Vec::new(),
        model: accuracy.clone(),
        retired: track_record.retired(),
        budgets: choosing::budgets(items, picks, limits),
        why_none: picks
            .is_empty()
            .then(|| choosing::why_none(workload, templates, items, limits, !passed_over.is_empty())),
        passed_over,
        templates: queries::list(step, scored, selection),
        track_record: with_forecasts(step.demand, &explainer, selection),
    }
}

fn expected(views: &[View], horizon_ms: i64) -> Balance {
    let sum = |of: fn(&View) -> u64| views.iter().fold(0.0, |sum, view| sum + of(view) as f64);
    let refresh_ms = sum(|view| view.upkeep.as_ref().map_or(0, |upkeep| upkeep.estimated_refresh_ms));
    let (saved_ms, build_ms) = (sum(|view| view.estimated_saving_ms), sum(|view| view.estimated_build_ms));
    Balance::steady(horizon_ms as f64, saved_ms, refresh_ms, build_ms, sum(|view| view.estimated_bytes))
}

/// A live view keeps the forecast that it was built on. Each other view that is wanted gets a new one.
fn with_forecasts(demand: &Demand, explainer: &Explainer, selection: &Selection) -> TrackRecord {
    let (unfitted, statistics) = (Model::default(), &explainer.estimator.statistics);
    let by_formula = Ledger::new(&demand.templates, &demand.usage, statistics, &unfitted, None);
    let mut track_record = explainer.track_record.clone();
    track_record
        .forecasts
        .retain(|id, _| explainer.feedback.build(id).is_some_and(|build| build.state == BuildState::Live));
    for pick in selection.picks.iter().chain(&selection.reserves) {
        let (view, _) = &explainer.scored[pick.item];
        track_record
            .forecasts
            .entry(view.candidate.id.clone())
            .or_insert_with(|| explainer.forecast(pick, &by_formula));
    }
    track_record
}
