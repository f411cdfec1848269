//! Advice on tables that change, from the log that `tests/daily_log.py` recorded in real Spark.
//!
//! For eight days, `sales` gets a partition at 01:00 and `scores` is rewritten twice.

use std::sync::LazyLock;

use precast_advisor::{
    Advice, Budget, Feedback, Observation, Policy, Predictor, Privacy, RefreshMethod, Replay, Score, SeenChange,
    Settings, View, Watched, Workload, advise,
};
use precast_plan::{Execution, ExecutionKey, ReportedPlan, ReportedWrite, WriteMode};

use crate::days::{DAY_MS, observe};
use crate::shop::{all_built, ids, workload};

const HOUR_MS: i64 = DAY_MS / 24;
const WEEK: &str = "week_by_city";
const ALL: &str = "all_by_category";

static RECORDED: LazyLock<Vec<Execution>> = LazyLock::new(|| {
    let mut all =
        precast_ingest::read_executions(concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/daily.zstd")).unwrap();
    all.sort_by_key(|execution| execution.start_ms);
    all
});

fn day_of(execution: &Execution) -> i64 {
    execution.start_ms / DAY_MS - RECORDED[0].start_ms / DAY_MS
}

fn only(names: &[&str]) -> Vec<Execution> {
    RECORDED.iter().filter(|execution| names.contains(&&*execution.description)).cloned().collect()
}

fn edited(mut history: Vec<Execution>, from: &str, to: &str) -> Vec<Execution> {
    for execution in &mut history {
        let ReportedPlan::Physical { text, .. } = &mut execution.plan else { continue };
        *text = text.replace(from, to);
    }
    history
}

/// Each execution of this name runs `times` times, `apart_ms` apart.
fn repeated(history: Vec<Execution>, name: &str, times: i64, apart_ms: i64) -> Vec<Execution> {
    let copies = |run: Execution| {
        (0..if run.description == name { times } else { 1 }).map(move |copy| Execution {
            key: ExecutionKey { attempt: copy.to_string(), ..run.key.clone() },
            start_ms: run.start_ms + copy * apart_ms,
            ..run.clone()
        })
    };
    history.into_iter().flat_map(copies).collect()
}

fn advice_with(history: &[Execution], feedback: &Feedback) -> Advice {
    advise(&workload(history), &Settings::default(), feedback).unwrap()
}

fn advice(history: &[Execution]) -> Advice {
    advice_with(history, &Feedback::default())
}

fn view_for<'a>(advice: &'a Advice, name: &str) -> Option<&'a View> {
    advice.views.iter().find(|view| view.serves.iter().any(|served| served.description == name))
}

fn reason_for<'a>(advice: &'a Advice, name: &str) -> &'a str {
    assert_eq!(view_for(advice, name), None);
    &advice.passed_over.iter().find(|query| query.description == name).unwrap().reason
}

fn refreshes(advice: &Advice, name: &str) -> (RefreshMethod, f64) {
    let upkeep = view_for(advice, name).unwrap().upkeep.as_ref().unwrap();
    (upkeep.method, upkeep.refreshes.round())
}

#[test]
fn a_dashboard_gets_a_rolling_view_and_a_daily_job_and_a_rewritten_table_get_none() {
    let advice = advice(&RECORDED);
    let view = view_for(&advice, WEEK).unwrap();
    let rolling = view.rolling.as_ref().unwrap();
    assert_eq!(
        (&*rolling.column, &*rolling.from, &view.partition_by[..]),
        ("day", "2025-03-02", &["day".to_owned()][..])
    );
    assert!(!view.sql.contains("2025") && !view.sort_by.contains(&rolling.column));
    // Seven days of three channels and 24 stores, though the table has 28 days.
    assert!((250..1000).contains(&view.estimated_rows), "{view:#?}");
    assert_eq!(view_for(&advice, ALL).unwrap().rolling, None);

    assert!(reason_for(&advice, "daily_totals").contains("reads each partition of shop.sales once"));
    assert!(reason_for(&advice, "mean_score").contains("shop.scores is rewritten at least as often as it is queried"));
    assert_eq!(advice.passed_over.len(), 2);
}

