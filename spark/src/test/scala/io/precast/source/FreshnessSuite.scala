package io.precast.source

import java.nio.file.Files

import org.apache.spark.sql.Row

import io.precast.testing.ProbeFileSystem

class FreshnessSuite extends TableChanges {
  changesThroughSpark("a data source table", "USING parquet")

  changesFromOutside("a data source table") { data =>
    run(s"CREATE TABLE t (_c0 string, _c1 string) USING csv LOCATION '$data'")
    "t"
  }

  changesFromOutside("a path")(data => s"csv.`$data`")

  private def createCsvTable(scheme: String = "file") = {
    val data = folder.resolve("files")
    write(data.resolve("a.csv"), "1,1\n")
    run(s"CREATE TABLE t (qty int, day int) USING csv LOCATION '$scheme:$data'")
    data
  }

  test("a path: appends, overwrites and renamed partition folders") {
    val data = folder.resolve("files")
    def save(mode: String, qty: Int): Unit =
      spark
        .sql(s"SELECT $qty AS qty, 1 AS day")
        .write
        .mode(mode)
        .partitionBy("day")
        .parquet(s"$data")
    val query = s"SELECT day, sum(qty) AS qty FROM parquet.`$data` GROUP BY day"
    save("error", 1)
    run(s"CREATE MATERIALIZED VIEW mv AS $query")
    checkChange(query)(save("append", 2))
    checkChange(query)(save("overwrite", 4))
    checkChange(query)(Files.move(data.resolve("day=1"), data.resolve("day=2")))
    checkFrame(spark.read.parquet(s"$data").groupBy("day").sum("qty"), "mv")
  }

  test("a view over a table serves its path too, until the table moves") {
    val (old, moved) = (folder.resolve("old"), folder.resolve("moved"))
    def byPath(path: Any) = s"SELECT day, sum(qty) AS qty FROM parquet.`$path` GROUP BY day"
    run(s"CREATE TABLE t USING parquet LOCATION '$old' AS SELECT 1 AS qty, 1 AS day")
    run(s"CREATE MATERIALIZED VIEW mv AS $Totals")
    check(byPath(old), "mv")
    run(s"ALTER TABLE t SET LOCATION '$moved'", "INSERT INTO t VALUES (2, 1)")
    run("ALTER MATERIALIZED VIEW mv DISABLE REWRITE", s"CREATE MATERIALIZED VIEW later AS $Totals")
    assert(check(byPath(old)) == Seq(Row(1, 1L)))
    assert(check(byPath(moved), "later") == Seq(Row(1, 2L)))
  }

  test("a view that is newer than the query's listing is not used") {
    val data = createCsvTable()
    val early = spark.table("t")
    write(data.resolve("b.csv"), "2,1\n")
    run(s"CREATE MATERIALIZED VIEW mv AS $Totals")
    assert(rows("SELECT qty FROM mv") == Seq(Row(3L)))
    assert(checkFrame(early.groupBy("day").sum("qty")) == Seq(Row(1, 1L)))
  }

  test("a change during a build leaves the view stale") {
    val data = createCsvTable("probe")
    ProbeFileSystem.interrupting(s"open $data")(write(data.resolve("b.csv"), "2,1\n")) {
      run(s"CREATE MATERIALIZED VIEW mv AS $Totals")
    }
    run("REFRESH TABLE t")
    assert(checkStale(spark.sql(Totals)) == Seq(Row(1, 3L)))
  }

  test("a build reads neither cached data nor other views") {
    val data = createCsvTable()
    run(s"CREATE MATERIALIZED VIEW first AS $Totals", "CACHE TABLE t")
    assert(reason(Totals, "first").contains("cached"))
    write(data.resolve("b.csv"), "2,1\n")
    run(s"CREATE MATERIALIZED VIEW mv AS $Totals", "UNCACHE TABLE t")
    assert(rows("SELECT qty FROM mv") == Seq(Row(3L)))
    run("REFRESH MATERIALIZED VIEW first")
    assert(view("first").data.get.sources.map(_.table) == Seq(s"$database.t"))
    assert(rows("SHOW MATERIALIZED VIEWS ON first").head.getAs[Long]("uses") == 0)
  }

