//! The service's Prometheus metrics.

use precast_advisor::Advice;
use precast_ingest::Counts;
use prometheus::core::Collector;
use prometheus::{Gauge, GaugeVec, IntCounter, IntCounterVec, IntGaugeVec, Opts, Registry, Result, TextEncoder};

use super::status::Step;

pub(super) struct Metrics {
    registry: Registry,
    messages: IntCounterVec,
    pub lag: IntGaugeVec,
    pub executions: IntCounter,
    pub unreadable: IntCounter,
    pub open_executions: Gauge,
    pub window_executions: Gauge,
    candidates: Gauge,
    views: Gauge,
    view_bytes: Gauge,
    budget_bytes: Gauge,
    pub advise_seconds: Gauge,
    pub manifest: Gauge,
    pub failures: IntCounterVec,
    pub last_success: GaugeVec,
}

impl Metrics {
    pub(super) fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("precast".to_owned()), None)?;
        let gauge = |name, help| register(&registry, Gauge::new(name, help));
        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let counters = |name, help, label| register(&registry, IntCounterVec::new(Opts::new(name, help), &[label]));
        let lag = Opts::new("consumer_lag_messages", "Messages not read yet.");
        let last_success = Opts::new("last_success_timestamp_seconds", "When each step last succeeded.");
        let metrics = Self {
            messages: counters("messages_total", "Messages read from Kafka, repeats included.", "outcome")?,
            lag: register(&registry, IntGaugeVec::new(lag, &["partition"]))?,
            executions: counter("executions_total", "Executions added to the window, each once.")?,
            unreadable: counter("unreadable_plans_total", "Executions whose plan could not be read.")?,
            open_executions: gauge("open_executions", "Executions that have started and not ended.")?,
            window_executions: gauge("window_executions", "Executions in the window.")?,
            candidates: gauge("candidate_views", "Views considered for the last choice.")?,
            views: gauge("chosen_views", "Views in the last choice.")?,
            view_bytes: gauge("chosen_views_estimated_bytes", "Estimated size of the last choice.")?,
            budget_bytes: gauge("budget_bytes", "The budget of the last choice.")?,
            advise_seconds: gauge("advise_duration_seconds", "How long the last choice took.")?,
            manifest: gauge("manifest_sequence", "The number of the current manifest.")?,
            failures: counters("failures_total", "Failed attempts at each step.", "step")?,
            last_success: register(&registry, GaugeVec::new(last_success, &["step"]))?,
            registry,
        };
        // A series that starts at zero shows its first increase.
        metrics.count_messages(Counts::default());
        for step in Step::ALL {
            metrics.failures.with_label_values(&[step.name()]);
        }
        Ok(metrics)
    }

    pub(super) fn count_messages(&self, counts: Counts) {
        for (outcome, count) in [("known", counts.known), ("unknown", counts.unknown), ("bad", counts.bad)] {
            self.messages.with_label_values(&[outcome]).inc_by(count);
        }
    }

    pub(super) fn record(&self, advice: &Advice) {
        self.candidates.set(advice.candidates as f64);
        self.views.set(advice.views.len() as f64);
        self.view_bytes.set(advice.views.iter().fold(0.0, |sum, view| sum + view.estimated_bytes as f64));
        self.budget_bytes.set(advice.budget_bytes as f64);
    }

    pub(super) fn render(&self) -> Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

fn register<M: Collector + Clone + 'static>(registry: &Registry, metric: Result<M>) -> Result<M> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
