#![cfg(test)]

mod dates;
mod everyday;
mod lifting;

use precast_features::{
    Candidate, Churn, LiteralOdds, Observation, Statistics, Template, Usage, WindowSettings, Workload, exact_repeats,
    filter_unions, generalized, templates, usage,
};
use precast_plan::{Execution, ExecutionKey, ReportedPlan, Schema, Status, TextRoute};

const DAY_MS: i64 = 86_400_000;
const WINDOW: WindowSettings = WindowSettings { window_ms: 30 * DAY_MS, half_life_ms: DAY_MS, horizon_ms: 7 * DAY_MS };

/// An execution that is known by its SQL alone.
fn execution(id: i64, day: i64, sql: &str) -> Execution {
    Execution {
        key: ExecutionKey { execution_id: id, ..ExecutionKey::default() },
        root_execution_id: None,
        encloses_others: false,
        listed_rows: None,
        caller: Default::default(),
        spark_version: None,
        description: sql.into(),
        start_ms: day * DAY_MS,
        duration_ms: Some(1),
        status: Status::Succeeded,
        task_ms: 1000.0,
        cpu_ms: None,
        stages: Vec::new(),
        plan: ReportedPlan::Physical { text: String::new(), operators: Vec::new() },
    }
}

fn workload<'a>(executions: impl IntoIterator<Item = &'a Execution>) -> Workload {
    let mut workload = Workload::default();
    executions
        .into_iter()
        .for_each(|execution| _ = workload.add(Observation::of_execution(execution, &Schema::default())));
    workload
}

fn totals(executions: &[Execution]) -> Usage {
    usage(&workload(executions), WINDOW).unwrap()
}

fn templates_of(statements: &[String]) -> Vec<Template> {
    let executions: Vec<Execution> = (0..).zip(statements).map(|(id, sql)| execution(id, 0, sql)).collect();
    templates(&workload(&executions), &totals(&executions), &Churn::default())
}

fn candidates(statements: &[String]) -> Vec<String> {
    candidates_by(statements, |templates, statistics| generalized(templates, statistics, f64::INFINITY))
}

fn candidates_by(statements: &[String], policy: fn(&[Template], &Statistics) -> Vec<Candidate>) -> Vec<String> {
    let templates = templates_of(statements);
    let found = policy(&templates, &Statistics::gather(&templates, Churn::default()));
    found.iter().map(|candidate| candidate.sql.replace('\n', " ").replace("t1.", "")).collect()
}

#[track_caller]
fn check_offers(statements: &[String], view: &str) {
    let offered = candidates(statements);
    assert!(offered.iter().any(|sql| sql == view), "{offered:#?}");
}

#[test]
fn a_run_counts_half_after_a_half_life_and_not_at_all_outside_the_window() {
    let ages = [("today", 0), ("yesterday", 1), ("long_ago", 31)];
    let run = |(table, age): (&str, i64)| execution(age, 40 - age, &format!("SELECT max(x) FROM {table}"));
    let mut frequencies: Vec<f64> = totals(&ages.map(run)).values().map(|block| block.frequency).collect();
    frequencies.sort_by(f64::total_cmp);
    assert_eq!(frequencies, [frequencies[1] / 2.0, frequencies[1]]);

    let mut window = workload(&ages.map(run));
    window.slide(WINDOW.window_ms);
    assert_eq!(window.len(), 2);
}

#[test]
fn neither_order_nor_repetition_changes_the_totals() {
    let run = |id| execution(id, id % 3, &format!("SELECT sum(x) FROM t WHERE k = {id}"));
    let executions: Vec<Execution> = (0..20).map(run).collect();
    let twice = workload(executions.iter().rev().chain(&executions));
    assert_eq!(usage(&twice, WINDOW).unwrap(), totals(&executions));
    assert_eq!(totals(&executions).values().map(|block| block.executions).collect::<Vec<_>>(), [20]);
}

#[test]
fn failed_and_unfinished_runs_are_listed_and_earn_nothing_until_an_end_arrives() {
    let ended = |id, status| Execution { status, ..execution(id, 0, "SELECT max(x) FROM t") };
    let runs = [ended(1, Status::Failed), ended(2, Status::Unfinished), ended(2, Status::Succeeded)];
    let counts = |workload: Workload| (workload.len(), workload.queries());
    assert_eq!(counts(workload(&runs[..2])), (2, 0));
    assert_eq!(counts(workload(&runs)), (2, 1));
    assert_eq!(counts(workload(runs.iter().rev())), (2, 1));
}