  test("a name that means another table: a temporary view or another database") {
    createCsvTable()
    run(s"CREATE MATERIALIZED VIEW mv AS $Totals")
    run(s"CREATE DATABASE ${database}b", s"USE ${database}b")
    run("CREATE TABLE t USING parquet AS SELECT 5 AS qty, 1 AS day")
    assert(check(Totals) == Seq(Row(1, 5L)))
    check(s"SELECT sum(qty) FROM $database.t", "mv")
    run(s"USE $database", s"CREATE TEMP VIEW t AS SELECT * FROM ${database}b.t")
    assert(check(Totals) == Seq(Row(1, 5L)))
  }

  test("an ordinary view that is redefined before the definition is analyzed") {
    createCsvTable()
    run("CREATE VIEW v AS SELECT * FROM t WHERE qty > 5")
    run("CREATE MATERIALIZED VIEW mv AS SELECT day, sum(qty) AS qty FROM v GROUP BY day")
    run("CREATE OR REPLACE VIEW v AS SELECT * FROM t")
    assert(check(Totals) == Seq(Row(1, 1L)))
    assert(reason(Totals).contains("redefined"))
  }

  test("the same files under another schema or other options") {
    val data = createCsvTable()
    write(data.resolve("a.csv"), "1,2\n3,4\n")
    def recreate(definition: String): Unit =
      run("DROP TABLE t", s"CREATE TABLE t $definition LOCATION '$data'")
    run(s"CREATE MATERIALIZED VIEW mv AS $Totals")
    checkChange()(recreate("(day int, qty int) USING csv"))
    checkChange()(recreate("(day int, qty int) USING csv OPTIONS (header true)"))
    recreate("(day int, qty int) USING csv OPTIONS (header true, mode 'DROPMALFORMED')")
    check(Totals)
    assert(reason(Totals).contains("mode=DROPMALFORMED"))
    assert(refusal("REFRESH MATERIALIZED VIEW mv").contains("mode=DROPMALFORMED"))
  }

  test("another time zone gets only the views that touch no timestamp") {
    write(folder.resolve("files/a.csv"), "2026-03-01 20:00:00,1772395200,1\n")
    run(s"CREATE TABLE t (at timestamp, unix long, qty int) USING csv LOCATION '$folder/files'")
    val queries = Seq("qty", "at", "from_unixtime(unix)", "date(timestamp(unix))").map { key =>
      s"SELECT $key AS k, count(*) AS n FROM t GROUP BY 1"
    }
    queries.indices.foreach(n => run(s"CREATE MATERIALIZED VIEW mv$n AS ${queries(n)}"))
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    check(queries.head, "mv0")
    queries.tail.foreach(check(_))
    assert(reason(queries(1), "mv1").contains("spark.sql.session.timeZone"))
    run("REFRESH MATERIALIZED VIEW mv1")
    check(queries(1), "mv1")
  }

  test("a subquery whose partitions were pruned is checked for those that it reads") {
    run("CREATE TABLE t (qty int, day int) USING parquet PARTITIONED BY (day)")
    run("INSERT INTO t VALUES (1, 1), (2, 2)", s"CREATE MATERIALIZED VIEW mv AS $Totals")
    val query = "SELECT (SELECT sum(qty) FROM t WHERE day = 2)"
    checkChange(query)(run("INSERT INTO t VALUES (3, 2)"))
    run("INSERT INTO t VALUES (4, 1)")
    assert(check(query, "mv") == Seq(Row(5L)))
  }

