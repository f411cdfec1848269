//! What plan text says of writes and partitions. The arguments are those that Spark 3.5 prints.

use precast_plan::WriteMode::{self, Append, Partitions, Whole};
use precast_plan::{Execution, Kind, Query, ReportedPlan, ReportedWrite, Schema, Write};

use crate::plan_text::{PLAN, execution, read};

const NAME: &str = "`spark_catalog`.`shop`.`sales`, org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
const FILES: &str = "Execute InsertIntoHadoopFsRelationCommand";
const LAMBDA: &str = "org.apache.spark.sql.execution.datasources.v2.DataSourceV2Strategy$$Lambda$4430/0x07fe@2996e45c";

fn command(name: &str, arguments: &str) -> String {
    format!("== Physical Plan ==\n{name} (1)\n\n\n(1) {name}\nArguments: {arguments}\n")
}

#[track_caller]
fn check(name: &str, arguments: &str, table: &str, mode: WriteMode) {
    let write = read(&command(name, arguments)).unwrap().written.unwrap();
    assert_eq!((&*write.table, write.mode), (table, mode));
}

#[test]
fn files() {
    let insert = |spec, options, mode| format!("hdfs://nn/sales, {spec}false, [day#1], Parquet, [{options}], {mode}");
    let by_name = |spec, mode| format!("{}, {NAME}, [qty, day]", insert(spec, "path=hdfs://nn/sales", mode));
    check(FILES, &by_name("", "Append"), "shop.sales", Append);
    check(FILES, &by_name("", "Overwrite"), "shop.sales", Whole);
    check(FILES, &by_name("[day=2026-01-02], ", "Overwrite"), "shop.sales", Partitions);
    let path = "parquet.`hdfs://nn/sales`";
    check(FILES, &insert("", "partitionOverwriteMode=dynamic", "Overwrite"), path, Partitions);
    check(FILES, "hdfs://nn/sales/day=2026-03-03, false, Parquet, [], Overwrite, [id]", path, Partitions);
    check("TruncateTableCommand", "`shop`.`sales`, Map(day -> 2026-01-01)", "shop.sales", Partitions);
    check("TruncateTableCommand", "`shop`.`sales`", "shop.sales", Whole);
}

#[test]
fn hive() {
    for (flags, mode) in [("[day=None], false", Append), ("[day=None], true", Partitions), ("true", Whole)] {
        check("Execute InsertIntoHiveTable", &format!("{NAME}, {flags}, false, [qty, day]"), "shop.sales", mode);
    }
}

#[test]
fn iceberg() {
    let write = format!("{LAMBDA}, IcebergWrite(table=lake.db.sales, format=PARQUET)");
    let modes = [("AppendData", Append), ("OverwritePartitionsDynamic", Partitions), ("OverwriteByExpression", Whole)];
    modes.into_iter().for_each(|(name, mode)| check(name, &write, "lake.db.sales", mode));
    check("DeleteFromTable", &format!("lake.db.sales, [day = 20455], {LAMBDA}"), "lake.db.sales", Partitions);
}

#[test]
fn delta() {
    let table = "DeltaTableV2(org.apache.spark.sql.SparkSession@658f8e21,hdfs://nn/sales";
    let entry = "Some(CatalogTable(\nCatalog: spark_catalog\nDatabase: shop\nTable: sales\nProvider: delta))";
    let path = "delta.`hdfs://nn/sales`";
    check("AppendDataExecV1", &format!("{table},{entry}"), "shop.sales", Append);
    check("OverwriteByExpressionExecV1", &format!("{table},None,None,None,Map())"), path, Whole);
    check("UpdateCommand", "Delta[version=6, hdfs://nn/sales], [7, day#3], (qty#2 = 1)", path, Partitions);
    let save = "org.apache.spark.sql.delta.sources.DeltaDataSource@34e7, [replacewhere=day='1', path=hdfs://nn/sales]";
    check("SaveIntoDataSourceCommand", &format!("{save}, Overwrite"), path, Partitions);
}

#[test]
fn only_commands_that_replace_whole_files_of_a_lake_table_keep_the_old_ones() {
    let keeps = |name, arguments: &str| read(&command(name, arguments)).unwrap().written.unwrap().keeps_files;
    let iceberg = "IcebergWrite(table=lake.db.sales, format=PARQUET)";
    let found = ["ReplaceData", "WriteDelta", "OverwritePartitionsDynamic"].map(|name| keeps(name, iceberg));
    assert_eq!(found, [true, false, false]);
    assert!(keeps("Execute UpdateCommand", "Delta[version=6, hdfs://nn/sales], [7, day#3], (qty#2 = 1)"));
    let reported = r#"{"table": "t", "mode": "partitions", "keeps_files": true, "replaced_rows": 70}"#;
    let write = Write::of_report(&serde_json::from_str(reported).unwrap()).unwrap();
    assert_eq!((write.keeps_files, write.rows), (true, Some(70.0)));
}

