use crate::query;

const BASE: &str = "SELECT i.brand, sum(s.qty) FROM sales s JOIN items i ON s.item_id = i.item_id
    WHERE s.channel = 'web' AND s.qty > 3 GROUP BY i.brand";

/// Whether the exact and the literal-free fingerprints are equal.
#[track_caller]
fn check(one: &str, other: &str, expected: (bool, bool)) {
    let (one, other) = (query(one).root.fingerprints, query(other).root.fingerprints);
    assert_eq!((one.exact == other.exact, one.template == other.template), expected);
}

#[test]
fn aliases_and_the_order_of_joins_and_predicates_change_neither() {
    let respelled = "select SUM(x.QTY) total, BRAND b from ITEMS, sales x
        where 3 < qty and items.item_id = x.item_id and 'web' = channel group by 2";
    check(BASE, respelled, (true, true));
}

#[test]
fn literals_change_only_the_exact_one() {
    check(BASE, &BASE.replace("'web'", "'Web'"), (false, true));
    check(BASE, &BASE.replace("> 3", "> 4"), (false, true));
    check(BASE, &BASE.replace("= 'web'", "IN ('web', 'phone')"), (false, true));
}

#[test]
fn another_meaning_changes_both() {
    for (from, to) in [("> 3", ">= 3"), ("sum", "max"), (" JOIN", " LEFT JOIN"), ("s.item_id", "s.store_id")] {
        check(BASE, &BASE.replace(from, to), (false, false));
    }
}

#[test]
fn the_sides_of_a_self_join_are_told_apart_by_their_roles() {
    let sql = |selected, filtered| {
        format!("SELECT {selected}.id FROM sales a JOIN sales b ON a.cust_id = b.cust_id WHERE {filtered}.qty = 4")
    };
    check(&sql("a", "b"), &sql("b", "a"), (true, true));
    check(&sql("a", "b"), &sql("a", "a"), (false, false));
}

#[test]
fn the_branches_of_a_union_may_swap() {
    let (sold, returned) = ("SELECT id AS k, qty AS q FROM sales", "SELECT sale_id AS k, qty AS q FROM returns");
    let sql = |first, second| format!("SELECT k, sum(q) FROM ({first} UNION ALL {second}) GROUP BY k");
    check(&sql(sold, returned), &sql(returned, sold), (true, true));
}

/// Checkpoints hold fingerprints, so a change here needs a migration.
#[test]
fn the_hash_is_the_same_in_every_release() {
    let fingerprints = query(BASE).root.fingerprints;
    assert_eq!(
        format!("{:016x} {:016x}", fingerprints.exact, fingerprints.template),
        "8759d16e76068b11 9883da2032822366"
    );
}
