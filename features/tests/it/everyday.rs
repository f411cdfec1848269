//! The views that dashboards over a table of events are offered.

use precast_features::{Candidate, Churn, Observation, Statistics, Workload, generalized, templates, usage};
use precast_plan::{Matcher, Query, Schema};

use crate::{WINDOW, execution};

const EVENTS: &str = "CREATE TABLE events (id bigint, ts timestamp, day date, user int, country string, ms int, score double,
    url string, json string, context struct<app: struct<version: string>>, props map<string, string>, tags array<string>)";

pub fn offered_for(statements: &[String]) -> Vec<Candidate> {
    let mut workload = Workload::default();
    for (id, sql) in (0..).zip(statements) {
        workload.add(Observation::of_execution(&execution(id, 0, sql), &schema()));
    }
    let templates = templates(&workload, &usage(&workload, WINDOW).unwrap(), &Churn::default());
    generalized(&templates, &Statistics::gather(&templates, Churn::default()), f64::INFINITY)
}

pub fn schema() -> Schema {
    let mut schema = Schema::default();
    schema.add_ddl(EVENTS).unwrap();
    schema
}

/// Those that answer `sql` for a country that no run had.
fn offers(sql: &str) -> Vec<Candidate> {
    let mut found = offered_for(&["'DE'", "'FR'"].map(|country| sql.replace('?', country)));
    let sites = Query::of_sql(&sql.replace('?', "'JP'"), &schema()).unwrap().sites();
    found.retain(|view| sites.iter().any(|site| Matcher::new(&site.block).answer(&view.block).is_some()));
    found
}

/// What each view selects, without the names that it gives.
#[track_caller]
fn check(select: &str, rest: &str, expected: &[&str]) {
    let selected = |view: &Candidate| {
        let list = view.sql.lines().next().unwrap()["SELECT ".len()..].replace("t1.", "").replace('`', "");
        let mut parts = list.split(" AS ");
        let first = parts.next().unwrap().to_owned();
        parts.filter_map(|part| part.split_once(',')).fold(first, |all, (_, next)| format!("{all},{next}"))
    };
    let mut found: Vec<String> = offers(&format!("SELECT {select} FROM events {rest}")).iter().map(selected).collect();
    found.sort();
    found.dedup();
    let missing: Vec<_> = expected.iter().filter(|view| !found.contains(&view.to_string())).collect();
    assert!(missing.is_empty(), "{missing:?} not among {found:#?}");
}

#[test]
fn distinct_values_are_offered_as_keys_as_sets_and_as_bitmaps() {
    let bitmaps = "country, bitmap_bucket_number(user), bitmap_construct_agg(bitmap_bit_position(user))";
    check("count(DISTINCT user)", "WHERE country = ?", &["country, user", "country, collect_set(user)", bitmaps]);
}

#[test]
fn percentiles_come_from_counts_of_values_or_from_one_sketch_for_all_percentages() {
    check("median(ms)", "WHERE country = ?", &["country, ms, count(1)"]);
    let sketch = "country, percentile_approx(score, 0.5, 10000)";
    check("percentile_approx(score, 0.9), approx_percentile(score, 0.99)", "WHERE country = ?", &[sketch]);
}

#[test]
fn an_aggregate_with_a_buffer_is_stored_and_rolled_up() {
    check(
        "covar_samp(ms, score), max_by(url, ts)",
        "WHERE country > ?",
        &["country, covar_pop(ms, score), max_by(url, ts)"],
    );
    check("approx_count_distinct(user)", "WHERE country > ?", &["country, approx_count_distinct(user, 0.05)"]);
}

