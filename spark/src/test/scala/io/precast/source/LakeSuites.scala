package io.precast.source

import org.apache.spark.SparkConf
import org.apache.spark.sql.Row
import org.apache.spark.sql.precast.Sessions

import io.precast.testing.{Lakes, SharedMemoryCatalog, ViewSuite}
import io.precast.view.Definition

/** A view over a lake table is used for the state that it was built from, and for no other. */
private[source] abstract class LakeSuite extends ViewSuite {
  protected def table: String

  protected def storage: String

  /** What `VERSION AS OF` takes for the current state. */
  protected def currentVersion: Long

  protected def compact(): Unit

  protected def rollBack(version: Long): Unit

  protected def totals(from: String = table): String =
    s"SELECT day, sum(qty) AS qty FROM $from GROUP BY day"

  protected def createTableAndView(): Unit = run(
    s"CREATE TABLE $table (day int, qty int) $storage",
    s"INSERT INTO $table VALUES (1, 1), (1, 2), (2, 3)",
    s"CREATE MATERIALIZED VIEW mv AS ${totals()}")

  test("each change is made up for, and then refreshed by the cheapest method") {
    createTableAndView()
    assert(check(s"SELECT sum(qty) FROM $table WHERE day = 1", "mv") == Seq(Row(3L)))
    Seq(
      s"INSERT INTO $table VALUES (2, 4), (NULL, 5)" -> "merge",
      s"DELETE FROM $table WHERE qty IN (2, 5)" -> "partitions"
    ).foreach { case (change, method) =>
      run(change)
      checkStale(spark.sql(totals()))
      check(totals(), "mv")
      assert(refresh().startsWith(method))
    }
  }

  test("SYNC probes a view of it, and times a witness") {
    run(
      s"CREATE TABLE $table (day int, qty int) $storage",
      s"INSERT INTO $table SELECT id % 2, hash(id) FROM range(2000)")
    checkMeasuring(totals(), s"SELECT sum(qty) FROM $table WHERE day = 1")
  }

  test("a compaction leaves the view fresh, and a rollback does not") {
    createTableAndView()
    val first = currentVersion
    run(s"INSERT INTO $table VALUES (1, 4)", "REFRESH MATERIALIZED VIEW mv")
    val (before, built) = (currentVersion, view("mv").data.get)
    compact()
    assert(currentVersion != before)
    assert(reason(totals()) == "it answers a part of the query")
    refresh()
    assert(view("mv").location.contains(built.location))
    assert(view("mv").data.get.sources != built.sources)
    rollBack(first)
    assert(checkStale(spark.sql(totals())) == Seq(Row(1, 3L), Row(2, 3L)))
    assert(reason(s"SELECT sum(qty) FROM $table WHERE day = 2") == "it answers a part of the query")
    assert(refresh().startsWith("partitions"))
  }

  test("a build reads the snapshot that it records, whatever is committed meanwhile") {
    createTableAndView()
    val pinned = Definition.analyze(spark, totals(), trusted = true).pinned
    run(s"INSERT INTO $table VALUES (3, 4)")
    set("rewrite.enabled" -> "false")
    assert(Sessions.dataFrame(spark, pinned.plan).collect().length == 2)
  }

  test("a plan that makes up for changes reads one state, whatever is committed meanwhile") {
    createTableAndView()
    run(s"DELETE FROM $table WHERE qty = 2")
    val planned = spark.sql(totals())
    assert(viewsIn(planned) == Set("mv"))
    run(s"INSERT INTO $table VALUES (1, 10), (2, 10)")
    assert(planned.collect().toSet == Set(Row(1, 1L), Row(2, 3L)))
  }

  test("a DataFrame that was made before a change gives what it gives without views") {
    createTableAndView()
    val held = spark.table(table)
    run(s"INSERT INTO $table VALUES (3, 4)")
    checkStale(held.groupBy("day").sum("qty"))
  }

  test("a view's tolerance is for no write") {
    run("CREATE TABLE plain USING parquet AS SELECT 1 AS qty")
    run(
      "CREATE MATERIALIZED VIEW lax TOLERANCE '1h' AS SELECT sum(qty) AS qty, count(*) AS n FROM plain")
    run("INSERT OVERWRITE plain VALUES (7)")
    val (query, copy) =
      ("SELECT 1 AS day, sum(qty) AS qty FROM plain", table.replace("sales", "copy"))
    assert(rows(query) == Seq(Row(1, 1L)))
    run(s"CREATE TABLE $copy $storage AS $query", s"INSERT INTO $copy $query")
    spark.sql(query).writeTo(copy).append()
    run(s"MERGE INTO $copy USING ($query) ON false WHEN NOT MATCHED THEN INSERT *")
    assert(rows(s"TABLE $copy") == Seq.fill(4)(Row(1, 7L)))
  }

  test("a view fills a column that is NOT NULL") {
    createSales()
    val (query, copy) =
      ("SELECT item_id, count(*) AS n FROM sales GROUP BY 1", table.replace("sales", "copy"))
    run(
      s"CREATE MATERIALIZED VIEW mv AS $query",
      s"CREATE TABLE $copy (day int, n long NOT NULL) $storage")
    run(s"INSERT INTO $copy $query")
    assert(rows(s"TABLE $copy").size == 5)
    assert(rows("SHOW MATERIALIZED VIEWS").head.getAs[Long]("uses") > 0)
  }

  test("time travel and a table that was replaced or made again get no view") {
    createTableAndView()
    val before = currentVersion
    run(s"INSERT INTO $table VALUES (3, 4)", "REFRESH MATERIALIZED VIEW mv")
    assert(check(totals(s"$table VERSION AS OF $before")).size == 2)
    run(s"CREATE OR REPLACE TABLE $table (day int, qty int) $storage")
    run(s"INSERT INTO $table VALUES (1, 9)")
    assert(checkStale(spark.sql(totals())) == Seq(Row(1, 9L)))
    refresh()
    run(s"DROP TABLE $table", s"CREATE TABLE $table (day int, qty int) $storage")
    run(s"INSERT INTO $table VALUES (5, 5)", s"INSERT INTO $table VALUES (6, 6)")
    check(totals())
  }
}

