package io.precast.build

import scala.collection.mutable

import org.apache.spark.SparkConf
import org.apache.spark.scheduler.{SparkListener, SparkListenerEvent}
import org.apache.spark.sql.Row
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart
import org.apache.spark.sql.precast.Internals

import io.precast.rewrite.Dice
import io.precast.store.{Refresh, Setback}
import io.precast.testing.{Lakes, LoggedEvents, ViewSuite}

/**
 * Queries and refreshes after rows were replaced or removed. `refresh` holds each view against its
 * definition.
 * `PRECAST_ROUNDS` and `PRECAST_SEED` set how many random changes are made, and which.
 */
private[build] abstract class SignedSuite extends ViewSuite with LoggedEvents {
  private val dice = new Dice(sys.env.getOrElse("PRECAST_SEED", "1").toLong)
  private val rounds = sys.env.getOrElse("PRECAST_ROUNDS", "1").toInt

  protected def table: String

  protected def format: String

  /** The properties under which deleted rows stay in their files. */
  protected def mergeOnRead: String

  protected def compact(): Unit

  /** Deletes the files that only earlier snapshots have. */
  protected def vacuum(): Unit

  private def create(clauses: String = ""): Unit = run(
    s"""CREATE TABLE $table (id int, item int, qty int, price decimal(7, 2), weight double, day int)
        USING $format $clauses""")

  private def always(): Unit = set("refresh.signedShare" -> "1000")

  private def newRows(count: Int): String = {
    def value(limit: Int) = if (dice.chance(20)) "NULL" else (dice.below(limit) - 1).toString
    val values = dice.shuffled(0 until 40).take(count).map { id =>
      s"($id, ${value(5)}, ${value(3)}, ${value(9)}, ${value(4)})"
    }
    s"""SELECT id, int(a) AS item, int(b) AS qty, cast(c / 4 AS decimal(7, 2)) AS price,
          double(c) / 4 AS weight, int(d) AS day
        FROM VALUES ${values.mkString(", ")} AS given(id, a, b, c, d)"""
  }

  private def views = Seq(
    "sums PARTITIONED BY (day)" ->
      s"SELECT day, item, item + 1 AS next, sum(qty) AS qty FROM $table GROUP BY day, item",
    "counted" ->
      s"""SELECT kind, sum(price) AS paid, avg(price) AS mean, count(*) AS n, min(price) AS low,
            max(weight) FILTER (WHERE qty > 0) AS high
          FROM $table LEFT JOIN items USING (item) GROUP BY kind""",
    "inexact" ->
      s"""SELECT item, sum(weight) AS weight, approx_count_distinct(qty) AS n FROM $table
          GROUP BY item""",
    "whole" -> s"SELECT sum(qty) AS qty, count(qty) AS n FROM $table",
    "pairs" -> s"SELECT DISTINCT item, qty FROM $table",
    "copies" -> s"SELECT kind, qty FROM $table JOIN items USING (item) WHERE qty <> 0"
  )

  private def randomChanges(clauses: String, steps: Seq[() => Unit]): Unit = {
    always()
    create(clauses)
    run(
      "CREATE TABLE items USING parquet AS SELECT int(id) AS item, id % 2 AS kind FROM range(3)",
      s"INSERT INTO $table ${newRows(30)}")
    // A round takes half of the views, to keep it short.
    val chosen =
      if (rounds > 1) views
      else views.drop(if (clauses.isEmpty) 1 else 0).grouped(2).map(_.head).toList
    chosen.foreach { case (head, sql) => run(s"CREATE MATERIALIZED VIEW $head AS $sql") }
    val methods = for {
      _ <- 1 to rounds
      step <- steps
      _ = step()
      name <- chosen.map(_._1.takeWhile(_ != ' '))
    } yield name -> withClue(name)(refresh(name))
    info(s"${methods.count(_._2 == "signed")} of ${methods.size} refreshes were signed")
    assert(methods.filter(_._2 == "signed").toMap.size == chosen.size, methods)
  }

  private def merge(): Unit = run(
    s"""MERGE INTO $table AS old USING (${newRows(12)}) AS new ON old.id = new.id
        WHEN MATCHED AND new.qty = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET *
        WHEN NOT MATCHED THEN INSERT *""")

  private def delete(): Unit = run(s"DELETE FROM $table WHERE item = ${dice.below(4)} OR id < 3")

  test("views follow random changes by copy-on-write") {
    randomChanges("", Seq(() => merge(), () => delete()))
  }

  test("views follow random changes by merge-on-read, and across a compaction") {
    randomChanges(
      s"PARTITIONED BY (day) TBLPROPERTIES ($mergeOnRead)",
      Seq(() => merge(), () => { delete(); if (dice.chance(50)) compact() }))
  }

  test("a group goes with its last row, and stays while it has only zeros or NULLs") {
    always()
    create()
    run(
      s"""INSERT INTO $table SELECT 0, a, b, 0, 0, 0
          FROM VALUES (1, 5), (2, 5), (2, 0), (3, 5), (3, NULL), (4, 5), (4, 2) AS given(a, b)""",
      s"CREATE MATERIALIZED VIEW mv AS SELECT item, sum(qty) AS s, max(qty) AS m FROM $table GROUP BY 1",
      s"DELETE FROM $table WHERE qty = 5"
    )
    assert(refresh() == "signed")
    assert(rows("TABLE mv ORDER BY item") == Seq(Row(2, 0L, 0), Row(3, null, null), Row(4, 2L, 2)))
  }

  test("an extreme that other rows share is kept with no look at them, until the last one goes") {
    always()
    create()
    val extremes =
      s"SELECT item, max(qty) AS m, min(price) FILTER (WHERE day = 0) AS p FROM $table GROUP BY 1"
    run(
      s"INSERT INTO $table SELECT id, 1, if(id < 3, 9, 2), if(id < 3, 1, 5), 0, 0 FROM range(0, 4, 1, 4)",
      s"CREATE MATERIALIZED VIEW mv AS $extremes")
    // Under this share it may compute no group again.
    set("refresh.signedShare" -> "0.99")
    def after(change: String) = { run(change); refresh().takeWhile(_ != ',') }
    run(s"INSERT INTO $table SELECT id, 1, 0, 7, 0, 0 FROM range(10, 22, 1, 12)")
    assert(after(s"INSERT INTO $table VALUES (4, 1, 9, 1, 0, 0)") == "merge")
    val methods = Seq(0, 1, 2, 4).map(id => after(s"DELETE FROM $table WHERE id = $id"))
    assert(methods == Seq("signed", "signed", "signed", "full"))
  }

  test("a view that is built from another counts its ties from that one's groups") {
    create()
    run(s"INSERT INTO $table ${newRows(30)}")
    val coarse = s"SELECT item, max(qty) AS most, min(price) AS least FROM $table GROUP BY item"
    val fine = s"SELECT item, qty, min(price) AS least FROM $table GROUP BY item, qty"
    publish(
      Seq(
        wanted("mv_fine", fine),
        wanted("mv_coarse", coarse, "build_from" -> "mv_fine"),
        wanted("mv_alone", coarse)))
    sync()
    assert(view("mv_coarse").data.get.builtFrom.contains("mv_fine"))
    def stored(name: String) = rows(s"SELECT * FROM parquet.`${dataOf(name)}` ORDER BY item")
    assert(stored("mv_coarse") == stored("mv_alone") && stored("mv_alone").head.size == 6)
  }

  Seq("copy-on-write" -> "", "merge-on-read" -> s"TBLPROPERTIES ($mergeOnRead)").foreach {
    case (mode, clauses) =>
      test(s"many views share one scan of a change by $mode") {
        always()
        create(clauses)
        run(
          "CREATE TABLE items USING parquet AS SELECT int(id) AS item, id % 2 AS kind FROM range(3)",
          s"INSERT INTO $table ${newRows(30)} UNION ALL VALUES (50, 1, 1, 1, double('0.0'), 1)",
          s"INSERT INTO $table SELECT 51, 2, 1, 1, 1, 1 FROM range(0, 3, 1, 1)"
        )
        val more = Seq(
          s"SELECT string(weight) AS w, count(*) AS n FROM $table GROUP BY 1",
          s"SELECT kind, count(qty) AS n FROM items LEFT JOIN $table USING (item) GROUP BY kind"
        )
        val all = (views.map(_._2) ++ more).zipWithIndex.map { case (sql, n) =>
          wanted(s"mv$n", sql)
        }
        set("refresh.sharedFrom" -> all.size.toString)
        publish(all)
        sync()
        merge()
        run(
          s"UPDATE $table SET weight = double('-0.0') WHERE id = 50",
          s"UPDATE $table SET qty = 2 WHERE id = 51")
        val plans = plansOf(assert(sync().values.toSet == Set("refreshed")))
        assert(all.indices.map(n => refresh(s"mv$n")) == all.map(_ => "signed"))
        assert(plans.count(_.contains("InMemoryRelation")) > all.size)
        assert(spark.sharedState.cacheManager.isEmpty)
      }
  }

  /** Of all that runs meanwhile, in any session. */
  private def plansOf(work: => Unit): Seq[String] = {
    val plans = mutable.Buffer.empty[String]
    val listener = new SparkListener {
      override def onOtherEvent(event: SparkListenerEvent): Unit = event match {
        case start: SparkListenerSQLExecutionStart => plans += start.physicalPlanDescription
        case _ => ()
      }
    }
    spark.sparkContext.addSparkListener(listener)
    try {
      work
      Internals.awaitListeners(spark.sparkContext, 60000)
    } finally spark.sparkContext.removeSparkListener(listener)
    plans.toList
  }

  private val FromFiles = "are read as they were and as they are"

  private def createSums(clauses: String = ""): Unit = {
    create(clauses)
    run(
      "CREATE TABLE items USING parquet AS SELECT int(id) AS item, id % 2 AS kind FROM range(4)",
      s"""INSERT INTO $table SELECT id, a, b, b / 4, b, id % 2
          FROM VALUES (1, 0, 5), (2, 1, 5), (3, 1, 0), (4, 2, 5), (5, 2, NULL), (6, 3, 5), (7, 3, 2)
          AS given(id, a, b)""",
      s"""CREATE MATERIALIZED VIEW mv AS
          SELECT item, kind, sum(qty) AS qty, sum(price) AS paid, sum(bigint(id)) AS ids,
            max(qty) AS most, sum(weight) AS weight
          FROM $table JOIN items USING (item) GROUP BY item, kind"""
    )
  }

  private def asking(columns: String, rest: String = "GROUP BY item") =
    s"SELECT $columns FROM $table JOIN items USING (item) $rest"

  Seq("copy-on-write" -> "", "merge-on-read" -> s"TBLPROPERTIES ($mergeOnRead)").foreach {
    case (mode, clauses) =>
      test(s"before the refresh, sums and counts come from the view and the changes by $mode") {
        spark.conf.set("spark.sql.ansi.enabled", clauses.isEmpty)
        createSums(clauses)
        run(s"DELETE FROM $table WHERE qty = 5", s"UPDATE $table SET qty = 3 WHERE id = 7")
        val sums = asking("item, sum(qty), count(*)")
        assert(reason(sums).contains(FromFiles))
        assert(check(sums, "mv") == Seq(Row(1, 0L, 1L), Row(2, null, 1L), Row(3, 3L, 1L)))
        check(asking("avg(qty), avg(price), count(price), sum(bigint(id))", "WHERE kind = 1"), "mv")
        assert(check(asking("sum(qty), count(*)", "WHERE item = 0"), "mv") == Seq(Row(null, 0L)))
        check(asking("item", "GROUP BY item HAVING 6 div count(*) + 6 div count(*) > 0"), "mv")
        Seq("max(qty)", "sum(weight)").foreach(inexact => check(asking(inexact)))
      }
  }

  test("a query reads no old files that are gone, or on whose rows it could fail") {
    spark.conf.set("spark.sql.ansi.enabled", true)
    createSums()
    run(s"DELETE FROM $table WHERE id = 1")
    check(asking("sum(qty)", "GROUP BY 6 div item"))
    val planned = spark.sql(asking("sum(qty)", ""))
    assert(viewsIn(planned) == Set("mv"))
    vacuum()
    assert(planned.collect().toList == Seq(Row(17L)))
    check(asking("sum(qty)", ""))
  }

  test("changes to several tables are refreshed at once, through any join") {
    always()
    create()
    val others = s"${table}_too"
    run(
      s"INSERT INTO $table ${newRows(20)}",
      s"CREATE TABLE $others USING $format AS ${newRows(20)}")
    val joins = Seq("JOIN", "FULL JOIN", "RIGHT JOIN", "LEFT JOIN", "ANTI JOIN", "SEMI JOIN")
    val names = joins.take(if (rounds > 1) joins.size else 3).zipWithIndex.map { case (join, n) =>
      val measure = if (n < 4) "b.price" else "a.price"
      run(s"""CREATE MATERIALIZED VIEW mv$n AS
              SELECT a.day, sum($measure) AS paid, min($measure) AS low, count(*) AS n
              FROM $table a $join $others b ON a.id = b.id AND a.qty <= b.item GROUP BY a.day""")
      s"mv$n"
    }
    for (_ <- 1 to rounds) {
      run(s"INSERT INTO $table ${newRows(9)}", s"INSERT INTO $others ${newRows(9)}")
      if (rounds > 1) assert(names.map(refresh(_)) == "merge" +: names.tail.map(_ => "signed"))
      run(s"DELETE FROM $table WHERE id % 3 = 0", s"UPDATE $others SET price = 9 WHERE id % 4 = 1")
      assert(names.map(refresh(_)).distinct == Seq("signed"))
    }
  }

  test("a MERGE and a reload of a dimension with a few other rows take one refresh") {
    always()
    createSums()
    run(
      s"INSERT INTO $table SELECT id, id % 4, hash(id), 1, 1, 1 FROM range(100, 400)",
      "REFRESH MATERIALIZED VIEW mv",
      "INSERT OVERWRITE items VALUES (0, 0), (1, 1), (2, 0), (3, 7)"
    )
    merge()
    assert(refresh().matches("groups, as rows of .*items changed; the other groups by signed"))
  }

  test("by default only a small change is signed, and it needs the removed files") {
    create("PARTITIONED BY (day)")
    run(
      s"INSERT INTO $table SELECT id, id % 2, id % 7, 1, 1, id div 4 FROM range(48)",
      s"CREATE MATERIALIZED VIEW mv AS SELECT item, sum(qty) AS qty FROM $table GROUP BY item",
      s"UPDATE $table SET qty = 9 WHERE id = 5"
    )
    assert(refresh() == "signed")
    val slow = Refresh("signed", None, 9000, Some(Setback(0.01, System.currentTimeMillis())))
    def recall(refresh: Refresh) = new Views(spark).alter(view("mv").name) {
      _.copy(refresh = Some(refresh))
    }
    recall(slow)
    run(s"UPDATE $table SET qty = 7 WHERE id = 5")
    assert(refresh().contains("was slower before") && view("mv").refresh.get.setback.isDefined)
    recall(slow.copy(setback = None))
    run(s"UPDATE $table SET qty = 8 WHERE item = 1")
    assert(refresh().matches("full, as .* reading its changed files would cost too much, .*"))
    run(s"UPDATE $table SET qty = 9 WHERE id = 5")
    vacuum()
    assert(refresh().startsWith("full"))
  }

  test("the listener and SYNC tell the advisor that files were replaced, and SYNC how many") {
    create()
    run(s"INSERT INTO $table SELECT id, id % 2, id % 7, 1, 1, 1 FROM range(0, 80, 1, 8)")
    publish(Seq(wanted("mv", s"SELECT item, sum(qty) AS qty FROM $table GROUP BY item")))
    sync()
    val events = eventsOf {
      run(s"UPDATE $table SET qty = 9 WHERE id = 5")
      sync()
      delete()
      merge()
    }
    val writes =
      events.map(_.path("writes")).filter(_.path("table").asText.endsWith(s"$database.facts"))
    assert(writes.map(_.get("mode").asText) == Seq.fill(3)("partitions"))
    assert(writes.forall(_.path("keeps_files").asBoolean))
    assert(writes.head.path("replaced_rows").asInt == 10)
    assert(writes.forall(_.path("replaced_rows").asInt > 0))
    val seen = builds.tables.flatMap(_.changes)
    assert(seen.map(change => (change.kind, change.keepsFiles)) == Seq("partitions" -> true))
    assert(seen.head.share > 0.1 && seen.head.share < 0.2)
  }

  test("SYNC sizes a change by merge-on-read by the files that it applies to") {
    create(s"TBLPROPERTIES ($mergeOnRead)")
    run(s"INSERT INTO $table SELECT id, id % 2, id % 7, 1, 1, 1 FROM range(0, 80000, 1, 2)")
    publish(Seq(wanted("mv", s"SELECT item, sum(qty) AS qty FROM $table GROUP BY item")))
    sync()
    run(s"DELETE FROM $table WHERE id = 5")
    sync()
    val seen = builds.tables.flatMap(_.changes)
    assert(seen.map(_.keepsFiles) == Seq(true) && seen.head.share > 0.4 && seen.head.share < 0.6)
  }
}