  Seq("file", "probe").foreach(scheme =>
    test(s"$scheme: among many folders, a file that is rewritten in place still shows") {
      val data = folder.resolve("files")
      val past = System.currentTimeMillis() - 60000
      (0 to Listing.FewFolders).foreach { day =>
        write(data.resolve(s"day=$day/a.csv"), "1\n")
        Seq(s"day=$day/a.csv", s"day=$day").foreach(data.resolve(_).toFile.setLastModified(past))
      }
      spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.threshold", "1000")
      run(
        s"CREATE TABLE t (qty int, day int) USING csv PARTITIONED BY (day) LOCATION '$scheme:$data'")
      run("MSCK REPAIR TABLE t", s"CREATE MATERIALIZED VIEW mv AS $Totals")
      check(Totals, "mv")
      val planned = spark.sql(Totals)
      assert(viewsIn(planned) == Set("mv"))
      write(data.resolve("day=7/a.csv"), "5\n")
      assert(planned.collect().contains(Row(7, 5L)) && check(Totals).contains(Row(7, 5L)))
    })

  test("a file with the same name, length and time is another file") {
    val file = createCsvTable().resolve("a.csv")
    val time = Files.getLastModifiedTime(file)
    run(s"CREATE MATERIALIZED VIEW mv AS $Totals")
    checkChange() {
      write(file, "2,1\n")
      Files.setLastModifiedTime(file, time)
    }
  }

  test("no view is built on storage where a replaced file could go unnoticed") {
    createCsvTable("probe")
    spark.conf.set("spark.precast.timedStorage", "gs")
    val refusal = intercept[Exception](run(s"CREATE MATERIALIZED VIEW mv AS $Totals"))
    assert(refusal.getMessage.contains("add probe to spark.precast.timedStorage"))
  }

  test("a file behind a mount table has the mark of its own storage") {
    spark.conf.set("fs.viewfs.mounttable.default.linkFallback", "file:///")
    val file = createCsvTable("viewfs").resolve("a.csv")
    val time = Files.getLastModifiedTime(file)
    run(s"CREATE MATERIALIZED VIEW mv AS $Totals")
    checkChange() {
      write(file, "2,1\n")
      Files.setLastModifiedTime(file, time)
    }
  }

  private def createSalesWithItems(): Unit = {
    createSales()
    run("CREATE TABLE t USING parquet AS SELECT int(id) AS item_id, id AS n FROM range(5)")
    run("""CREATE MATERIALIZED VIEW mv AS SELECT channel, n, sum(qty) AS qty
           FROM sales JOIN t USING (item_id) GROUP BY channel, n""")
  }

  private def declare(key: String = "(ITEM_ID) REFERENCES t (item_id) NOT NULL"): Unit =
    run(s"ALTER TABLE sales SET TBLPROPERTIES ('precast.foreignKey.item' = '$key')")

  test("a declared key counts once a refresh has checked it") {
    createSalesWithItems()
    def declaredKeys = view("mv").data.get.keys.count(!_.found)
    declare("(item_id) REFERENCES")
    refresh()
    assert(declaredKeys == 0)
    declare()
    assert(declaredKeys == 0)
    refresh()
    assert(declaredKeys == 1 && view("mv").data.get.keys.size == 1)
    check(ByChannel, "mv")
    // The view still has each sale once, whatever has become of the items since.
    run("INSERT INTO t VALUES (1, 9)")
    check(ByChannel, "mv")
  }

  Seq(
    "INSERT INTO t VALUES (1, 9)" -> "more than once",
    "INSERT INTO sales VALUES (99, 7, 1, 'web')" -> "are not in",
    "INSERT INTO sales VALUES (99, NULL, 1, 'web')" -> "NOT NULL"
  ).foreach { case (change, words) =>
    test(s"a key is checked again at each refresh: $words") {
      createSalesWithItems()
      declare()
      refresh()
      run(change)
      check(ByChannel, "mv")
      refresh()
      check(ByChannel)
      assert(reason(ByChannel).contains(words))
    }
  }
}