#[test]
fn a_view_holds_the_part_and_never_the_whole() {
    for (part, stored) in [
        ("context.app.version", "context.app.version"),
        ("props['k']", "props['k']"),
        ("parse_url(url, 'HOST')", "parse_url(url, 'HOST')"),
        ("url LIKE '%/cart'", "url LIKE '%/cart'"),
        ("array_contains(tags, 'new')", "array_contains(tags, 'new')"),
        ("from_json(json, 'a INT, b STRING').b", "from_json(json, 'struct<b:string>').b"),
    ] {
        let select = format!("{part}, count(*)");
        check(&select, "WHERE country = ? GROUP BY 1", &[&format!("country, {stored}, count(1)")]);
    }
}

#[test]
fn a_generator_stays_with_its_table_and_appended_rows_can_be_merged() {
    let found =
        offers("SELECT tag, count(*) FROM events LATERAL VIEW explode(tags) t AS tag WHERE country = ? GROUP BY 1");
    let expected = "SELECT t1.country, t2.c0, count(1) AS count_rows\nFROM events t1\n\
        LATERAL VIEW explode(t1.tags) t2 AS c0\nGROUP BY t1.country, t2.c0";
    assert_eq!(
        found.iter().map(|view| (&*view.sql, view.merges_appends_to("events"))).collect::<Vec<_>>(),
        [(expected, true)]
    );
}

#[test]
fn a_timestamp_is_kept_at_the_coarsest_bucket_that_serves() {
    let [daily, hourly] = ["day", "hour"].map(|unit| format!("country, date_trunc('{unit}', ts), count(1)"));
    check("date_format(ts, 'yyyy-MM'), count(*)", "WHERE country = ? GROUP BY 1", &[&daily]);
    check("to_date(ts), hour(ts), count(*)", "WHERE country = ? GROUP BY 1, 2", &[&hourly]);
    check("window.start, count(*)", "WHERE country = ? GROUP BY window(ts, '6 hours')", &[&hourly]);
    check("count(*)", "WHERE country = ? AND ts >= '2026-01-02 13:30:00' AND ts < '2026-01-04 13:30:00'", &[&hourly]);
}

#[test]
fn the_latest_rows_are_kept_as_rows_so_that_new_ones_can_be_merged() {
    let found = offers(
        "SELECT count(*) FROM (SELECT country, row_number() OVER (PARTITION BY user ORDER BY ts DESC) n FROM events)
        WHERE n = 1 AND country = ?",
    );
    assert!(found.iter().any(|view| view.block.grouping.is_none() && view.merges_appends_to("events")));
}

#[test]
fn the_first_of_very_many_groups_are_offered_alone() {
    let found = offers("SELECT id, url, ts, count(*) n FROM events GROUP BY id, url, ts ORDER BY n DESC, id LIMIT 5");
    let top = found.iter().find(|view| view.block.top.is_some()).unwrap();
    assert!(top.sql.ends_with("ORDER BY 4 DESC NULLS LAST, 1 ASC NULLS FIRST\nLIMIT 5"), "{}", top.sql);
    assert_eq!((top.shape.rows, top.merges_appends_to("events")), (5.0, false));
}

#[test]
fn no_view_is_built_on_another() {
    let by_day = |table| offered_for(&[format!("SELECT day, sum(n) FROM {table} GROUP BY day")]).len();
    assert_eq!([by_day("precast.mv_events_daily"), by_day("precast.mv_events_730db59096c5")], [1, 0]);
}

#[test]
fn a_report_is_widened_only_to_measures_that_can_take_each_others_place() {
    let calls =
        ["sum(ms)", "corr(ms, score)", "percentile_approx(ms, 0.5)", "max(context.app.version)", "avg(size(tags))"];
    let found = offered_for(&calls.map(|call| format!("SELECT country, {call} FROM events GROUP BY country")));
    assert!(found.iter().all(|view| !view.sql.contains("size(t1.context)") && !view.sql.contains("tags.app")));
    assert!(found.iter().any(|view| view.sql.contains("corr(t1.ms, t1.score)")));
    assert!(found.iter().all(|view| !view.sql.contains("corr(t1.ms)") && !view.sql.contains("approx(t1.ms)")));
}
