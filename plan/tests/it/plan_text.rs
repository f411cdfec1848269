//! Plan text that is odd or damaged. `tests/test_plans.py` reads what real Spark prints.

use precast_plan::{Execution, ExecutionKey, MeasuredOperator, Query, ReportedPlan, Schema, Status, Unread};

use crate::printed;

pub const PLAN: &str = "== Physical Plan ==
HashAggregate (5)
+- Exchange (4)
   +- HashAggregate (3)
      +- Filter (2)
         +- Scan parquet spark_catalog.shop.sales (1)


(1) Scan parquet spark_catalog.shop.sales
Output [3]: [store#1, channel#2, price#3]
Batched: true
Location: InMemoryFileIndex [hdfs://namenode/sales]
ReadSchema: struct<store:int,channel:string,price:decimal(7,2)>

(2) Filter
Input [3]: [store#1, channel#2, price#3]
Condition : (isnotnull(channel#2) AND (channel#2 = web))

(3) HashAggregate
Input [2]: [store#1, price#3]
Keys [1]: [store#1]
Functions [1]: [partial_sum(UnscaledValue(price#3))]
Aggregate Attributes [1]: [sum#7L]
Results [2]: [store#1, sum#8L]

(4) Exchange
Input [2]: [store#1, sum#8L]
Arguments: hashpartitioning(store#1, 4), ENSURE_REQUIREMENTS, [plan_id=9]

(5) HashAggregate
Input [2]: [store#1, sum#8L]
Keys [1]: [store#1]
Functions [1]: [sum(UnscaledValue(price#3))]
Aggregate Attributes [1]: [sum(UnscaledValue(price#3))#5L]
Results [2]: [store#1, MakeDecimal(sum(UnscaledValue(price#3))#5L,17,2) AS total#4]

";

pub fn execution(text: &str, description: &str, operators: Vec<MeasuredOperator>) -> Execution {
    Execution {
        key: ExecutionKey::default(),
        root_execution_id: None,
        encloses_others: false,
        listed_rows: None,
        caller: Default::default(),
        spark_version: None,
        description: description.into(),
        start_ms: 0,
        duration_ms: None,
        status: Status::Succeeded,
        task_ms: 0.0,
        cpu_ms: None,
        stages: Vec::new(),
        plan: ReportedPlan::Physical { text: text.into(), operators },
    }
}

fn read_with(text: &str, description: &str, operators: Vec<MeasuredOperator>) -> Result<Query, Unread> {
    Query::of_execution(&execution(text, description, operators), &Schema::default())
}

pub fn read_under(text: &str, schema: &Schema) -> Result<Query, Unread> {
    Query::of_execution(&execution(text, "collect at report.py:7", Vec::new()), schema)
}

pub fn read(text: &str) -> Result<Query, Unread> {
    read_under(text, &Schema::default())
}

#[test]
fn what_the_optimizer_added_is_left_out() {
    assert_eq!(
        printed(&read(PLAN).unwrap()),
        "SELECT t1.store AS c0, sum(t1.price) AS c1 FROM shop.sales t1 WHERE t1.`channel` = 'web' GROUP BY t1.store"
    );
}

#[test]
fn a_scan_without_a_table_is_named_by_its_path_unless_that_was_cut() {
    let by_path = PLAN.replace("parquet spark_catalog.shop.sales", "parquet ");
    assert_eq!(read(&by_path).unwrap().root.tables(), ["parquet.`hdfs://namenode/sales`"].into());
    assert_eq!(read(&by_path.replace("/sales]", "/sa...]")).unwrap().root.tables(), [].into());
}

#[test]
fn an_unknown_operator_ends_a_block_and_keeps_what_is_below() {
    let query = read(&PLAN.replace("Filter", "VendorFilter")).unwrap();
    assert!(query.root.to_sql().unwrap_err().to_string().contains("VendorFilter"));
    assert_eq!(query.root.tables(), ["shop.sales"].into());
    assert!(query.sites().last().unwrap().block.to_sql().unwrap().contains("FROM shop.sales"));
}

#[test]
fn a_block_has_the_rows_and_the_time_of_its_operators() {
    let measured =
        [("HashAggregate", 6), ("Exchange", 12), ("HashAggregate", 12), ("Filter", 300), ("Scan parquet", 900)];
    let operators = measured.iter().enumerate().map(|(at, (name, rows))| MeasuredOperator {
        name: (*name).into(),
        children: (at + 1..measured.len()).take(1).collect(),
        rows: Some(*rows),
        task_ms: 10.0,
        ..MeasuredOperator::default()
    });
    let block = read_with(PLAN, "", operators.collect()).unwrap().root;
    assert_eq!(
        (block.inputs[0].rows, block.measured.joined_rows, block.measured.rows),
        (Some(900.0), Some(300.0), Some(6.0))
    );
    assert_eq!(block.measured.task_ms, 50.0);
}

#[test]
fn without_a_plan_the_description_is_read_where_it_is_sql() {
    assert_eq!(read_with("", "SELECT max(a) FROM db.t", Vec::new()).unwrap().root.tables(), ["db.t"].into());
    assert!(read("").is_err());
}

#[test]
fn a_plan_that_is_cut_or_lacks_a_character_gives_blocks_or_an_error() {
    let damaged = (0..PLAN.len()).flat_map(|at| [PLAN[..at].to_owned(), [&PLAN[..at], &PLAN[at + 1..]].concat()]);
    let (readable, unreadable): (Vec<_>, Vec<_>) = damaged.map(|text| read(&text)).partition(Result::is_ok);
    assert!(!readable.is_empty() && !unreadable.is_empty());
    assert!(unreadable.into_iter().all(|result| !result.unwrap_err().to_string().is_empty()));
}

/// Takes the operators above a scan of `s#1, m#2, d#3`, top first.
#[track_caller]
fn check_extended(operators: &[&str], expected: &str) {
    let scan = "FileScan parquet db.t[s#1,m#2,d#3] ReadSchema: struct<s:string,m:map<string,int>,d:date>";
    let lines =
        operators.iter().chain([&scan]).enumerate().map(|(depth, line)| format!("{}{line}\n", " ".repeat(depth)));
    let query = read(&format!("== Physical Plan ==\n{}", lines.collect::<String>())).unwrap();
    assert_eq!(printed(&query), format!("SELECT {expected} FROM db.t t1"));
}

#[test]
fn elements_intervals_and_padding_are_understood() {
    check_extended(&["Project [m#2[web] AS a#4, m#2[s#1] AS b#5]"], "t1.m['web'] AS c0, t1.m[t1.s] AS c1");
    check_extended(&["Project [year(d#3 + INTERVAL '3' MONTH) AS y#4]"], "year(t1.d + INTERVAL '3' MONTH) AS c0");
    check_extended(&["Project [static_invoke(CharVarcharCodegenUtils.readSidePadding(s#1, 8)) AS s#4]"], "t1.s AS c0");
}

#[test]
fn a_column_that_only_the_sort_needs_stays() {
    let plan = ["AdaptiveSparkPlan", "Project [s#1]", "Sort [d#3 ASC NULLS FIRST], true, 0", "Project [s#1, d#3]"];
    check_extended(&plan, "t1.s AS c0, t1.d AS c1");
}

#[test]
fn the_check_above_a_rewritten_query_changes_nothing() {
    let plan = ["CheckViews", "AdaptiveSparkPlan", "CollectLimit 5", "Project [s#1]"];
    check_extended(&plan, "t1.s AS c0");
}

#[test]
fn a_listeners_plan_gives_the_same_for_elements_padding_and_order() {
    let json = r#"{"nodes":[
        {"op":"scan","name_parts":["db","t"],"output":[{"id":1,"name":"s","type":"string"},
            {"id":2,"name":"m","type":"map<string,int>"},{"id":3,"name":"d","type":"date"}]},
        {"op":"project","inputs":[0],"output":[{"id":4,"name":"s","type":"string"},{"id":5,"name":"a","type":"int"},
            {"id":3,"name":"d","type":"date"}],"columns":[{"opaque":"StaticInvoke","args":[{"col":1},{"lit":"8"}]},
            {"opaque":"GetMapValue","args":[{"col":2},{"lit":"'web'"}]},{"col":3}]},
        {"op":"sort","inputs":[1]},
        {"op":"project","inputs":[2],"output":[{"id":4,"name":"s","type":"string"}],"columns":[{"col":4}]}]}"#;
    let plan = ReportedPlan::Listener { json: json.into(), views_used: Vec::new(), writes: None, withheld: false };
    let query = Query::of_execution(&Execution { plan, ..execution("", "", Vec::new()) }, &Schema::default()).unwrap();
    assert_eq!(printed(&query), "SELECT t1.s AS c0, t1.m['web'] AS c1, t1.d AS c2 FROM db.t t1");
}

#[test]
fn the_broadcast_tells_not_in_from_not_exists() {
    let joined = |flag: &str| {
        let scan = |id: u32, table: &str| {
            format!("({id}) Scan parquet shop.{table}\nOutput [1]: [k#{id}]\nReadSchema: struct<k:int>\n\n")
        };
        let text = format!(
            "== Physical Plan ==
BroadcastHashJoin LeftAnti BuildRight (4)
:- Scan parquet shop.a (1)
+- BroadcastExchange (3)
   +- Scan parquet shop.b (2)


{}{}(3) BroadcastExchange
Input [1]: [k#2]
Arguments: HashedRelationBroadcastMode(List(cast(input[0, int, true] as bigint)),{flag}), [plan_id=9]

(4) BroadcastHashJoin
Left keys [1]: [k#1]
Right keys [1]: [k#2]
Join type: LeftAnti
Join condition: None

",
            scan(1, "a"),
            scan(2, "b")
        );
        printed(&Query::of_execution(&execution(&text, "", Vec::new()), &Schema::default()).unwrap())
    };
    assert_eq!(["true", "false"].map(|flag| joined(flag).contains("IS NULL")), [true, false]);
}