#[test]
fn the_reasons_are_given_when_nothing_is_chosen_and_each_has_its_cause() {
    let none = advice(&only(&["load", "daily_totals", "rescore", "mean_score"]));
    assert_eq!((none.views.len(), none.passed_over.len()), (0, 2));
    assert!(none.why_none.unwrap().contains("before it changes"));

    assert!(view_for(&advice(&only(&["mean_score"])), "mean_score").is_some());
    let often = advice(&repeated(only(&["rescore", "mean_score"]), "mean_score", 20, 60_000));
    assert_eq!(refreshes(&often, "mean_score").0, RefreshMethod::Full);
    let reread = advice(&repeated(only(&["load", "daily_totals"]), "daily_totals", 20, HOUR_MS));
    assert_eq!(view_for(&reread, "daily_totals").unwrap().rolling.as_ref().unwrap().from, "2025-03-08");
}

#[test]
fn one_rewrite_before_each_run_is_already_too_many() {
    let mut history = only(&["rescore", "mean_score"]);
    history.retain(|run| run.start_ms % DAY_MS < 17 * HOUR_MS);
    assert!(reason_for(&advice(&history), "mean_score").contains("(rewrites: 7, runs served: 8)"));
}

#[test]
fn a_view_whose_refreshes_cost_more_than_it_saves_goes_even_if_built() {
    let calm = advice(&only(&["load", ALL]));
    let busy = advice_with(&repeated(only(&["load", ALL]), "load", 23, HOUR_MS), &all_built(&calm));
    assert!(view_for(&calm, ALL).is_some());
    assert!(reason_for(&busy, ALL).contains("change too often"));
}

#[test]
fn a_rolling_view_keeps_its_id_while_its_bound_moves_whatever_the_samples_show() {
    let history = repeated(only(&["load", WEEK]), WEEK, 12, 60_000);
    let until = |day| history.iter().filter(|run| day_of(run) <= day).cloned().collect::<Vec<_>>();
    let (first, unbuilt) = (advice(&until(3)), advice(&until(6)));
    let later = advice_with(&until(6), &all_built(&first));
    assert_eq!((ids(&first), ids(&first)), (ids(&later), ids(&unbuilt)));
    let bounds = [&first, &later].map(|advice| advice.views[0].rolling.clone().unwrap().from);
    assert_eq!(bounds, ["2025-02-26", "2025-03-01"]);
}

#[test]
fn a_view_that_is_known_only_by_its_sql_keeps_its_window_and_the_names_of_its_columns() {
    let history = only(&["load", WEEK]);
    let first = advice(&history);
    // This policy proposes no such view itself.
    let settings = Settings { policy: Policy::ExactRepeat, ..Settings::default() };
    let later = advise(&workload(&history), &settings, &all_built(&first)).unwrap();
    let layout = |view: &View| (view.id.clone(), view.rolling.clone(), view.partition_by.clone(), view.sort_by.clone());
    assert_eq!(layout(&later.views[0]), layout(&first.views[0]));
}

#[test]
fn without_writes_it_takes_four_runs_to_tell_a_moving_filter() {
    let daily: Vec<Execution> = only(&[WEEK]).into_iter().step_by(2).collect();
    let rolls = |history: &[Execution]| advice(history).views.iter().any(|view| view.rolling.is_some());
    assert_eq!([rolls(&daily[..3]), rolls(&daily[..4])], [false, true]);
    let shuffled =
        (0..).zip([3, 0, 6, 1, 7, 4, 2, 5]).map(|(day, at)| Execution { start_ms: day * DAY_MS, ..daily[at].clone() });
    assert!(!rolls(&shuffled.collect::<Vec<_>>()));
}

#[test]
fn dates_that_happen_to_rise_faster_than_the_clock_are_no_moving_filter() {
    let daily: Vec<Execution> = only(&[WEEK]).into_iter().step_by(2).collect();
    let rolls = |apart_ms: i64| {
        let runs =
            (0..).zip([0, 2, 5, 7]).map(|(turn, at)| Execution { start_ms: turn * apart_ms, ..daily[at].clone() });
        advice(&runs.collect::<Vec<_>>()).views.iter().any(|view| view.rolling.is_some())
    };
    assert_eq!([rolls(HOUR_MS), rolls(DAY_MS), rolls(3 * DAY_MS)], [false, false, true]);
}

