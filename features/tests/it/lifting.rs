//! Views of nested blocks whose constants vary from run to run.

use precast_features::Candidate;
use precast_plan::{Matcher, Query, Site};

use crate::everyday::{offered_for, schema};

/// The views with a nested block that answer `sql` for a value that no run had.
fn nested_views(sql: &str) -> Vec<String> {
    let with = |value: u32| sql.replace('?', &value.to_string());
    let sites = Query::of_sql(&with(3), &schema()).unwrap().sites();
    let answers = |view: &Candidate| {
        sites.iter().flat_map(Site::forms).any(|block| Matcher::new(block).answer(&view.block).is_some())
    };
    let found = offered_for(&[with(1), with(2)]);
    let nested = found.iter().filter(|view| view.block.descendants().len() > 1 && answers(view));
    nested.map(|view| view.sql.replace("t1.", "").replace('`', "")).collect()
}

#[test]
fn a_varying_filter_becomes_a_key_and_a_test_of_the_total_stays() {
    let views = nested_views("SELECT country, sum(score) s FROM events WHERE ms = ? GROUP BY country HAVING s > 100");
    assert!(views.iter().any(|sql| sql.contains("GROUP BY country, ms") && sql.contains("> 100")), "{views:#?}");
    assert!(views.iter().all(|sql| !sql.contains("ms = ")), "{views:#?}");
}

#[test]
fn a_range_is_lifted_only_on_a_key() {
    let of = |keys| {
        nested_views(&format!(
            "SELECT max(n) FROM (SELECT {keys}, count(*) n FROM events WHERE ms > ? GROUP BY {keys})"
        ))
    };
    assert_eq!(of("country"), [""; 0]);
    assert!(of("country, ms").iter().any(|sql| sql.contains("max(")));
}

#[test]
fn a_filter_leaves_a_union_only_if_every_branch_has_it() {
    let of = |second| {
        nested_views(&format!(
            "SELECT count(*) FROM (SELECT country FROM events WHERE ms = ? UNION SELECT url FROM events WHERE {second})"
        ))
    };
    assert!(of("user = ?").iter().any(|sql| sql.contains("UNION ALL") && !sql.contains("WHERE")));
    assert_eq!(of("user > ?"), [""; 0]);
}

#[test]
fn a_filter_leaves_the_padded_side_only_if_the_join_repeats_it() {
    let side = |measure| format!("(SELECT ms, user, {measure} n FROM events WHERE ms = ? GROUP BY ms, user)");
    let joins = |on| {
        let (left, right) = (side("count(*)"), side("max(score)"));
        let views = nested_views(&format!("SELECT a.n, b.n FROM {left} a LEFT JOIN {right} b ON {on} WHERE a.n > 5"));
        views.iter().any(|sql| sql.contains("LEFT JOIN"))
    };
    assert_eq!([joins("a.user = b.user AND a.ms = b.ms"), joins("a.user = b.user")], [true, false]);
}

#[test]
fn two_blocks_with_parameters_of_their_own_are_not_joined_in_a_view() {
    let side = |measure| format!("(SELECT user, {measure} n FROM events WHERE ms = ? GROUP BY user)");
    let sql = format!("SELECT a.n FROM {} a JOIN {} b USING (user) WHERE a.n > 5", side("count(*)"), side("max(id)"));
    let views = nested_views(&sql);
    assert!(!views.is_empty() && views.iter().all(|sql| !sql.contains("JOIN")), "{views:#?}");
}

#[test]
fn a_report_whose_select_list_varies_keeps_all_of_its_nested_columns() {
    let report = |select: &str, ms: u32| {
        let keys = "ms, country, url, user";
        let side = |measure| format!("(SELECT {keys}, {measure} n FROM events WHERE ms = {ms} GROUP BY {keys})");
        let (left, right) = (side("count(*)"), side("max(id)"));
        format!("SELECT a.{select}, a.n FROM {left} a LEFT JOIN {right} b USING ({keys}) WHERE coalesce(b.n, 0) > 0")
    };
    let sites = Query::of_sql(&report("user", 3), &schema()).unwrap().sites();
    let answers = |view: &Candidate| {
        sites[0].forms().any(|block| Matcher::new(block).answer(&view.block).is_some()) && view.sql.contains("> 0")
    };
    assert!(offered_for(&[report("country", 1), report("url", 2)]).iter().any(answers));
}
