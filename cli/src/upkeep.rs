//! What changing tables mean for the advice, in words.

use precast_advisor::{Advice, RefreshMethod, View};

use crate::terminal::printable;
use crate::units::{count, show_millis, show_share};

/// A line for each of its window, its folders and its refreshes.
pub(crate) fn of_view(view: &View) -> Vec<String> {
    let rolling = view.rolling.as_ref().map(|own| format!("rolls forward by {}, now from {}", own.column, own.from));
    let folders = view.partition_by.first().map(|column| format!("partitioned by {column}"));
    let refreshes = view.upkeep.as_ref().map(|upkeep| {
        let method = match upkeep.method {
            RefreshMethod::Copy => "by copying it",
            RefreshMethod::Merge => "by merging new rows",
            RefreshMethod::Signed => "from the changed files",
            RefreshMethod::Partitions => "by partition",
            RefreshMethod::Full => "in full",
        };
        format!(
            "refreshed {method} {} times within the horizon, in {} of task time; keeps {} of its saving",
            upkeep.refreshes,
            show_millis(upkeep.estimated_refresh_ms as f64),
            show_share(upkeep.usable_share),
        )
    });
    [rolling, folders, refreshes].into_iter().flatten().map(|line| printable(&line)).collect()
}

/// Empty if nothing was.
pub(crate) fn passed_over(advice: &Advice) -> String {
    let entries = advice.passed_over.iter().map(|query| {
        let name = if query.description.is_empty() { &query.template } else { &query.description };
        format!(
            "  {} ({})\n    {}.\n",
            printable(name),
            count(query.executions as u64, "run"),
            printable(&query.reason)
        )
    });
    let entries: String = entries.collect();
    if entries.is_empty() { entries } else { format!("Passed over:\n{entries}\n") }
}