#[test]
fn a_filter_whose_constant_varies_becomes_a_key_and_one_that_never_does_stays() {
    let report = |year| format!("SELECT avg(price) FROM sales WHERE yr = {year} AND status = 'paid'");
    check_offers(
        &[2023, 2024].map(report),
        "SELECT yr, count(price) AS count_price, sum(price) AS sum_price FROM sales t1 \
         WHERE `status` = 'paid' GROUP BY yr",
    );
    assert!(candidates(&[2023, 2024].map(report)).iter().all(|sql| !sql.contains("202")));
}

#[test]
fn a_constant_seen_once_is_not_relied_on() {
    let offered = candidates(&["SELECT sum(price) FROM sales WHERE channel = 'web'".into()]);
    assert!(!offered.is_empty() && offered.iter().all(|sql| !sql.contains("web")), "{offered:#?}");
}

#[test]
fn near_candidates_are_merged() {
    let report = |measure| format!("SELECT store_id, {measure} FROM sales GROUP BY store_id");
    check_offers(
        &[vec![report("sum(price)"); 3], vec![report("max(qty)"); 3]].concat(),
        "SELECT store_id, max(qty) AS max_qty, sum(price) AS sum_price FROM sales t1 GROUP BY store_id",
    );
}

#[test]
fn the_fact_table_is_offered_grouped_by_its_join_keys() {
    let report =
        |brand| format!("SELECT sum(s.price) FROM sales s JOIN items i ON s.item_id = i.id WHERE i.brand = '{brand}'");
    check_offers(&["a", "b"].map(report), "SELECT item_id, sum(price) AS sum_price FROM sales t1 GROUP BY item_id");
}

#[test]
fn a_branch_of_a_union_is_offered_with_the_aggregation_above_it() {
    let report =
        "SELECT k, sum(q) FROM (SELECT id AS k, qty AS q FROM sales UNION ALL SELECT k, q FROM web) GROUP BY k";
    check_offers(&[report.into()], "SELECT `id`, sum(qty) AS sum_qty FROM sales t1 GROUP BY `id`");
}

#[test]
fn a_subquery_is_offered_as_its_distinct_keys() {
    let report = "SELECT t.region FROM stores t WHERE t.id IN (SELECT s.store_id FROM sales s)";
    check_offers(&[report.into()], "SELECT store_id FROM sales t1 GROUP BY store_id");
}

#[test]
fn timestamps_are_offered_by_the_day() {
    let report = |month| format!("SELECT count(*) FROM clicks WHERE ts >= TIMESTAMP '2024-0{month}-01 00:00:00'");
    check_offers(
        &[1, 2].map(report),
        "SELECT date_trunc('day', ts) AS of_ts, count(1) AS count_rows FROM clicks t1 GROUP BY date_trunc('day', ts)",
    );
}

#[test]
fn a_literal_free_subplan_with_a_window_is_offered_whole() {
    let report = |least| {
        format!(
            "SELECT * FROM (SELECT cust_id, rank() OVER (ORDER BY sum(qty)) AS place FROM sales GROUP BY cust_id)
             WHERE place > {least}"
        )
    };
    let offered = candidates(&[1, 2].map(report));
    assert!(offered.iter().any(|sql| sql.contains("rank() OVER") && !sql.contains("WHERE")), "{offered:#?}");
}

#[test]
fn the_baselines_take_exact_repeats_or_the_union_of_all_filters() {
    let runs = [1, 2, 2].map(|store| format!("SELECT sum(qty) FROM sales WHERE store_id = {store}"));
    assert_eq!(candidates_by(&runs, exact_repeats), ["SELECT sum(qty) AS sum_qty_0 FROM sales t1 WHERE store_id = 2"]);
    assert_eq!(
        candidates_by(&runs, filter_unions),
        [
            "SELECT store_id, sum(qty) AS sum_qty FROM sales t1 WHERE ((store_id = 1) OR (store_id = 2)) GROUP BY store_id"
        ]
    );
}

#[test]
fn a_join_that_multiplies_rows_is_written_last() {
    let report = "SELECT sum(a.x), sum(b.x), sum(c.x) FROM a JOIN b ON a.kind = b.kind
        JOIN c ON c.a1 = a.k1 AND c.a2 = a.k2 AND c.b1 = b.k1 AND c.b2 = b.k2";
    let offered = candidates(&[report.into()]);
    let all_three: Vec<&String> = offered.iter().filter(|sql| sql.contains(" t3 ")).collect();
    let starts_with_the_loose_join = |sql: &&String| !sql.contains(" c t1 ") && !sql.contains(" c t2 ");
    assert!(!all_three.is_empty() && !all_three.iter().any(starts_with_the_loose_join), "{all_three:#?}");
}

