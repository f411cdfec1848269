//! Views for filters on dates and totals whose bounds vary.

use precast_plan::{Matcher, Query};

use crate::everyday::{offered_for, schema};

/// Those that are offered after runs with the values `seen`, and that answer a run with `next`.
fn serving(sql: &str, seen: &[&str], next: &str) -> Vec<String> {
    let sites = Query::of_sql(&sql.replace('?', next), &schema()).unwrap().sites();
    let mut found = offered_for(&seen.iter().map(|value| sql.replace('?', value)).collect::<Vec<_>>());
    found.retain(|view| sites.iter().any(|site| Matcher::new(&site.block).answer(&view.block).is_some()));
    found.iter().map(|view| view.sql.replace("t1.", "").replace('`', "")).collect()
}

#[test]
fn a_date_whose_bounds_start_months_is_also_offered_by_month_and_by_year() {
    let sql = "SELECT sum(ms) FROM events WHERE day >= DATE '?'";
    let keys = |next| {
        let views = serving(sql, &["2023-01-01", "2024-01-01"], next);
        ["GROUP BY day", "trunc(day, 'month')", "trunc(day, 'year')"].map(|key| views.iter().any(|v| v.contains(key)))
    };
    assert_eq!(keys("2025-01-01"), [true, true, true]);
    assert_eq!(keys("2025-02-01"), [true, true, false]);
    assert_eq!(keys("2025-02-02"), [true, false, false]);
}

#[test]
fn a_test_of_a_total_that_varies_little_stays_in_the_view_with_a_margin() {
    let sql = "SELECT user, sum(ms) total FROM events GROUP BY user HAVING total > ?";
    let is_banded = |seen: &[&str], next| serving(sql, seen, next).iter().any(|view| view.contains("WHERE"));
    let narrow = ["1010", "1000", "1020"];
    assert!(is_banded(&narrow, "990") && is_banded(&narrow, "5000"));
    assert!(!is_banded(&narrow, "900"));
    assert!(!is_banded(&["1000", "200", "3000"], "1000"));
}
