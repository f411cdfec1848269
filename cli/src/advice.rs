//! Carries values between the advisor and the store, for `recommend` and `serve` alike.

use precast_advisor::{
    Advice, Build, BuildState, CheckRates, Definition, Feedback, Probe, ProbeRequest, Rolling, SeenChange, Settings,
    Timing, View, Watched, Witness,
};
use precast_plan::WriteMode;
use precast_publisher::{
    BuildRecord, Builds, Choice, ProbeRecord, Rates, RollingBound, TableChange, TableRecord, ViewWitnesses,
    WantedProbe, WantedView, WantedWitness, WitnessRecord, Witnesses,
};

fn watched(record: &TableRecord) -> Watched {
    let mode = |kind: &str| match kind {
        "append" => WriteMode::Append,
        "partitions" => WriteMode::Partitions,
        _ => WriteMode::Whole,
    };
    let seen = |change: &TableChange| {
        let &TableChange { at_ms, share, keeps_files, same_rows, .. } = change;
        SeenChange { at_ms, mode: mode(&change.kind), share, keeps_files, same_rows }
    };
    let changes = record.changes.iter().map(seen).collect();
    Watched { table: record.table.clone(), since_ms: record.since_ms, checked_ms: record.checked_ms, changes }
}

pub(crate) fn bound_of(rolling: &Rolling) -> RollingBound {
    RollingBound { column: rolling.column.clone(), from: rolling.from.clone() }
}

pub(crate) fn built_definition(record: &BuildRecord) -> Definition {
    let rolling_column = record.rolling.as_ref().map(|rolling| rolling.column.clone());
    Definition { id: record.id.clone(), sql: record.sql.clone(), rolling_column }
}

pub(crate) fn wanted_definition(view: &WantedView) -> Definition {
    let rolling_column = view.rolling.as_ref().map(|rolling| rolling.column.clone());
    Definition { id: view.id.clone(), sql: view.sql.clone(), rolling_column }
}

fn timing(record: &WitnessRecord) -> Option<Timing> {
    let template = u64::from_str_radix(&record.template, 16).ok()?;
    Some(Timing { template, plain_ms: record.plain_cpu_ms?, view_ms: record.view_cpu_ms? })
}

pub(crate) fn feedback_of(builds: &Builds) -> Feedback {
    let build = |record: &BuildRecord| {
        let state = match record.state.as_str() {
            "live" => BuildState::Live,
            "failed" if record.failed_on_analysis() => BuildState::Refused,
            "unmatched" => BuildState::Refused,
            "failed" => BuildState::Failed,
            "over_budget" => BuildState::OverBudget,
            "retired" => BuildState::Retired,
            _ => return None,
        };
        let &BuildRecord { rows, bytes, updated_ms, .. } = record;
        let timings = record.witnesses.iter().filter_map(timing).collect();
        Some(Build { view: built_definition(record), state, rows, bytes, updated_ms, timings })
    };
    let probe = |record: &ProbeRecord| {
        let view = Definition { id: record.id.clone(), sql: record.sql.clone(), rolling_column: None };
        Some(Probe { view, rows: record.rows?, bytes: record.bytes? })
    };
    Feedback {
        // A view made by hand is neither the advisor's to keep nor within its budget.
        builds: builds.views.iter().filter(|record| record.managed).filter_map(build).collect(),
        probes: builds.probes.iter().filter_map(probe).collect(),
        tables: builds.tables.iter().map(watched).collect(),
        synced_ms: builds.synced_ms.unwrap_or(0),
        ..Feedback::default()
    }
}

pub(crate) fn choice_of(advice: &Advice, settings: &Settings) -> Choice {
    let wanted = |view: &View| WantedView {
        id: view.id.clone(),
        sql: view.sql.clone(),
        tables: view.tables.clone(),
        estimated_bytes: view.estimated_bytes,
        estimated_rows: view.estimated_rows,
        estimated_build_ms: view.estimated_build_ms,
        estimated_saving_ms: view.estimated_saving_ms,
        executions: view.executions,
        sort_by: view.sort_by.clone(),
        partition_by: view.partition_by.clone(),
        rolling: view.rolling.as_ref().map(bound_of),
        build_from: view.build_from.clone(),
    };
    let probe = |ProbeRequest { id, sql, sort_by }| WantedProbe { id, sql, sort_by };
    let rates = |CheckRates { scan_byte_ns, scan_row_ns, join_row_ns, aggregate_row_ns, window_row_ns }| Rates {
        scan_byte_ns,
        scan_row_ns,
        join_row_ns,
        aggregate_row_ns,
        window_row_ns,
    };
    Choice {
        as_of_ms: advice.as_of_ms,
        budget_bytes: advice.budget_bytes,
        max_views: settings.top,
        views: advice.views.iter().map(wanted).collect(),
        reserves: advice.reserves.iter().map(wanted).collect(),
        sketches: Vec::new(),
        probes: advice.probes.iter().cloned().map(probe).collect(),
        rates: advice.track_record.model.map(|model| rates(model.for_cost_check())),
    }
}

pub(crate) fn witnesses_of(advice: &Advice) -> Witnesses {
    let witness = |Witness { template, sql, runs, plain_cpu_ms, untimed }| WantedWitness {
        template,
        sql,
        runs,
        plain_cpu_ms,
        untimed,
    };
    let of_view = |view: &View| ViewWitnesses {
        id: view.id.clone(),
        witnesses: view.witnesses.iter().cloned().map(witness).collect(),
    };
    Witnesses { views: advice.views.iter().chain(&advice.reserves).map(of_view).collect() }
}