#[test]
fn a_rolling_view_is_not_taken_to_answer_a_query_over_everything() {
    let unbounded = edited(only(&[WEEK]), "PartitionFilters", "Other");
    let view = view_for(&advice(&only(&["load", WEEK])), WEEK).unwrap().clone();
    let predictor = Predictor::new([view.definition()]);
    let predicted = [&only(&[WEEK])[0], &unbounded[0]].map(|run| predictor.views_for(&observe(run)).len());
    assert_eq!(predicted, [1, 0]);

    let rename = |run: Execution| Execution {
        key: ExecutionKey { attempt: "all".into(), ..run.key },
        description: ALL.into(),
        ..run
    };
    let advice = advice(&[only(&["load", WEEK]), unbounded.into_iter().map(rename).collect()].concat());
    assert_eq!(view_for(&advice, ALL).unwrap().rolling, None);
}

#[test]
fn overwritten_partitions_give_a_view_keyed_by_them_where_appends_need_none() {
    let appended = repeated(only(&["load", ALL]), ALL, 3, HOUR_MS);
    assert_eq!(refreshes(&advice(&appended), ALL), (RefreshMethod::Merge, 7.0));
    // The text of a dynamic overwrite is that of a whole one. Only the rows tell.
    let overwritten = advice(&edited(appended, ", Append, ", ", Overwrite, "));
    assert_eq!(refreshes(&overwritten, ALL), (RefreshMethod::Partitions, 7.0));
    assert_eq!(view_for(&overwritten, ALL).unwrap().partition_by, ["day"]);
}

#[test]
fn many_small_partitions_get_no_folders() {
    let mut history = edited(repeated(only(&["load", ALL]), ALL, 3, HOUR_MS), ", Append, ", ", Overwrite, ");
    for execution in &mut history {
        let ReportedPlan::Physical { operators, .. } = &mut execution.plan else { continue };
        operators.iter_mut().for_each(|operator| operator.partitions = operator.partitions.map(|count| count * 5));
    }
    let advice = advice(&history);
    let view = view_for(&advice, ALL).unwrap();
    assert!(view.partition_by.is_empty() && view.sort_by.contains(&"day".to_owned()), "{view:#?}");
}

#[test]
fn a_load_before_the_first_read_is_no_change() {
    let mut history = only(&["load", ALL]);
    history.retain(|run| run.description == ALL || day_of(run) == 0);
    assert_eq!(view_for(&advice(&history), ALL).unwrap().upkeep, None);
}

fn loads() -> Vec<Execution> {
    only(&["load"]).into_iter().filter(|load| observe(load).summary().writes.is_some()).collect()
}

fn seen_by_sync(mode: WriteMode, share: f64, keeps_files: bool) -> Feedback {
    let loads = loads();
    let changes = loads[1..]
        .iter()
        .map(|load| SeenChange { at_ms: load.start_ms + HOUR_MS, mode, share, keeps_files, same_rows: false })
        .collect();
    let (since_ms, checked_ms) = (loads[0].start_ms + 9 * HOUR_MS, loads[7].start_ms + 9 * HOUR_MS);
    let watched = Watched { table: "spark_catalog.shop.sales".into(), since_ms, checked_ms, changes };
    Feedback { tables: vec![watched], ..Feedback::default() }
}

/// As the listener tells of them, without their rows.
fn reported_loads(mode: WriteMode, keeps_files: bool) -> Vec<Execution> {
    let writes = Some(ReportedWrite {
        table: Some("shop.sales".into()),
        paths: Vec::new(),
        mode,
        keeps_files,
        replaced_rows: None,
    });
    let plan = ReportedPlan::Listener { json: "null".into(), views_used: Vec::new(), writes, withheld: false };
    loads().into_iter().map(|load| Execution { description: "save".into(), plan: plan.clone(), ..load }).collect()
}