class IcebergSuite extends LakeSuite {
  override protected def lakes: Set[String] = Lakes.Iceberg

  override protected def configure(conf: SparkConf): SparkConf = Lakes.iceberg(conf, root)

  override protected def table: String = s"lake.$database.`web sales`"

  override protected def storage: String = "USING iceberg PARTITIONED BY (day)"

  override protected def currentVersion: Long =
    rows(s"SELECT snapshot_id FROM $table.refs WHERE name = 'main'").head.getLong(0)

  override protected def compact(): Unit =
    run(
      s"CALL lake.system.rewrite_data_files(table => '$table', options => map('rewrite-all', 'true'))")

  override protected def rollBack(version: Long): Unit =
    run(s"CALL lake.system.rollback_to_snapshot('$table', ${version}L)")

  test("a branch gets no view, and a commit to it does not touch the main line") {
    createTableAndView()
    run(s"ALTER TABLE $table CREATE BRANCH audit", s"INSERT INTO $table.branch_audit VALUES (3, 4)")
    assert(check(totals(s"$table.branch_audit")).size == 3)
    assert(reason(totals()) == "it answers a part of the query")
  }

  test("days of a timestamp bound the changes, also with delete files and after a new spec") {
    run(
      s"""CREATE TABLE $table (ts timestamp, qty int) USING iceberg PARTITIONED BY (days(ts))
          TBLPROPERTIES ('format-version' = 2, 'write.delete.mode' = 'merge-on-read')""",
      s"""INSERT INTO $table VALUES (TIMESTAMP '2026-03-01 23:59:59', 1),
          (TIMESTAMP '2026-03-02 00:00:00', 2), (TIMESTAMP '2026-03-02 23:59:59', 3)""",
      s"CREATE MATERIALIZED VIEW mv AS SELECT ts, sum(qty) AS qty FROM $table GROUP BY ts",
      s"DELETE FROM $table WHERE qty = 2"
    )
    def until(time: String) = s"SELECT sum(qty) FROM $table WHERE ts <= TIMESTAMP '$time'"
    assert(reason(until("2026-03-01 23:59:59")) == "it answers a part of the query")
    assert(reason(until("2026-03-02 00:00:00")).contains("changed partitions"))
    assert(check(until("2026-03-03"), "mv") == Seq(Row(4L)))
    assert(refresh().startsWith("partitions"))
    run(s"ALTER TABLE $table DROP PARTITION FIELD days(ts)")
    run(s"INSERT INTO $table VALUES (TIMESTAMP '2026-03-01 01:00:00', 7)")
    assert(check(until("2026-03-01 23:59:59"), "mv") == Seq(Row(8L)))
  }

  test("the cost check knows which partitions a query would skip") {
    run(
      s"CREATE TABLE $table (day int, qty int) $storage",
      s"INSERT INTO $table SELECT sign(id), hash(id) FROM range(20000)",
      s"CREATE MATERIALIZED VIEW mv AS SELECT day, qty % 2000 AS rest, count(*) FROM $table GROUP BY 1, 2"
    )
    set("rewrite.costCheck" -> "true")
    def counted(days: String) =
      s"SELECT qty % 2000, count(*) FROM $table WHERE day $days GROUP BY 1"
    Seq("= 1", "IN (0, 1)", ">= 0").foreach(days => check(counted(days), "mv"))
    Seq("= 0", "IN (0, 2)", "< 1").foreach(days => check(counted(days)))
  }