class IcebergSignedSuite extends SignedSuite {
  override protected def lakes: Set[String] = Lakes.Iceberg

  override protected def configure(conf: SparkConf): SparkConf =
    Lakes.iceberg(super.configure(conf), root)

  override protected def table: String = s"lake.$database.facts"

  override protected def format: String = "iceberg"

  override protected def mergeOnRead: String =
    "'write.merge.mode' = 'merge-on-read', 'write.delete.mode' = 'merge-on-read'"

  override protected def compact(): Unit =
    run(
      s"CALL lake.system.rewrite_data_files(table => '$table', options => map('rewrite-all', 'true'))")

  override protected def vacuum(): Unit =
    run(s"CALL lake.system.expire_snapshots('$table', TIMESTAMP '2999-01-01', 1)")
}

class DeltaSignedSuite extends SignedSuite {
  override protected def lakes: Set[String] = Lakes.Delta

  override protected def configure(conf: SparkConf): SparkConf = Lakes
    .delta(super.configure(conf), precastFirst = true)
    .set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
    .set("spark.sql.sources.parallelPartitionDiscovery.parallelism", "1")

  override protected def table: String = "facts"

  override protected def format: String = "delta"

  override protected def mergeOnRead: String =
    "delta.enableDeletionVectors = true, delta.columnMapping.mode = 'name'"

  override protected def compact(): Unit = run("OPTIMIZE facts")

  override protected def vacuum(): Unit = run("VACUUM facts RETAIN 0 HOURS")

  test("the listener tells of saves to a path") {
    val path = folder.resolve("saved").toString
    val events = eventsOf {
      Seq("append", "overwrite").foreach(spark.range(2).write.format("delta").mode(_).save(path))
    }
    val writes = events.map(_.path("writes")).filter(_.at("/paths/0").asText == path)
    assert(writes.map(_.get("mode").asText) == Seq("append", "whole"))
  }
}
