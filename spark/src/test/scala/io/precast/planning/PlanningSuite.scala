package io.precast.planning

import java.nio.file.Files
import java.util.concurrent.CountDownLatch

import org.apache.commons.io.FileUtils
import org.apache.spark.SparkConf
import org.apache.spark.sql.{Row, SparkSessionExtensions}
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{Expression, ExpressionInfo, Literal}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.functions.{col, sum}

import io.precast.{PrecastExtensions, VersionGuard}
import io.precast.common.BuiltFor
import io.precast.store.{Builds, Store}
import io.precast.testing.{ProbeFileSystem, ViewSuite, Warnings}

/** Adds a statement, a function and a rule that copies every node, as other extensions do. */
class OtherExtension extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit = {
    extensions.injectParser { (_, delegate) =>
      val handler: java.lang.reflect.InvocationHandler = { (_, method, arguments) =>
        val replaced =
          arguments.map(argument => if (argument == "PING") "SELECT pong()" else argument)
        try method.invoke(delegate, replaced: _*)
        catch { case e: java.lang.reflect.InvocationTargetException => throw e.getCause }
      }
      val parser = classOf[org.apache.spark.sql.catalyst.parser.ParserInterface]
      parser.cast(
        java.lang.reflect.Proxy.newProxyInstance(parser.getClassLoader, Array(parser), handler))
    }
    val pong = (_: Seq[Expression]) => Literal("pong")
    extensions.injectFunction(
      (FunctionIdentifier("pong"), new ExpressionInfo("Pong", "pong"), pong))
    extensions.injectPreCBORule { _ =>
      new Rule[LogicalPlan] {
        override def apply(plan: LogicalPlan): LogicalPlan = plan.clone()
      }
    }
  }
}

class PlanningSuite extends ViewSuite {
  override protected def configure(conf: SparkConf): SparkConf = {
    val (other, precast) = (classOf[OtherExtension].getName, classOf[PrecastExtensions].getName)
    conf.set("spark.sql.extensions", s"$other,$precast,$other")
  }

  private def uses: Long = rows("SHOW MATERIALIZED VIEWS").head.getAs[Long]("uses")

  private def probeStore(): Unit =
    set("store" -> s"probe:${folder.resolve("store")}", "permissions" -> "inherit")

  test("DataFrames, ordinary views and temporary views are rewritten, beside other extensions") {
    createSalesAndView()
    assert(rows("PING") == Seq(Row("pong")))
    checkFrame(spark.table("sales").where(col("channel") =!= "web").agg(sum("qty")), "mv")
    run(s"CREATE VIEW stored AS $ByChannel", "CREATE TEMP VIEW passing AS SELECT * FROM sales")
    check("SELECT * FROM stored WHERE channel = 'web'", "mv")
    check("SELECT sum(qty) FROM passing", "mv")
  }

  test("the queries of INSERT, CREATE TABLE AS and a DataFrame's write are rewritten") {
    createSalesAndView()
    val create = s"CREATE TABLE copy USING parquet AS $ByChannel"
    assert(
      rows(s"EXPLAIN REWRITE $create").head.getBoolean(1) && !spark.catalog.tableExists("copy"))
    run(create, s"INSERT INTO copy $ByChannel")
    spark.sql(ByChannel).write.mode("append").saveAsTable("copy")
    assert(rows(s"EXPLAIN REWRITE INSERT INTO copy $ByChannel").head.getBoolean(1))
    assert(uses == 3)
    val expected = check(ByChannel, "mv").flatMap(Seq.fill(3)(_))
    assert(rows("TABLE copy").sortBy(_.toString) == expected)
  }

  test("EXPLAIN REWRITE has a row for each view, the used one first") {
    createSalesAndView()
    run("CREATE MATERIALIZED VIEW apart AS SELECT id FROM range(3)")
    run("CREATE MATERIALIZED VIEW narrow AS SELECT * FROM sales WHERE id > 5")
    val explained = spark.sql(s"EXPLAIN REWRITE $ByChannel")
    assert(explained.columns.toList == List("view", "used", "reason"))
    assert(
      explained.collect().map(row => row.getString(0) -> row.getBoolean(1)).toList ==
        List(s"$database.mv" -> true, s"$database.narrow" -> false, s"$database.apart" -> false))
    assert(reason(ByChannel, "apart") == "the query reads none of its tables")
    run("INSERT OVERWRITE sales VALUES (1, 1, 1, 'post')")
    assert(reason(ByChannel).contains(s"run REFRESH MATERIALIZED VIEW $database.mv"))
    set("rewrite.enabled" -> "false")
    assert(reason(ByChannel) == "spark.precast.rewrite.enabled is false")
    assert(refusal("EXPLAIN REWRITE DROP TABLE sales").contains("DROP"))
    assert(spark.catalog.tableExists("sales"))
  }