#[test]
fn a_refresh_is_priced_as_signed_for_a_small_change_of_known_size_and_for_exact_totals() {
    let with_max = repeated(only(&[ALL]), ALL, 12, 60_000);
    let queries = edited(with_max.clone(), "max(", "count(");
    let method = |history: &[Execution], feedback| refreshes(&advice_with(history, &feedback), ALL).0;
    let merged = |share, keeps_files| seen_by_sync(WriteMode::Partitions, share, keeps_files);
    assert_eq!(method(&queries, merged(0.002, true)), RefreshMethod::Signed);

    let unmeasured = [queries.clone(), reported_loads(WriteMode::Partitions, true)].concat();
    assert_eq!(method(&unmeasured, merged(0.002, true)), RefreshMethod::Signed);
    for other in [
        method(&queries, merged(0.002, false)),
        method(&queries, merged(0.3, true)),
        method(&unmeasured, Feedback::default()),
        method(&with_max, merged(0.002, true)),
    ] {
        assert_ne!(other, RefreshMethod::Signed);
    }
}

#[test]
fn a_view_that_serves_through_a_merge_loses_little_while_it_waits() {
    let queries = edited(repeated(only(&[ALL]), ALL, 12, 60_000), "max(", "count(");
    let settings = Settings { sync_every_ms: 12 * HOUR_MS, ..Settings::default() };
    let usable = |mode| {
        let advice = advise(&workload(&queries), &settings, &seen_by_sync(mode, 0.002, true)).unwrap();
        view_for(&advice, ALL).unwrap().upkeep.as_ref().unwrap().usable_share
    };
    let [merged, rewritten] = [WriteMode::Partitions, WriteMode::Whole].map(usable);
    assert!(merged > 0.99 && rewritten < 0.85, "{merged} {rewritten}");
}

#[test]
fn a_reload_of_the_same_rows_is_priced_as_a_copy() {
    let queries = repeated(only(&[ALL]), ALL, 12, 60_000);
    let [changing, same] = [false, true].map(|same_rows| {
        let mut feedback = seen_by_sync(WriteMode::Whole, 1.0, false);
        feedback.tables[0].changes.iter_mut().for_each(|change| change.same_rows = same_rows);
        view_for(&advice_with(&queries, &feedback), ALL).unwrap().upkeep.clone().unwrap()
    });
    assert_eq!((changing.method, same.method), (RefreshMethod::Full, RefreshMethod::Copy));
    assert!(same.estimated_refresh_ms < changing.estimated_refresh_ms, "{same:?} {changing:?}");
}

#[test]
fn reloads_of_the_same_rows_do_not_outpace_a_views_queries() {
    let [changing, same] = [false, true].map(|same_rows| {
        let mut feedback = seen_by_sync(WriteMode::Whole, 1.0, false);
        feedback.tables[0].changes.iter_mut().for_each(|change| change.same_rows = same_rows);
        let passed_over = advice_with(&only(&[ALL]), &feedback).passed_over;
        passed_over.iter().any(|query| query.reason.contains("is rewritten at least as often"))
    });
    assert_eq!((changing, same), (true, false));
}

#[test]
fn a_change_counts_once_whether_the_log_or_sync_or_the_listener_tells_of_it() {
    let synced = seen_by_sync(WriteMode::Append, 0.04, false);
    let reported = reported_loads(WriteMode::Append, false);
    for advice in [
        advice_with(&only(&[ALL]), &synced),
        advice_with(&only(&["load", ALL]), &synced),
        advice(&only(&[ALL]).into_iter().chain(reported).collect::<Vec<_>>()),
        advice(&repeated(only(&["load", ALL]), "load", 2, 1)),
    ] {
        assert_eq!(refreshes(&advice, ALL), (RefreshMethod::Merge, 7.0));
    }
}

#[test]
fn a_rarer_sync_leaves_less_of_the_saving() {
    let usable = |sync_every_ms| {
        let settings = Settings { sync_every_ms, ..Settings::default() };
        let history = repeated(only(&["rescore", "mean_score"]), "mean_score", 50, 60_000);
        let advice = advise(&workload(&history), &settings, &Feedback::default()).unwrap();
        (advice.views[0].upkeep.as_ref().unwrap().usable_share, advice.views[0].estimated_saving_ms as f64)
    };
    // Two rewrites a day, each half a period before the next SYNC.
    let [(hourly, more), (rarely, less)] = [HOUR_MS, 12 * HOUR_MS].map(usable);
    assert!((hourly - 23.0 / 24.0).abs() < 0.01 && (rarely - 0.5).abs() < 0.05, "{hourly} {rarely}");
    assert!((less / more - rarely / hourly).abs() < 0.01);
}

