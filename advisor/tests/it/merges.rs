//! Advice on lake tables, from the stock logs that `tests/merge_logs.py` recorded in real Spark.
//!
//! For five hours a MERGE replaces one of the 50 files of `sales` each hour, and the dimensions are reloaded once.

use precast_advisor::{Feedback, Policy, RefreshMethod, Replay, Settings, View, advise};
use precast_plan::{Execution, ExecutionKey};

use crate::days::{DAY_MS, observe};
use crate::shop::workload;

const HOUR_MS: i64 = DAY_MS / 24;
const LAKES: [&str; 2] = ["delta", "iceberg"];

/// With each execution whose description has that text run so many times, a second apart.
fn history(lake: &str, repeated: &str, times: i64) -> Vec<Execution> {
    let log = format!("{}/../testdata/merges-{lake}.zstd", env!("CARGO_MANIFEST_DIR"));
    let copies = |run: Execution| {
        (0..if run.description.contains(repeated) { times } else { 1 }).map(move |copy| Execution {
            key: ExecutionKey { attempt: copy.to_string(), ..run.key.clone() },
            start_ms: run.start_ms + 1000 * copy,
            ..run.clone()
        })
    };
    precast_ingest::read_executions(&log).unwrap().into_iter().flat_map(copies).collect()
}

fn syncing(every_ms: i64) -> Settings {
    Settings { sync_every_ms: every_ms, ..Settings::default() }
}

fn views(history: &[Execution], settings: &Settings) -> Vec<View> {
    advise(&workload(history), settings, &Feedback::default()).unwrap().views
}

#[test]
fn stock_logs_tell_that_a_merge_replaced_few_files() {
    for lake in LAKES {
        let views = views(&history(lake, "(plain)", 5), &Settings::default());
        assert!(!views.is_empty(), "{lake}");
        for upkeep in views.iter().map(|view| view.upkeep.as_ref().unwrap()) {
            assert_eq!(upkeep.method, RefreshMethod::Signed, "{lake}");
        }
    }
}

#[test]
fn the_backtest_credits_a_view_between_a_merge_and_its_sync() {
    for lake in LAKES {
        // It starts after the reload, so the two MERGEs that follow wait for the last SYNC.
        let observations = history(lake, "store_league", 20).iter().map(observe).collect();
        let replay = Replay::new(observations, Some(DAY_MS), Some(7 * HOUR_MS / 3)).unwrap();
        let [prompt, late] = [60_000, 3 * HOUR_MS]
            .map(|ms| replay.run(&Settings { policy: Policy::Hindsight, ..syncing(ms) }, &|| ()).unwrap().saving_ms);
        assert!(0.8 * prompt < late && late < prompt, "{lake}: {late} {prompt}");
    }
}

#[test]
fn a_dimension_that_changes_often_is_left_out_of_the_view() {
    let joins_calendar = |reloads: i64| {
        let mut all = history("iceberg", "store_league", 5);
        let reload =
            all.iter().find(|run| observe(run).summary().writes.is_some_and(|table| table.ends_with("calendar")));
        let reload = reload.unwrap().clone();
        all.extend((1..reloads).map(|copy| Execution {
            key: ExecutionKey { attempt: copy.to_string(), ..reload.key.clone() },
            start_ms: reload.start_ms + (copy - 4) * HOUR_MS / 2 + 60_000,
            ..reload.clone()
        }));
        let serves_league =
            |view: &View| view.serves.iter().any(|served| served.description.starts_with("store_league"));
        views(&all, &syncing(5 * HOUR_MS)).into_iter().find(serves_league).unwrap().sql.contains("calendar")
    };
    assert_eq!((joins_calendar(1), joins_calendar(10)), (true, false));
}
