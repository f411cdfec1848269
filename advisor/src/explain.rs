//! Says of each chosen view what it serves, and why the others for that work lost.

use std::collections::HashMap;

use precast_features::Template;
use precast_model::Prediction;
use precast_selector::{Item, Limits, Pick};

use crate::advice::{Rolling, RunnerUp, Served, View, ViewUpkeep};
use crate::credit::{Ledger, Scored};
use crate::feedback::Feedback;
use crate::outcome::Estimate;
use crate::passed_over::spoiled;
use crate::pricing::{Estimator, Priced};
use crate::track_record::{Forecast, TemplateForecast, TrackRecord, Trials, template_name};
use crate::witnesses;

const MOST_SERVED: usize = 10;
const MOST_FORECASTS: usize = 50;
const RUNNERS_UP: usize = 3;

pub(crate) struct Explainer<'a> {
    pub scored: &'a [Scored],
    pub items: &'a [Item],
    pub picks: &'a [Pick],
    pub limits: Limits,
    pub templates: &'a [Template],
    pub ledger: &'a Ledger<'a>,
    pub estimator: &'a Estimator,
    pub feedback: &'a Feedback,
    pub track_record: &'a TrackRecord,
    pub trials: &'a Trials,
}

fn interval(prediction: Prediction) -> [u64; 2] {
    [prediction.low, prediction.high].map(|end| end.ceil() as u64)
}

fn rolling(view: &Priced) -> Option<Rolling> {
    view.candidate.rolling().map(|(column, from)| Rolling { column: column.into(), from: from.into() })
}

impl Explainer<'_> {
    pub fn view(&self, pick: &Pick) -> View {
        let (view, credit) = &self.scored[pick.item];
        let id = &view.candidate.id;
        let served = credit.templates.iter().take(MOST_SERVED).map(|part| {
            let template = &self.templates[part.template];
            let trial = self.trials.get(id).and_then(|trials| trials.get(&template.fingerprint));
            Served {
                template: template_name(template.fingerprint),
                description: template.label.clone(),
                executions: part.executions.round() as usize,
                task_ms_a_run: part.plain_ms.round(),
                estimated_saving_ms_a_run: part.saving_ms.round(),
                measured_saving_ms_a_run: trial.map(|trial| (trial.saved_ms / trial.runs as f64).round()),
            }
        });
        View {
            id: id.clone(),
            sql: view.candidate.sql.clone(),
            tables: view.candidate.block.tables().into_iter().map(String::from).collect(),
            estimated_bytes: view.bytes.value.ceil() as u64,
            estimated_rows: view.rows.round() as u64,
            estimated_build_ms: view.build_ms.value.round() as u64,
            estimated_saving_ms: pick.saving.round() as u64,
            bytes_interval: interval(view.bytes),
            build_interval_ms: interval(view.build_ms),
            saving_interval_ms: interval(self.estimator.model.time.spread.around(pick.saving)),
            executions: credit.executions(),
            sort_by: view.candidate.sort_order(&self.estimator.statistics),
            partition_by: view.candidate.partition_by().into_iter().map(String::from).collect(),
            rolling: rolling(view),
            upkeep: view.upkeep.method.map(|method| ViewUpkeep {
                method,
                refreshes: (10.0 * view.upkeep.refreshes).round() / 10.0,
                estimated_refresh_ms: view.upkeep.refresh_ms.round() as u64,
                usable_share: (1e3 * view.upkeep.usable_share).round() / 1e3,
            }),
            build_from: None,
            pinned: self.feedback.is_pinned(id),
            serves: served.collect(),
            witnesses: witnesses::of(&self.scored[pick.item], self.templates, self.ledger),
            runners_up: if self.picks.contains(pick) { self.runners_up(pick.item) } else { Vec::new() },
            measured: self.feedback.build(id).and_then(|build| self.track_record.measured(build, self.trials)),
        }
    }

    /// `by_formula` credits with nothing fitted or learned.
    pub fn forecast(&self, pick: &Pick, by_formula: &Ledger) -> Forecast {
        let (view, credit) = &self.scored[pick.item];
        let formula = by_formula.credit(&view.candidate, view.candidate.shape.likely_rows(), &|_| true).templates;
        let templates = credit.templates.iter().take(MOST_FORECASTS).map(|part| {
            let formula =
                formula.iter().find(|other| other.template == part.template).map_or(0.0, |other| other.saving_ms);
            TemplateForecast {
                template: self.templates[part.template].fingerprint,
                plain_ms: part.plain_ms,
                saving_ms: part.saving_ms,
                saving: Estimate { formula, fitted: part.saving_ms },
            }
        });
        Forecast {
            tables: view.candidate.block.tables().into_iter().map(String::from).collect(),
            bytes: view.bytes.value,
            size: view.size,
            build: view.build,
            templates: templates.collect(),
        }
    }

    fn runners_up(&self, winner: usize) -> Vec<RunnerUp> {
        let won: HashMap<usize, f64> = self.scored[winner].1.savings.iter().copied().collect();
        let of_same_work = |item: usize| -> f64 {
            self.scored[item].1.savings.iter().filter(|(slot, _)| won.contains_key(slot)).map(|(_, ms)| ms).sum()
        };
        let others = (0..self.items.len()).filter(|&item| self.picks.iter().all(|pick| pick.item != item));
        let mut rivals: Vec<(f64, usize)> =
            others.map(|item| (of_same_work(item), item)).filter(|(ms, _)| *ms > 0.0).collect();
        rivals.sort_by(|a, b| b.0.total_cmp(&a.0));
        let runner_up = |&(same_ms, item): &(f64, usize)| {
            let (view, credit) = &self.scored[item];
            let (bytes, own_ms) = (self.items[item].bytes, of_same_work(winner));
            let reason = match spoiled(&self.scored[item]) {
                _ if self.feedback.blocks.contains(&view.candidate.id) => "it is blocked".to_owned(),
                _ if bytes > self.limits.bytes => "it may be larger than the whole budget".to_owned(),
                _ if !credit.recurs => "it serves a single run".to_owned(),
                Some(reason) => reason,
                _ if same_ms < 0.95 * own_ms => {
                    format!("it saves only {:.0}% as much of the same queries", 100.0 * same_ms / own_ms)
                }
                _ if bytes as f64 > 1.05 * self.items[winner].bytes as f64 => format!(
                    "it takes {:.1} times the space to save {:.0}% as much of the same queries",
                    bytes as f64 / self.items[winner].bytes.max(1) as f64,
                    100.0 * same_ms / own_ms
                ),
                _ if self.items[winner].built => {
                    "it would not gain enough over the built view to repay its own build".to_owned()
                }
                _ => "beside the other chosen views it adds less, net of its build and refreshes".to_owned(),
            };
            RunnerUp {
                id: view.candidate.id.clone(),
                sql: view.candidate.sql.clone(),
                rolling: rolling(view),
                estimated_bytes: view.bytes.value.ceil() as u64,
                estimated_saving_ms: credit.saving_ms().round() as u64,
                lost_because: reason,
            }
        };
        rivals.iter().take(RUNNERS_UP).map(runner_up).collect()
    }
}