#[test]
fn changes_and_bounds_survive_messages_and_checkpoints_and_bounds_are_stripped_with_literals() {
    let mut sent = Workload::default();
    for execution in &*RECORDED {
        sent.add(serde_json::from_str::<Observation>(&serde_json::to_string(&observe(execution)).unwrap()).unwrap());
    }
    let mut restored: Workload = serde_json::from_str(&serde_json::to_string(&sent).unwrap()).unwrap();
    let (direct, again) = (advice(&RECORDED), advise(&restored, &Settings::default(), &Feedback::default()).unwrap());
    assert_eq!((ids(&again), again.passed_over.len()), (ids(&direct), 2));
    assert_eq!(refreshes(&again, WEEK), refreshes(&direct, WEEK));

    restored.restrict(&Privacy::new(&[], &["shop.scores".into()], true).unwrap());
    let kept = serde_json::to_string(&restored).unwrap();
    assert!(!kept.contains("2025-0") && !kept.contains("scores"));
}

#[test]
fn a_write_is_kept_only_if_its_table_is_allowed() {
    let kept = |allowed: &str| {
        let privacy = Privacy::new(&[allowed.into()], &[], false).unwrap();
        only(&["load"]).iter().any(|load| observe(load).restricted(&privacy).summary().writes.is_some())
    };
    assert_eq!(["shop.sales", "shop.stores"].map(kept), [true, false]);
}

#[test]
fn an_increment_is_not_learned_as_the_cost_of_a_build() {
    let job = |description: &str| Execution { description: description.into(), ..only(&["load"])[0].clone() };
    assert!(workload(&[job("Precast build increment of precast.mv_a")]).uses().builds.is_empty());
    assert!(workload(&[job("Precast build: precast.mv_a")]).uses().builds.contains_key("mv_a"));
}

fn backtest(history: &[Execution], policy: Policy, sync_every_ms: i64) -> Score {
    backtest_with(history, &Settings { policy, sync_every_ms, ..Settings::default() })
}

fn backtest_with(history: &[Execution], settings: &Settings) -> Score {
    let replay = Replay::new(history.iter().map(observe).collect(), Some(DAY_MS), Some(3 * DAY_MS)).unwrap();
    replay.run(settings, &|| ()).unwrap()
}

#[test]
fn a_backtest_rolls_a_view_forward_and_pays_a_refresh_for_each_load() {
    for policy in [Policy::Precast, Policy::Hindsight] {
        let score = backtest(&only(&["load", WEEK]), policy, HOUR_MS);
        // The steps begin at 09:00, so the last has no load.
        assert_eq!((score.refreshes, score.steps.len()), (4, 5), "{policy}");
        assert!(score.steps[1..4].iter().all(|step| step.new_views == 0), "{policy}");
        assert!(
            score.steps.iter().all(|step| step.saving_ms > 0.0) && score.views[0].view.rolling.is_some(),
            "{score:#?}"
        );
        assert!(0.0 < score.refresh_ms && score.refresh_ms < 4.0 * score.build_ms);
    }
}

#[test]
fn before_its_sync_a_backtest_uses_a_view_for_the_unchanged_partitions() {
    // Each load then ends just after the step's first SYNC, and before both dashboards.
    let mut history = only(&["load", WEEK]);
    let first_ms = only(&[WEEK])[0].start_ms;
    for run in history.iter_mut().filter(|run| run.start_ms != first_ms) {
        run.start_ms += if run.description == WEEK { 2 * HOUR_MS } else { 8 * HOUR_MS + 60_000 };
    }
    // Of two views that would do about as well, only one fits.
    let [synced, waiting] = [HOUR_MS, DAY_MS].map(|sync_every_ms| {
        let settings = Settings { budget: Budget::Bytes(60_000), sync_every_ms, ..Settings::default() };
        backtest_with(&history, &settings).saving_ms
    });
    assert!((waiting / synced - 6.0 / 7.0).abs() < 0.01, "{waiting} {synced}");
}