  test("EXPLAIN REWRITE opens with a verdict, and with the nearest view's obstacle") {
    def explained(sql: String) =
      rows(s"EXPLAIN REWRITE $sql").map(row => row.getString(0).split('.').last -> row.getString(2))
    createSales()
    assert(
      explained(ByChannel) == Seq("*" -> "Not rewritten: there is no materialized view to read"))
    run("CREATE MATERIALIZED VIEW apart AS SELECT id FROM range(3)")
    assert(
      explained(ByChannel) == Seq("apart" -> "Not rewritten: no view reads the query's tables"))
    run(
      "CREATE MATERIALIZED VIEW few AS SELECT id FROM sales",
      s"CREATE MATERIALIZED VIEW mv AS $ByChannel")
    assert(explained(ByChannel).head == "mv" -> "Rewritten: it answers a part of the query")
    val refused = explained("SELECT channel, max(qty) FROM sales GROUP BY channel")
    assert(refused.map(_._1) == Seq("mv", "few", "apart"))
    assert(refused.head._2.startsWith("Not rewritten. This view comes nearest: max(qty) cannot be"))
    set("rewrite.enabled" -> "false")
    assert(explained(ByChannel).head._2 == "Not rewritten: spark.precast.rewrite.enabled is false")
  }

  test("a reason tells two tables' columns of one name apart") {
    createSalesAndView()
    run("CREATE TABLE items USING parquet AS SELECT DISTINCT item_id FROM sales")
    def joined(on: String) = reason(s"SELECT sum(qty) FROM sales s JOIN items i ON $on")
    assert(
      joined("s.item_id = i.item_id") ==
        "the query joins on item_id, and the view has no column for item_id")
    assert(joined("s.item_id < i.item_id").contains("(item_id < i.item_id)"))
  }

  test("a running driver sees another driver's views once its refresh interval is over") {
    createSales()
    set("rewrite.refreshInterval" -> "1h")
    check(ByChannel)
    // Another spelling of the store has a registry of its own, as another driver would.
    set("store" -> s"file:${folder.resolve("store")}")
    run(s"CREATE MATERIALIZED VIEW mv AS $ByChannel")
    set("store" -> folder.resolve("store").toString)
    check(ByChannel)
    set("rewrite.refreshInterval" -> "0")
    check(ByChannel, "mv")
  }

  test("with 1,000 views a cold driver makes two calls to the store, and a warm one none") {
    createSalesAndView()
    run("CREATE TABLE items USING parquet AS SELECT id FROM range(3)")
    val mv = view("mv")
    Store.of(spark).builds.update(Builds()) { builds =>
      builds.copy(views = (1 to 1000).map(i => mv.copy(id = s"$database.mv$i", table = s"mv$i")))
    }
    probeStore()
    set("rewrite.refreshInterval" -> "1h")
    def calls = ProbeFileSystem.callsDuring(check("SELECT max(id) FROM items"))
    assert(calls.map(_.takeWhile(_ != ' ')) == Seq("list", "open"))
    assert(calls.isEmpty)
  }

  test("a view with other columns or filters is ruled out before its definition is analyzed") {
    val table = folder.resolve("sales")
    createSales(s"USING parquet LOCATION 'probe:$table'")
    val query = "SELECT channel, sum(qty) AS qty FROM sales WHERE id IN (5, 6) GROUP BY channel"
    run(s"CREATE MATERIALIZED VIEW mv AS $query", "TABLE sales")
    set("rewrite.costCheck" -> "true")
    // Analysis happens in a new session, which has to list the table.
    def calls(sql: String) =
      ProbeFileSystem.callsDuring(spark.sql(sql).queryExecution.optimizedPlan)
    assert(calls(ByChannel).isEmpty && calls(query.replace("channel", "item_id")).isEmpty)
    assert(calls(query.replace("5, 6", "7")).isEmpty)
    assert(calls(query.replace("5, 6", "6, 5")).nonEmpty)
  }

