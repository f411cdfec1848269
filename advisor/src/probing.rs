//! Asks SYNC to measure the views that were passed over for a size that nobody knows.

use precast_selector::Item;

use crate::advice::ProbeRequest;
use crate::choosing::{self, Selection};
use crate::credit::Scored;
use crate::pricing::Estimator;
use crate::step::Step;

const MOST_PROBES: usize = 10;
/// A probe may well bring bad news, so the good must be worth this many builds.
const LEAST_RETURN: f64 = 2.0;
/// A view that keeps less of its input than this saves about the same at any size.
const SMALL_SHARE: f64 = 0.05;
/// After a disappointing probe, another view for the same queries must promise at most this share of its size.
const SECOND_TRY_SHARE: f64 = 0.5;

/// Those that would be chosen if they proved as small as they may be, and add most to the choice.
pub(crate) fn requests(step: &Step, scored: &[Scored], selection: &Selection) -> Vec<ProbeRequest> {
    if !step.settings.policy.generalizes() {
        return Vec::new();
    }
    let Estimator { statistics, model, .. } = &step.lessons.estimator;
    let is_wanted = |at: usize| selection.picks.iter().any(|pick| pick.item == at);
    let hoped = |at: usize| {
        let ((view, _), item) = (&scored[at], &selection.items[at]);
        let shape = &view.candidate.shape;
        let rows = shape.hopeful_rows().filter(|_| !view.built && !is_wanted(at))?;
        let bytes = shape.bytes_of(rows) as u64;
        if bytes > step.limits.bytes || view.candidate.rolling().is_some() {
            return None;
        }
        let savings = match view.rows > SMALL_SHARE * shape.input_rows {
            true => choosing::savings(view, &step.credit(view, rows), step.feedback),
            false => item.savings.clone(),
        };
        let build_ms = model.build_ms(&view.candidate.build_work(rows, statistics), rows, bytes as f64);
        Some(Item { bytes, build_cost: LEAST_RETURN * build_ms, savings, ..*item })
    };
    let mut hopes: Vec<Option<Item>> = (0..scored.len()).map(hoped).collect();
    let measured = hopes.iter_mut().zip(scored).filter(|(_, (view, _))| view.size.is_none());
    let dashed: Vec<Item> = measured.filter_map(|(hope, _)| hope.take()).collect();
    for hope in &mut hopes {
        hope.take_if(|own| dashed.iter().any(|old| is_no_better(own, old)));
    }
    if hopes.iter().all(Option::is_none) {
        return Vec::new();
    }
    let items: Vec<Item> =
        hopes.iter().zip(&selection.items).map(|(hope, item)| hope.as_ref().unwrap_or(item).clone()).collect();
    let chosen = precast_selector::greedy(&items, step.limits);
    let would_be_chosen = |at: usize| hopes[at].is_some() && chosen.iter().any(|pick| pick.item == at);
    let request = |at: usize| {
        let view = &scored[at].0.candidate;
        ProbeRequest { id: view.id.clone(), sql: view.sql.clone(), sort_by: view.sort_order(statistics) }
    };
    let best = precast_selector::additions(&items, &selection.picks, MOST_PROBES, would_be_chosen);
    best.iter().map(|pick| request(pick.item)).collect()
}

fn is_no_better(hope: &Item, dashed: &Item) -> bool {
    let best_served = |item: &Item| item.savings.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(slot, _)| *slot);
    hope.bytes as f64 > SECOND_TRY_SHARE * dashed.bytes as f64 && best_served(hope) == best_served(dashed)
}
