package io.precast.build

import io.precast.store.{Refresh, Setback}
import io.precast.testing.{ProbeFileSystem, ViewSuite}

/** A small table is written again, with or without a change in what a view reads of it. */
class ReloadSuite extends ViewSuite {
  private val ByKind =
    "SELECT kind, sum(qty) AS qty FROM sales JOIN items USING (item) WHERE size < 9 GROUP BY kind"
  private val Items = "(0, 'a', 1), (1, 'b', 1), (2, 'b', 1), (2, 'b', 1)"

  private def reload(items: String, night: Int): Unit =
    run(s"INSERT OVERWRITE items SELECT *, $night FROM VALUES $items")

  private def createTables(format: String = "parquet"): Unit = {
    run(
      s"""CREATE TABLE sales USING parquet LOCATION 'probe:$folder/sales'
          AS SELECT int(id % 3) AS item, hash(id) AS qty FROM range(3000)""",
      s"CREATE TABLE items (item int, kind string, size int, night int) USING $format"
    )
    reload(Items, night = 0)
  }

  test("after a reload of the same rows SYNC reads no facts, and the view serves again") {
    createTables()
    run("""ALTER TABLE sales SET TBLPROPERTIES
           ('precast.foreignKey.item' = '(item) REFERENCES items (item)')""")
    publish(Seq(wanted("mv", ByKind)))
    sync()
    for (night <- 1 to 2) {
      reload("(2, 'b', 1), (1, 'b', 1), (2, 'b', 1), (0, 'a', 1)", night)
      check(ByKind)
      val calls = ProbeFileSystem.callsDuring(assert(sync() == Map("mv" -> "refreshed")))
      assert(calls.nonEmpty && !calls.exists(_.startsWith("open")))
      assert(view("mv").refresh.get.description == "copy")
      check(ByKind, "mv")
    }
    assert(view("mv").data.get.keys.map(_.broken.isDefined) == Seq(true))
    reload("(0, 'c', 1)", night = 3)
    sync()
    assert(builds.tables.flatMap(_.changes).map(_.sameRows) == Seq(true, true, false))
  }

  test("a declared key that held is checked on the new rows alone, and may break there") {
    createTables()
    reload("(0, 'a', 1), (1, 'b', 1), (2, 'b', 1)", night = 1)
    run(
      """ALTER TABLE sales SET TBLPROPERTIES
         ('precast.foreignKey.item' = '(item) REFERENCES items (item)')""",
      s"CREATE MATERIALIZED VIEW mv AS $ByKind"
    )
    val old = spark.table("sales").inputFiles.map(_.split('/').last)
    val broken = Seq(1, 7, 2).map { item =>
      run(s"INSERT INTO sales VALUES ($item, 5)")
      val calls = ProbeFileSystem.callsDuring(run("REFRESH MATERIALIZED VIEW mv"))
      val readsOld = calls.exists(call => call.startsWith("open") && old.exists(call.contains))
      (view("mv").data.get.keys.map(_.broken.isDefined), readsOld)
    }
    assert(broken == Seq((Seq(false), false), (Seq(true), false), (Seq(true), true)))
  }

  test("new facts are merged in beside such a reload") {
    createTables()
    run(s"CREATE MATERIALIZED VIEW mv AS $ByKind", "INSERT INTO sales VALUES (1, 5)")
    reload(Items, night = 1)
    assert(refresh() == "merge")
  }

  test("a change in a key, a filter's column or the number of equal rows is seen") {
    createTables()
    run(s"CREATE MATERIALIZED VIEW mv AS $ByKind")
    Seq(
      "(0, 'b', 1), (1, 'a', 1), (2, 'b', 1), (2, 'b', 1)",
      "(0, 'b', 1), (1, 'a', 9), (2, 'b', 1), (2, 'b', 1)",
      "(0, 'b', 1), (1, 'a', 9), (2, 'b', 1)",
      "(0, NULL, 1), (1, 'a', 9), (2, 'b', 1)",
      "(0, '', 1), (1, 'a', 9), (2, 'b', 1)"
    ).foreach { items =>
      reload(items, night = 0)
      withClue(items)(assert(refresh().matches("(full|groups), .*")))
    }
  }

  test("where a few rows changed, only their groups are computed again") {
    createTables()
    def kinds(all: String) = all.zipWithIndex.map { case (k, i) => s"($i, '$k', 1)" }.mkString(", ")
    reload(kinds("abcdefgh"), night = 0)
    val median = ByKind.replace("sum(qty)", "median(qty)")
    run(
      s"CREATE MATERIALIZED VIEW mv AS $ByKind",
      s"CREATE MATERIALIZED VIEW middle PARTITIONED BY (kind) AS $median",
      s"CREATE MATERIALIZED VIEW padded AS ${ByKind.replace("JOIN", "LEFT JOIN")}"
    )
    reload(kinds("bbcdefgh"), night = 1)
    Seq("mv", "middle").foreach(name => assert(refresh(name).startsWith("groups, as rows of")))
    assert(refresh("padded").startsWith("full"))
    reload(kinds("bzcdefgh"), night = 2)
    run("INSERT INTO sales VALUES (1, 5), (2, 5)")
    assert(refresh().endsWith("the other groups by merge"))
    assert(refresh("middle").startsWith("full"))
  }

  test("rows that were appended to both sides of a join are merged") {
    set("refresh.signedShare" -> "1000")
    createTables()
    run(
      s"CREATE MATERIALIZED VIEW mv AS $ByKind",
      "INSERT INTO sales VALUES (1, 5), (3, 5)",
      "INSERT INTO items VALUES (0, 'c', 1, 1), (3, 'a', 1, 1)")
    assert(refresh() == "merge")
  }

  test("a refresh that took longer than a rebuild counts against as costly ones, for a while") {
    createTables()
    run(s"CREATE MATERIALIZED VIEW mv AS $ByKind")
    val built = view("mv").copy(buildMs = Some(60000))
    def after(setback: Option[Setback]) =
      built.copy(refresh = Some(Refresh("signed", None, 0, setback)))
    assert(Setbacks.after(built, Some(0.3), 65000).isEmpty)
    val setback = Setbacks.after(built, Some(0.3), 90000)
    assert(Seq(0.1, 0.3, 0.4).map(Setbacks.forbid(after(setback), _)) == Seq(false, true, true))
    assert(!Setbacks.forbid(after(setback.map(_.copy(atMs = 0))), 0.4))
  }

  test("a column counts wherever the view reads it, and so may the order of rows") {
    createTables()
    Seq(
      "SELECT sum(qty) AS qty FROM sales WHERE item IN (SELECT night FROM items)",
      "SELECT sum(qty) AS qty FROM sales s, items i WHERE EXISTS (SELECT 1 FROM sales WHERE item = night)",
      "SELECT count(*) AS n FROM sales JOIN (SELECT DISTINCT * FROM items) USING (item)",
      "SELECT sum(n) AS n FROM (SELECT item AS n FROM sales UNION ALL SELECT night FROM items)",
      "SELECT first(size) AS size FROM sales JOIN items USING (item)"
    ).zipWithIndex.foreach { case (sql, number) =>
      run("DROP MATERIALIZED VIEW IF EXISTS mv", s"CREATE MATERIALIZED VIEW mv AS $sql")
      reload(Items, night = number + 1)
      withClue(sql)(assert(refresh().startsWith("full")))
    }
  }

  test("a table of text has no digest") {
    createTables("json")
    run(s"CREATE MATERIALIZED VIEW mv AS $ByKind")
    reload(Items, night = 0)
    assert(refresh().startsWith("full"))
  }
}