#[test]
fn a_report_whose_measure_changes_gets_the_measures_that_other_queries_use() {
    let report = |measure| format!("SELECT store_id, {measure} FROM sales GROUP BY store_id");
    let has = |statements: &[String], parts: [&str; 2]| {
        candidates(statements).iter().any(|sql| parts.iter().all(|part| sql.contains(part)))
    };
    let other = "SELECT max(tax) FROM sales".to_owned();
    let changing = [report("sum(price)"), report("sum(cost)"), other.clone()];
    assert!(has(&changing, ["sum(tax)", "GROUP BY store_id"]));
    let settled = [vec![report("sum(price)"); 3], vec![report("sum(cost)"); 3], vec![other]].concat();
    assert!(!has(&settled, ["sum(tax)", "GROUP BY store_id"]));
}

#[test]
fn a_constant_is_trusted_less_where_other_queries_vary_it() {
    let odds = |other_years: [i32; 3]| {
        let fixed = vec!["SELECT sum(qty) FROM sales WHERE yr = 2024".to_owned(); 3];
        let others = other_years.map(|year| format!("SELECT k, max(qty) FROM sales WHERE yr > {year} GROUP BY k"));
        let templates = templates_of(&[fixed, others.to_vec()].concat());
        let statistics = Statistics::gather(&templates, Churn::default());
        let offered = generalized(&templates, &statistics, f64::INFINITY);
        let view = offered.iter().find(|view| view.sql.ends_with("yr = 2024")).unwrap();
        LiteralOdds::learn(&templates).in_view(view, &statistics).share(&templates[0])
    };
    assert!(odds([2021, 2022, 2023]) < odds([2021; 3]) && odds([2021; 3]) < 1.0);
}

#[test]
fn a_query_counts_once_however_many_routes_report_it() {
    let logged = |id, start_ms| Execution { start_ms, ..execution(id, 0, "SELECT max(x) FROM db.t") };
    let told = |id, start_ms, route| Execution {
        plan: ReportedPlan::Text { route, tables: Vec::new() },
        description: "select MAX(x) from t".into(),
        ..logged(id, start_ms)
    };
    let (lineage, server) = (TextRoute::OpenLineage, TextRoute::KyuubiServer);
    // Two runs at once that all routes saw, one that the log lacks, and one that only Kyuubi saw.
    let mut reports = vec![logged(0, 0), logged(1, 10), told(-1, 0, lineage), told(-2, 10, lineage)];
    reports.extend([told(-3, 5, server), told(-4, 9, server), told(-5, 20, lineage), told(-6, 20, server)]);
    reports.push(told(-7, 60_000, server));
    for _ in 0..reports.len() {
        reports.rotate_left(1);
        let mut growing = Workload::default();
        for report in reports.iter().chain(&reports) {
            growing.add(Observation::of_execution(report, &Schema::default()));
            growing.slide(DAY_MS);
        }
        let mut listed: Vec<_> = reports.iter().map(|e| Observation::of_execution(e, &Schema::default())).collect();
        Observation::settle(&mut listed);
        assert_eq!((growing.len(), growing.queries(), listed.len()), (4, 4, 4));
    }
}

#[test]
fn light_templates_are_sampled_and_keep_their_weight_and_heavy_ones_all_stay() {
    let report = |id: i64| Execution {
        task_ms: if id < 10 { 1e9 } else { 1000.0 },
        ..execution(id, 0, &format!("SELECT max(x) FROM t{id}"))
    };
    let reports: Vec<Execution> = (0..5_000).map(report).collect();
    let all = totals(&reports);
    let one_run = totals(&reports[..1]).values().next().unwrap().frequency;
    assert_eq!(all.len(), 1_000);
    assert!(totals(&reports[..10]).iter().all(|(template, usage)| all.get(template) == Some(usage)));
    let runs: f64 = all.values().map(|usage| usage.frequency / one_run).sum();
    assert!((4_500.0..5_500.0).contains(&runs), "{runs}");
}

#[test]
fn a_query_that_the_log_and_the_listener_spell_differently_is_one_template() {
    let logged = execution(0, 0, "SELECT max(s.x) FROM db.s s LEFT ANTI JOIN db.r r ON s.id = r.sale");
    let heard = |id, sql: &str| Execution {
        plan: ReportedPlan::Listener {
            json: "null".into(),
            views_used: vec!["mv".into()],
            writes: None,
            withheld: false,
        },
        ..execution(id, 1, sql)
    };
    let twin = heard(1, "SELECT max(x) FROM db.s s WHERE s.id NOT IN (SELECT sale FROM db.r)");
    let other = heard(2, "SELECT min(x) FROM db.s s WHERE s.id NOT IN (SELECT sale FROM db.r)");
    let mut window = workload([&logged, &twin, &other]);
    let plain_times = |window: &Workload| window.uses().templates.values().filter_map(|runs| runs.plain_ms).count();
    assert_eq!(plain_times(&window), 0);
    window.slide(WINDOW.window_ms);
    assert_eq!((plain_times(&window), window.uses().templates.len()), (1, 2));
}
