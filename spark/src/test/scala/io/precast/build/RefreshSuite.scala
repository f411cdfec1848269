package io.precast.build

import java.nio.file.Files

import org.apache.spark.sql.Row

import io.precast.testing.{DailySales, ProbeFileSystem}

class RefreshSuite extends DailySales {
  private def create(sql: String, clauses: String = ""): Unit =
    run("DROP MATERIALIZED VIEW IF EXISTS mv", s"CREATE MATERIALIZED VIEW mv $clauses AS $sql")

  private def days: Seq[Int] = rows("SELECT DISTINCT day FROM mv").map(_.getInt(0)).sorted

  test("appended rows are merged through joins, WITH and ordinary views") {
    run("CREATE TABLE items USING parquet AS SELECT int(id) AS item, id % 2 AS kind FROM range(2)")
    run("CREATE VIEW sold AS SELECT * FROM t WHERE qty > 1")
    Seq(
      """SELECT kind, kind + 1 AS next, sum(qty * 0.5) AS s, count(*) AS n, min(day) AS low,
           max(qty) FILTER (WHERE day = 1) AS high
         FROM sold LEFT JOIN items USING (item) GROUP BY kind""",
      "WITH big AS (SELECT * FROM t WHERE qty > 50) SELECT sum(qty) AS s, count(*) AS n FROM big",
      "SELECT DISTINCT item FROM t",
      "SELECT day, qty FROM t UNION SELECT day, kind FROM items, (SELECT 1 AS day)",
      "SELECT t.item, qty FROM t, items WHERE t.item = items.item"
    ).foreach { sql =>
      create(sql)
      load(1)
      withClue(sql)(assert(refresh() == "merge"))
    }
  }

  test("what cannot be merged is recomputed by partition, or else whole, and the record says why") {
    val perDay = "partitions, as "
    Seq(
      "SELECT day, median(qty) AS m FROM t GROUP BY day" -> s"${perDay}percentile(qty, ",
      "SELECT day, sum(qty) AS s FROM t GROUP BY day HAVING s < 9" -> s"${perDay}the view is more",
      "SELECT day, rank() OVER (PARTITION BY day ORDER BY qty) AS r FROM t" -> perDay,
      "SELECT day, qty FROM t EXCEPT SELECT day, item FROM t" -> "the view reads",
      "SELECT day, rank() OVER (ORDER BY qty) AS r FROM t" -> "full",
      "SELECT count(DISTINCT qty) AS n FROM t" -> "no partition column",
      "SELECT sum(qty) AS s FROM t GROUP BY item" -> "does not store all its keys",
      "SELECT day, qty FROM t WHERE qty >= (SELECT avg(qty) FROM t)" -> "full",
      "SELECT sum(id + (SELECT sum(qty) FROM t)) AS s FROM range(3)" -> "full",
      "SELECT item, count(*) AS n, (SELECT count(*) FROM t) AS total FROM t GROUP BY 1" -> "full",
      "SELECT a.day, b.qty FROM t a JOIN t b ON a.item = b.item" -> "full"
    ).foreach { case (sql, how) =>
      create(sql)
      load(2)
      withClue(sql)(assert(refresh().contains(how)))
    }
  }

  test("a refresh reads only the changed partitions, and writes only those of the view") {
    run(s"CREATE TABLE p USING parquet PARTITIONED BY (day) LOCATION 'probe:$folder/p' AS TABLE t")
    create("SELECT day, sum(qty) AS qty FROM p GROUP BY day", "PARTITIONED BY (day)")
    val first = dataOf("mv")
    run(
      "INSERT OVERWRITE p PARTITION (day = 2) VALUES (1, 9)",
      "ALTER TABLE p DROP PARTITION (day = 3)")
    val calls = ProbeFileSystem.callsDuring(run("REFRESH MATERIALIZED VIEW mv"))
    assert(calls.filter(_.startsWith("open")).map(_.split('/').init.last).distinct == Seq("day=2"))
    assert(refresh().matches("partitions, as in .* rows were replaced or removed"))
    assert(dataOf("mv").toFile.list().filter(_.startsWith("day")).toList == Seq("day=2"))

    assert(builds.retiredData.map(_.partitions) == Seq(Seq("day=2", "day=3")))
    set("gracePeriod" -> "0s")
    refresh()
    assert(first.toFile.list().filter(_.startsWith("day")).toList == Seq("day=1"))
    assert(check("SELECT sum(qty) FROM p", "mv") == Seq(Row(12L)))
    run("DROP MATERIALIZED VIEW mv")
    assert(!Files.exists(first) && folder.resolve("store/data").toFile.list().isEmpty)
  }