  test("expired history means a full rebuild") {
    createTableAndView()
    Seq(3, 4).foreach(day => run(s"INSERT INTO $table VALUES ($day, 1)"))
    run(s"CALL lake.system.expire_snapshots('$table', TIMESTAMP '2999-01-01', 1)")
    check(totals())
    assert(refresh().matches("full, as .* its history does not lead back .*"))
  }

  test("another name mapping gives files without field ids other columns") {
    val table = s"lake.$database.added"
    spark.sql("SELECT 1 AS day, 5 AS amount").write.parquet(s"$folder/files")
    run(
      s"CREATE TABLE $table (day int, qty int) USING iceberg",
      s"CALL lake.system.add_files('$table', '`parquet`.`$folder/files`')",
      s"CREATE MATERIALIZED VIEW mv AS ${totals(table)}"
    )
    check(totals(table), "mv")
    val mapping = """[{"field-id":1,"names":["day"]},{"field-id":2,"names":["qty","amount"]}]"""
    run(s"ALTER TABLE $table SET TBLPROPERTIES ('schema.name-mapping.default' = '$mapping')")
    assert(check(totals(table)) == Seq(Row(1, 5L)))
  }

  test("a catalog's SQL view that is replaced makes the views over it stale") {
    val catalog = "spark.sql.catalog.views"
    spark.conf.set(catalog, "org.apache.iceberg.spark.SparkCatalog")
    spark.conf.set(s"$catalog.catalog-impl", classOf[SharedMemoryCatalog].getName)
    val visible = s"views.$database.visible"
    run(
      s"CREATE NAMESPACE views.$database",
      s"CREATE TABLE $table (day int, qty int) $storage",
      s"INSERT INTO $table VALUES (1, 10), (1, 500)",
      s"CREATE VIEW $visible AS SELECT * FROM $table WHERE qty < 99",
      s"CREATE MATERIALIZED VIEW mv AS ${totals(visible)}",
      s"CREATE OR REPLACE VIEW $visible AS SELECT * FROM $table"
    )
    // Another spelling of the store has a registry of its own, as a new driver would.
    set("store" -> s"file:${folder.resolve("store")}")
    assert(check(totals()) == Seq(Row(1, 510L)))
    refresh()
    assert(check(totals(), "mv") == Seq(Row(1, 510L)))
  }

  test("a column that was dropped and added again is another column") {
    createTableAndView()
    val built = currentVersion
    run(s"ALTER TABLE $table DROP COLUMN qty", s"ALTER TABLE $table ADD COLUMN qty int")
    assert(check(totals()).forall(_.isNullAt(1)))
    run("REFRESH MATERIALIZED VIEW mv")
    assert(!check(totals(s"$table.snapshot_id_$built")).exists(_.isNullAt(1)))
  }
}

private[source] abstract class DeltaSuite(precastFirst: Boolean) extends LakeSuite {
  override protected def lakes: Set[String] = Lakes.Delta

  override protected def configure(conf: SparkConf): SparkConf = Lakes.delta(conf, precastFirst)

  override protected def table: String = "sales"

  override protected def storage: String = "USING delta PARTITIONED BY (day)"

  override protected def currentVersion: Long =
    rows(s"DESCRIBE HISTORY $table LIMIT 1").head.getLong(0)

  override protected def compact(): Unit = run(s"OPTIMIZE $table")

  override protected def rollBack(version: Long): Unit =
    run(s"RESTORE TABLE $table TO VERSION AS OF $version")
}

class DeltaFirstSuite extends DeltaSuite(precastFirst = false) {
  test("a write that claims to change no data is not believed") {
    createTableAndView()
    spark
      .sql("SELECT 1 AS day, 50 AS qty")
      .write
      .format("delta")
      .mode("overwrite")
      .options(Map("replaceWhere" -> "day = 1", "dataChange" -> "false"))
      .save(rows(s"DESCRIBE DETAIL $table").head.getAs[String]("location"))
    assert(check(totals(), "mv") == Seq(Row(1, 50L), Row(2, 3L)))
    assert(refresh().startsWith("partitions"))
  }
}

/** Its tables have deletion vectors, and other names for their columns in the files. */
class DeltaLastSuite extends DeltaSuite(precastFirst = true) {
  override protected def storage: String = super.storage +
    " TBLPROPERTIES (delta.enableDeletionVectors = true, delta.columnMapping.mode = 'name')"
}
