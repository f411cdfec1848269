//! Splits a stage's run time over the operators that ran in it.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::{Outline, Role};
use super::{Stage, load};
use crate::plan_info::Metric;

/// The part of each of the stage's `members`, in milliseconds.
///
/// Spark times only scans, sorts, hash tables and shuffle writes by themselves, and an aggregate
/// together with what feeds it. What those leave open is shared by rows handled.
pub(super) fn split(plan: &Outline, stage: &Stage, members: &[usize]) -> Vec<(usize, f64)> {
    let value = |at: usize, metric| stage.value(&plan.nodes[at], metric);
    let own = |at| value(at, Metric::OwnMillis).unwrap_or(0.0) + value(at, Metric::OwnNanos).unwrap_or(0.0) / 1e6;
    let timed: f64 = members.iter().map(|&at| own(at)).sum();
    let scale = if timed > stage.run_ms() { stage.run_ms() / timed } else { 1.0 };
    let mut parts: BTreeMap<usize, f64> = members.iter().map(|&at| (at, own(at) * scale)).collect();
    let mut left = (stage.run_ms() - timed).max(0.0);

    let weights = weights(plan, stage, members);
    let mut settled = BTreeSet::new();
    for &at in members.iter().rev() {
        let Some(pipeline_ms) = value(at, Metric::PipelineMillis) else { continue };
        let pipeline = pipeline(plan, at);
        let given: f64 = pipeline.iter().filter_map(|at| parts.get(at)).sum();
        let open: Vec<usize> = pipeline.into_iter().filter(|&at| settled.insert(at)).collect();
        let ms = (pipeline_ms - given).clamp(0.0, left);
        share(ms, &open, &weights, &mut parts);
        left -= ms;
    }
    share(left, members, &weights, &mut parts);
    parts.into_iter().collect()
}

/// The operator and those beneath it in the same stage.
fn pipeline(plan: &Outline, top: usize) -> Vec<usize> {
    let mut found = vec![top];
    let mut next = 0;
    while let Some(&at) = found.get(next) {
        found.extend(plan.inputs(at).filter(|&input| plan.fragments[input] == plan.fragments[top]));
        next += 1;
    }
    found
}

fn weights(plan: &Outline, stage: &Stage, members: &[usize]) -> BTreeMap<usize, f64> {
    let weight = |(at, taken, given): (usize, f64, f64)| {
        let cost_of_a_row = match plan.roles[at] {
            Role::Wrapper | Role::Subquery => 0.0,
            Role::Filter | Role::Project | Role::Limit => 0.2,
            _ => 1.0,
        };
        (at, cost_of_a_row * (1.0 + taken.max(given)))
    };
    load::flows(plan, stage, members).into_iter().map(weight).collect()
}

fn share(ms: f64, among: &[usize], weights: &BTreeMap<usize, f64>, parts: &mut BTreeMap<usize, f64>) {
    let weight = |at| weights.get(at).copied().unwrap_or(0.0);
    let total: f64 = among.iter().map(weight).sum();
    for at in among {
        let share = if total > 0.0 { weight(at) / total } else { 1.0 / among.len() as f64 };
        *parts.entry(*at).or_default() += ms * share;
    }
}