#[test]
fn a_scan_without_types_has_those_that_its_sums_show() {
    let text = "== Physical Plan ==\nHashAggregate (3)\n+- HashAggregate (2)\n   +- BatchScan lake.db.sales (1)\n\n\n\
        (1) BatchScan lake.db.sales\nOutput [5]: [a#1, b#2, c#3, d#4, e#5]\n\n\
        (2) HashAggregate\nInput [5]: [a#1, b#2, c#3, d#4, e#5]\nKeys: []\n\
        Functions [5]: [partial_avg(UnscaledValue(a#1)), partial_sum(b#2), partial_sum(c#3), partial_sum(d#4), partial_avg(e#5)]\n\
        Aggregate Attributes [8]: [sum#11, count#12L, sum#13, isEmpty#14, sum#15L, sum#16, sum#17, count#18L]\n\
        Results [1]: [sum#21]\n\n\
        (3) HashAggregate\nInput [1]: [sum#21]\nKeys: []\nFunctions [1]: [sum(d#4)]\n\
        Aggregate Attributes [1]: [sum(d#4)#31]\nResults [1]: [sum(d#4)#31 AS d#32]\n";
    let query = read(text).unwrap();
    let kinds: Vec<Kind> = query.root.inputs[0].source.table().unwrap().columns.values().copied().collect();
    assert_eq!(kinds, [Kind::Decimal, Kind::Decimal, Kind::Integer, Kind::Unknown, Kind::Unknown]);
}

#[test]
fn the_result_of_a_command_is_no_second_write() {
    let text = format!("== Physical Plan ==\nCommandResult <empty>\n   +- Execute InsertIntoHiveTable {NAME}, false");
    assert_eq!(read(&text).unwrap().written, None);
}

#[test]
fn the_listeners_report() {
    let of = |json| Write::of_report(&serde_json::from_str::<ReportedWrite>(json).unwrap()).map(|w| (w.table, w.mode));
    assert_eq!(of(r#"{"table": "spark_catalog.Shop.sales", "mode": "append"}"#), Some(("shop.sales".into(), Append)));
    let by_path = r#"{"table": null, "paths": ["s3a://b/sales/day=1/"], "mode": "whole"}"#;
    assert_eq!(of(by_path), Some(("files.`s3a://b/sales`".into(), Partitions)));
    assert_eq!(of(r#"{"table": "t", "mode": "of a later release"}"#), Some(("t".into(), Whole)));
    assert_eq!(of(r#"{"table": null, "paths": [], "mode": "whole"}"#), None);
}

#[test]
fn partition_columns_are_those_that_the_files_lack() {
    let columns = |query: Query| query.root.inputs[0].source.table().unwrap().partition_by.join(",");
    let partitioned =
        PLAN.replace("Output [3]: [store#1, channel#2, price#3]", "Output [4]: [store#1, channel#2, price#3, Day#9]");
    assert_eq!(columns(read(&partitioned).unwrap()), "day");
    assert_eq!(columns(read(PLAN).unwrap()), "");
    assert_eq!(columns(read(&partitioned.replace(",price:decimal(7,2)>", ",pri...")).unwrap()), "");
    let hive = format!(
        "== Physical Plan ==\nScan hive spark_catalog.shop.sales [qty#1], HiveTableRelation [{NAME}, \
         Data Cols: [qty#1], Partition Cols: [day#2, hour#3]], [isnotnull(day#2), (day#2 >= 2026-01-01)]"
    );
    assert_eq!(columns(read(&hive).unwrap()), "day,hour");
}

#[test]
fn the_listener_names_the_partition_columns_and_counts_those_read() {
    let json = r#"{"nodes": [{"op": "scan", "name_parts": ["shop", "sales"], "partition_by": ["Day"], "partitions": 7,
        "output": [{"id": 1, "name": "Day", "type": "date"}]}]}"#;
    let plan = ReportedPlan::Listener { json: json.into(), views_used: Vec::new(), writes: None, withheld: false };
    let query = Query::of_execution(&Execution { plan, ..execution("", "", Vec::new()) }, &Schema::default()).unwrap();
    let table = query.root.inputs[0].source.table().unwrap();
    assert_eq!((table.partition_by.join(","), table.partitions_read), ("day".to_owned(), Some(7.0)));
}