  test("REFRESH leaves a fresh view alone, and REBUILD does not") {
    create(ByItem)
    val built = dataOf("mv")
    assert(refresh() == "none" && dataOf("mv") == built)
    run("ALTER MATERIALIZED VIEW mv REBUILD")
    val shown = rows("SHOW MATERIALIZED VIEWS").head.getAs[String]("last_refresh")
    assert(shown == "full, as REBUILD asked for it" && dataOf("mv") != built)
  }

  test("a merged sum that overflows fails as a build does, and the old data stays") {
    val most = s"${"9" * 38}BD"
    run(s"CREATE TABLE d USING parquet AS SELECT $most AS x")
    create("SELECT sum(x) AS x FROM d")
    run(s"INSERT INTO d VALUES ($most)")
    intercept[Exception](run("REFRESH MATERIALIZED VIEW mv"))
    assert(rows("TABLE mv").head.getDecimal(0).toString == "9" * 38)
    assert(folder.resolve("store/data").toFile.list().length == 1)
  }

  test("a value that no folder name can hold is not put beside kept partitions") {
    create("SELECT day, if(day = 4, '', NULL) AS note, qty FROM t", "PARTITIONED BY (day, note)")
    load(4)
    run("REFRESH MATERIALIZED VIEW mv")
    assert(view("mv").refresh.get.description.startsWith("full, as reusing its data failed"))
  }

  test("a rolling view keeps the newest days, and older ones are read from the table") {
    create(ByDay, "PARTITIONED BY (day) KEEP LAST 2 OF day")
    assert(days == Seq(2, 3))
    def from(day: Int) = s"SELECT sum(qty) FROM t WHERE day >= $day"
    load(4)
    assert(check(from(3), "mv") == Seq(Row(14L)) && check(from(1), "mv") == Seq(Row(20L)))
    assert(refresh() == "merge" && days == Seq(3, 4))
    assert(rows("SHOW MATERIALIZED VIEWS").head.getAs[String]("rolling_from") == "3")
    assert(check(from(2), "mv") == Seq(Row(17L)))
    run("ALTER TABLE t DROP PARTITION (day = 4)")
    assert(refresh() == "full, as its window now starts earlier" && days == Seq(2, 3))
    assert(
      refusal(s"CREATE MATERIALIZED VIEW bad KEEP LAST 2 OF item AS $ByDay").contains("partition"))
  }

  test("SYNC counts a window from the advisor's start, rolls it, and records how tables change") {
    def ask(from: Int) =
      publish(Seq(wanted("mv", ByDay, "rolling" -> Map("column" -> "day", "from" -> s"$from"))))
    def bound = view("mv").data.get.bound
    ask(3)
    assert(sync() == Map("mv" -> "built") && bound.contains("2"))
    load(4)
    val step = rows("SYNC MATERIALIZED VIEWS").head
    assert(step.getAs[String]("reason").endsWith("changed; merge") && bound.contains("3"))
    ask(4)
    assert(sync() == Map("mv" -> "kept"))
    ask(2)
    assert(sync() == Map("mv" -> "refreshed") && bound.isEmpty)
    overwrite(1)
    sync()
    run("INSERT OVERWRITE t VALUES (1, 1, 1)")
    sync()
    val changes = builds.tables.find(_.table == s"$database.t").get.changes
    assert(changes.map(_.kind) == Seq("append", "partitions", "whole"))
    assert(changes.init.forall(change => change.share > 0.2 && change.share < 0.3))
  }
}