  test("the index keeps the views whose range holds the query's, or for partitions meets it") {
    run(
      "CREATE TABLE t USING parquet PARTITIONED BY (day) AS SELECT id AS x, id % 2 AS day FROM range(4)")
    val filters = Map("low" -> "x BETWEEN -5 AND 9", "high" -> "x >= 5", "recent" -> "day >= 7")
    filters.foreach { case (name, filter) =>
      run(s"CREATE MATERIALIZED VIEW $name AS SELECT x, day FROM t WHERE $filter")
    }
    val known =
      builds.live.map(view => new KnownView(view, view.data.get, new Memo(view.location.get)))
    val index = new ViewIndex(None, known.toVector)
    Seq(
      "x > 4 AND x < 10 AND day < 7" -> Set("low", "high"),
      "x IN (-5, 3) AND day = 6" -> Set("low"),
      "(x = 4 OR x = 10) AND day <= 7" -> Set("recent"),
      "x > 9" -> Set("high", "recent")
    ).foreach { case (filter, expected) =>
      val query = spark.sql(s"SELECT x FROM t WHERE $filter").queryExecution
      query.optimizedPlan
      val shortlist = new Shortlist(index, Plannings.of(query).get.original, costCheck = true)
      assert(shortlist.views.map(_.record.table).toSet == expected, filter)
    }
  }

  test("a range that Spark derives from an OR across tables keeps a view in the running") {
    run("CREATE TABLE t USING parquet AS SELECT id AS x, id AS k FROM range(9)")
    Seq("a", "b").foreach(name =>
      run(s"CREATE TABLE $name USING parquet AS SELECT id AS k, id AS $name FROM range(9)"))
    run("CREATE MATERIALIZED VIEW mv AS SELECT x, k FROM t WHERE x < 5")
    val known = new KnownView(view("mv"), view("mv").data.get, new Memo(view("mv").location.get))
    val query = spark
      .sql("""SELECT 1 FROM t JOIN a USING (k) JOIN b USING (k)
      WHERE (x = 1 AND b = 1) OR (x = 2 AND b = 2)""")
      .queryExecution
    query.optimizedPlan
    val index = new ViewIndex(None, Vector(known))
    assert(new Shortlist(index, Plannings.of(query).get.original, costCheck = true).views.nonEmpty)
  }

  test("planning a rewritten query lists the view once and opens no file") {
    probeStore()
    set("rewrite.refreshInterval" -> "1h")
    createSalesAndView()
    check(ByChannel, "mv")
    val data = dataOf("mv")
    val calls = ProbeFileSystem.callsDuring(spark.sql(ByChannel).queryExecution.executedPlan)
    assert(calls.filterNot(_.contains("/usage")) == Seq(s"list $data"))
  }

  test("with a view's files deleted or changed, the plain plan runs and one line says why") {
    createSalesAndView()
    val data = dataOf("mv")
    run("INSERT INTO mv VALUES ('web', 1000)")
    val warnings = Warnings.during {
      check(ByChannel)
      FileUtils.deleteDirectory(data.toFile)
      check(ByChannel)
    }
    assert(warnings.size == 1 && warnings.head.contains("are gone or changed"))
  }

  test("with the store hung, queries run plain and only one read waits") {
    probeStore()
    createSalesAndView()
    set("rewrite.timeout" -> "200ms", "rewrite.refreshInterval" -> "0")
    val release = new CountDownLatch(1)
    val waiting = new java.util.concurrent.atomic.AtomicInteger
    def hang(call: String): Unit = if (call.contains("/builds") && release.getCount > 0) {
      waiting.incrementAndGet()
      release.await()
    }
    val warnings = ProbeFileSystem.observing(hang) {
      try Warnings.during((1 to 3).foreach(_ => check(ByChannel)))
      finally release.countDown()
    }
    assert(warnings.size == 1 && warnings.head.contains("spark.precast.rewrite.timeout"))
    assert(waiting.get == 1)
    set("rewrite.timeout" -> "2min")
    waitFor("the store to be read again")(viewsIn(spark.sql(ByChannel)).headOption)
  }

  test("a damaged store or a bad setting costs only the rewrite") {
    createSalesAndView()
    set("rewrite.costCheck" -> "perhaps")
    assert(Warnings.during(check(ByChannel)).exists(_.contains("must be true or false")))
    set("rewrite.costCheck" -> "false", "rewrite.refreshInterval" -> "0")
    Files.write(folder.resolve(f"store/builds/${9}%020d.json"), Array[Byte]('{'))
    assert(Warnings.during(check(ByChannel)).exists(_.contains("is damaged")))
    assert(reason(ByChannel, "*").contains("is damaged"))
  }

  test("another Spark or Scala version is told apart") {
    val (sparkLine, scalaLine) = (BuiltFor.SparkLine, BuiltFor.ScalaLine)
    assert(VersionGuard.mismatch(s"$sparkLine.9-vendor", s"$scalaLine.1").isEmpty)
    assert(VersionGuard.mismatch(s"${sparkLine}0.0", s"$scalaLine.1").isDefined)
    assert(VersionGuard.mismatch(s"$sparkLine.0", "3.3.0").get.contains("stays off"))
  }
}
