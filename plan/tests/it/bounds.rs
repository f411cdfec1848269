//! Moving a filter's constant, and moving the filter out of a grouping.

use precast_plan::{Literal, Query};

use crate::query;

#[test]
fn a_constant_moves_by_units_of_its_own_type_and_scale() {
    let moved = |from: Literal, by: i64| from.with_units(from.units()? + by)?.as_text().map(str::to_owned);
    let (date, number) = (|text: &str| Literal::Date(text.into()), |text: &str| Literal::Number(text.into()));
    assert_eq!(moved(date("2024-02-28"), 1).unwrap(), "2024-02-29");
    assert_eq!(moved(date("2024-01-01"), -1).unwrap(), "2023-12-31");
    assert_eq!(moved(date("9999-12-31"), 1), None);
    assert_eq!(moved(number("0.05"), -7).unwrap(), "-0.02");
    assert_eq!(moved(number("99"), 1).unwrap(), "100");
    assert_eq!(moved(number("1e3"), 1), None);
}

#[test]
fn a_range_on_a_dimension_leaves_a_grouping_whose_key_picks_a_row_of_it() {
    let is_lifted = |key: &str, filter: &str| {
        let Query { mut root, .. } = query(&format!(
            "SELECT {key}, count(*) n FROM sales s JOIN items i ON s.item_id = i.item_id
             WHERE {filter} GROUP BY {key} HAVING n > 4"
        ));
        for grouped in std::sync::Arc::make_mut(&mut root).inputs[0].source.blocks_mut() {
            for input in &mut grouped.inputs {
                input.rows = Some(if input.source.table().unwrap().name.ends_with("sales") { 1e6 } else { 1e3 });
            }
        }
        root.lifted().is_some()
    };
    assert!(is_lifted("s.item_id", "i.category IN ('a', 'b')"));
    assert!(!is_lifted("s.channel", "i.category IN ('a', 'b')"));
    assert!(!is_lifted("s.item_id", "s.qty IN (1, 2)"));
}
