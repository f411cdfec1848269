//! The rewriter's own case files. Its suite checks that Spark reads the view in each `use` case, and
//! the advisor must predict just those. Each difference is named here, so the two cannot drift apart.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use precast_plan::{Execution, Matcher, Offer, Query, ReportedPlan, Schema};
use serde_json::Value;

use crate::plan_text::execution;
use crate::query;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/rewrite-cases");

/// Spark rewrites these, and no advice relies on that.
const MISSED: &[&str] = &[
    "aggregate_of_latest_rows",
    "case_with_else_zero_over_null_measures",
    "column_fixed_by_the_view",
    "cube_over_a_join_back",
    "days_from_windows",
    "distinct_in_a_subquery_changes_nothing",
    "exists_and_not_exists_from_semi_and_anti_joins",
    "explode_on_top_of_a_view",
    "filter_on_partition_of_window",
    "full_join_view_answers_left_join",
    "groups_beneath_the_window_of_a_view",
    "groups_on_the_padded_side",
    "integer_range_within_in_list",
    "join_between_union_and_aggregate",
    "json_tuple_of_fewer_fields",
    "measure_times_column_of_joined_table",
    "one_group_picked_by_the_filter",
    "rows_missing_from_the_view_come_from_the_table",
    "states_across_a_union",
    "total_from_a_rollup_view",
    "view_covers_part_of_the_rows",
    "whole_rollup",
];
/// Spark's optimizer has changed the query, as by a cast or a filter pushed down, and not the view's SQL.
const MISSED_IN_PLANS: &[&str] = &[
    "average_above_union_in_a_subquery",
    "average_rounds_as_spark_does",
    "count_case_from_count_if",
    "expression_stored_whole",
    "filter_copied_into_the_padded_side",
    "having_against_a_scalar_subquery",
    "residual_plus_extra_filter",
    "variance_of_large_close_values",
    "whole_subplan_with_window",
    "whole_union_of_aggregates",
];
/// Predicted although Spark need not rewrite it, so that a saving may be too high.
const IN_VAIN: &str = "view_without_keys_has_a_row_for_no_rows";

static FILES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let paths = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    let texts = paths.filter(|path| path.extension().is_some_and(|kind| kind == "sql"));
    texts.map(|path| std::fs::read_to_string(path).unwrap()).collect()
});

static RECORDED: LazyLock<Value> = LazyLock::new(|| {
    let packed = std::fs::File::open(format!("{FOLDER}/recorded.json.zst")).unwrap();
    serde_json::from_slice(&zstd::decode_all(packed).unwrap()).unwrap()
});

struct Case {
    name: &'static str,
    spark_reads_the_view: bool,
    view: &'static str,
    query: &'static str,
}

/// Without those that depend on a session's settings, which no report shows.
fn cases() -> Vec<Case> {
    let case = |body: &'static str| {
        let parts: Vec<&str> = body.split("\n-- ").map(str::trim).collect();
        let part = |label: &str| parts[1..].iter().find_map(|part| part.strip_prefix(label)).map(str::trim);
        part("set:").is_none().then(|| Case {
            name: parts[0],
            spark_reads_the_view: part("expect:") == Some("use"),
            view: part("view").unwrap(),
            query: part("query").unwrap(),
        })
    };
    let cases: Vec<Case> = FILES.iter().flat_map(|text| text.split("-- case: ").skip(1)).filter_map(case).collect();
    assert!(cases.len() > 100);
    cases
}

fn reported(sql: &str, route: &str, plan: impl Fn(&Value) -> ReportedPlan) -> Query {
    let report = &RECORDED[sql][route];
    assert!(!report.is_null(), "tests/record_cases.py has not recorded {sql}");
    let execution = Execution { plan: plan(report), ..execution("", "", Vec::new()) };
    Query::of_execution(&execution, &Schema::default()).unwrap()
}

fn from_plan_text(sql: &str) -> Query {
    reported(sql, "plan_text", |text| ReportedPlan::Physical {
        text: text.as_str().unwrap().into(),
        operators: Vec::new(),
    })
}

fn from_event(sql: &str) -> Query {
    let plan = |plan: &Value| ReportedPlan::Listener {
        json: plan.to_string(),
        views_used: Vec::new(),
        writes: None,
        withheld: false,
    };
    reported(sql, "event", plan)
}

/// Logs name a table with its database, and a view is written as they do.
fn is_predicted(view: &str, query: &Query) -> bool {
    let mut schema = Schema::default();
    let current = if query.root.tables().iter().any(|name| name.starts_with("default.")) { "USE default;" } else { "" };
    schema.add_ddl(&format!("{current}{}", crate::SCHEMA)).unwrap();
    let view = Query::of_sql(view, &schema).unwrap();
    let answers = |matcher: Matcher| matcher.may_take(&Offer::of(&view.root)) && matcher.answer(&view.root).is_some();
    query.sites().iter().flat_map(precast_plan::Site::forms).map(Matcher::new).any(answers)
}

#[track_caller]
fn check(read: impl Fn(&str) -> Query, in_vain: &[&'static str], missed: &[&'static str]) {
    let wrong = |expected: bool| -> BTreeSet<&str> {
        let of_kind = cases().into_iter().filter(|case| case.spark_reads_the_view == expected);
        of_kind.filter(|case| is_predicted(case.view, &read(case.query)) != expected).map(|case| case.name).collect()
    };
    let sorted = |names: &[&'static str]| BTreeSet::from_iter(names.iter().copied());
    assert_eq!((wrong(false), wrong(true)), (sorted(in_vain), sorted(missed)), "(predicted in vain, not predicted)");
}

#[test]
fn predicts_from_sql() {
    check(query, &[IN_VAIN, "grouping_merges_the_two_zeros"], MISSED);
}

#[test]
fn predicts_from_plan_text() {
    let missed = [MISSED, MISSED_IN_PLANS].concat();
    check(from_plan_text, &[IN_VAIN], &missed);
}

#[test]
fn predicts_from_the_listeners_events() {
    check(from_event, &[IN_VAIN], &[MISSED, MISSED_IN_PLANS].concat());
}

#[test]
fn every_view_that_can_be_printed_reads_back() {
    let views = cases().into_iter().map(|case| query(case.view));
    let printed: Vec<(String, Query)> = views.filter_map(|view| Some((view.root.to_sql().ok()?, view))).collect();
    assert!(printed.len() > 100);
    for (sql, view) in printed {
        assert_eq!(query(&sql).root.fingerprints, view.root.fingerprints, "{sql}");
    }
}

#[test]
fn a_query_is_one_template_in_a_stock_log_and_in_the_listeners_event() {
    let differs = |case: &Case| {
        let [logged, heard] = [from_plan_text, from_event].map(|read| read(case.query));
        logged.root.fingerprints.template != heard.root.fingerprints.template
    };
    let differing: BTreeSet<&str> = cases().into_iter().filter(differs).map(|case| case.name).collect();
    // Plan text says less of these. The window pairs them by what they read.
    let paired = [
        "file_name_of_the_row",
        "first_is_not_rolled_up",
        "lambdas_over_other_variables",
        "not_in_is_not_an_anti_join",
        "percentiles_from_counts",
        "pivot_from_its_inner_groups",
        "seeded_random_filter",
        "window_shifted_by_half_an_hour",
    ];
    assert_eq!(differing, paired.into());
}
