package io.precast.testing

import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Path}
import java.util.concurrent.TimeUnit

import org.apache.commons.io.FileUtils
import org.apache.hadoop.fs.{Path => HadoopPath}
import org.apache.spark.SparkConf
import org.apache.spark.sql.{AnalysisException, DataFrame, Row, SparkSession}
import org.apache.spark.sql.execution.datasources.LogicalRelation
import org.scalactic.source.Position
import org.scalatest.{BeforeAndAfterAll, BeforeAndAfterEach, Tag}
import org.scalatest.funsuite.AnyFunSuite

import io.precast.PrecastExtensions
import io.precast.common.{BuiltFor, Digest, Json}
import io.precast.store.{Builds, Chain, Store, ViewRecord}
import io.precast.view.{ViewFiles, ViewTables}

/** Runs Spark with Precast. Each test gets a new session, database and store. */
private[precast] abstract class ViewSuite
    extends AnyFunSuite
    with BeforeAndAfterAll
    with BeforeAndAfterEach {

  protected lazy val root: Path = Files.createTempDirectory("precast-test")
  protected val ByChannel = "SELECT channel, sum(qty) AS qty FROM sales GROUP BY channel"

  private var first: SparkSession = _
  private var tests = 0
  protected var spark: SparkSession = _

  protected def configure(conf: SparkConf): SparkConf = conf

  /** The table formats that the suite needs. On a Spark that lacks one, it has no tests. */
  protected def lakes: Set[String] = Set.empty

  override protected def test(name: String, tags: Tag*)(body: => Any)(implicit at: Position): Unit =
    if (lakes.subsetOf(BuiltFor.Lakes)) super.test(name, tags: _*)(body)

  protected def database: String = s"shop$tests"

  protected def folder: Path = root.resolve(s"test$tests")

  override protected def beforeAll(): Unit = {
    SparkSession.getDefaultSession.foreach(_.stop())
    val conf = new SparkConf()
      .setMaster("local[2]")
      .setAppName(suiteName)
      .set("spark.ui.enabled", "false")
      .set("spark.sql.extensions", classOf[PrecastExtensions].getName)
      .set("spark.sql.warehouse.dir", root.resolve("warehouse").toString)
      .set("spark.sql.shuffle.partitions", "1")
      .set("spark.default.parallelism", "1")
      .set("spark.sql.session.timeZone", "UTC")
      .set("spark.sql.codegen.wholeStage", "false")
      .set("spark.sql.codegen.cache.maxEntries", "5000")
      .set("spark.sql.artifact.isolation.enabled", "false")
      .set("spark.hadoop.fs.file.impl", classOf[QuickFileSystem].getName)
      .set("spark.hadoop.fs.file.impl.disable.cache", "true")
      .set("spark.precast.timedStorage", "probe,sample")
      .set("spark.hadoop.fs.probe.impl", classOf[ProbeFileSystem].getName)
      .set("spark.precast.rewrite.costCheck", "false")
      .set("spark.precast.rewrite.timeout", "2min")
    first = SparkSession.builder().config(configure(conf)).getOrCreate()
  }

  override protected def afterAll(): Unit = {
    first.stop()
    FileUtils.deleteQuietly(root.toFile)
  }

  override protected def beforeEach(): Unit = {
    tests += 1
    spark = first.newSession()
    SparkSession.setActiveSession(spark)
    Files.createDirectories(folder)
    set("store" -> folder.resolve("store").toString, "sync.database" -> s"${database}_views")
    run(s"CREATE DATABASE $database", s"USE $database")
  }

  protected def set(settings: (String, String)*): Unit =
    settings.foreach { case (name, value) => spark.conf.set(s"spark.precast.$name", value) }

  protected def run(statements: String*): Unit = statements.foreach(spark.sql(_).collect())

  protected def rows(sql: String): Seq[Row] = spark.sql(sql).collect().toList

  protected def createSales(storage: String = "USING parquet"): Unit = run(
    s"""CREATE TABLE sales $storage AS
        SELECT cast(id AS int) AS id, cast(id % 5 AS int) AS item_id, cast(id % 7 AS int) AS qty,
          element_at(array('web', 'store', 'phone'), cast(id % 3 + 1 AS int)) AS channel
        FROM range(60)""")

  protected def createSalesAndView(): Unit = {
    createSales()
    run(s"CREATE MATERIALIZED VIEW mv AS $ByChannel")
  }

  protected def builds: Builds = Store.of(spark).currentBuilds()

  protected def view(table: String): ViewRecord = builds.views.find(_.table == table).get

  protected def dataOf(table: String): Path =
    java.nio.file.Paths.get(new HadoopPath(view(table).location.get).toUri.getPath)

  protected def viewsIn(query: DataFrame): Set[String] =
    query.queryExecution.optimizedPlan
      .collectWithSubqueries { case relation: LogicalRelation => relation.catalogTable }
      .flatten
      .collect { case table if ViewTables.viewId(table).isDefined => table.identifier.table }
      .toSet

  /** Checks which views a query reads, and that it gives what it gives without them. */
  protected def check(sql: String, views: String*): Seq[Row] = checkFrame(spark.sql(sql), views: _*)

  protected def checkFrame(query: => DataFrame, views: String*): Seq[Row] = {
    val (used, actual) = compared(query)
    assert(used == views.toSet)
    actual
  }

  /** The views that a query reads, and its rows, which must be those that it gives without them. */
  protected def compared(query: => DataFrame): (Set[String], Seq[Row]) = {
    val rewritten = query
    val actual = rewritten.collect().toList.sortBy(_.toString)
    set("rewrite.enabled" -> "false")
    try {
      val plain = query
      assert(viewsIn(plain).isEmpty)
      assert(actual == plain.collect().toList.sortBy(_.toString))
    } finally set("rewrite.enabled" -> "true")
    (viewsIn(rewritten), actual)
  }

  /** Checks that no view answers the query as it stands, and that making up for that is right. */
  protected def checkStale(query: => DataFrame): Seq[Row] = {
    compared(query)
    set("rewrite.partial" -> "false")
    try checkFrame(query)
    finally set("rewrite.partial" -> "true")
  }

  /** Refreshes a view, checks its rows against its definition's, and says how it was done. */
  protected def refresh(name: String = "mv"): String = {
    run(s"REFRESH MATERIALIZED VIEW ${view(name).name}")
    val record = view(name)
    val bound =
      for (rolling <- record.rolling; from <- record.data.get.bound)
        yield s"WHERE ${rolling.column} >= '$from'"
    set("rewrite.enabled" -> "false")
    val expected =
      try rows(s"SELECT * FROM (${record.sql}) ${bound.mkString}")
      finally set("rewrite.enabled" -> "true")
    val columns = ViewFiles.schemaOf(record.data.get).map(column => s"`${column.name}`")
    val stored = rows(s"SELECT ${columns.mkString(", ")} FROM ${record.name}")
    assert(stored.sortBy(_.toString) == expected.sortBy(_.toString))
    assert(record.rows.contains(expected.size.toLong))
    record.refresh.fold("none")(_.description)
  }

  /** Without the verdict that opens the first row. */
  protected def reason(sql: String, view: String = "mv"): String = {
    val row = rows(s"EXPLAIN REWRITE $sql").find(_.getString(0).endsWith(view)).get
    row.getString(2).replaceFirst("^(Rewritten|Not rewritten)[^:]*: ", "")
  }

  protected def refusal(sql: String): String =
    withClue(sql)(intercept[AnalysisException](run(sql)).getMessage)

  protected def wanted(id: String, sql: String, more: (String, Any)*): Map[String, Any] =
    Map[String, Any]("id" -> id, "sql" -> sql) ++ more

  /** Publishes the next manifest, as the advisor would. */
  protected def publish(views: Seq[Map[String, Any]], more: (String, Any)*): Unit = {
    val limits = Map[String, Any]("budget_bytes" -> (1L << 30), "max_views" -> 50)
    append(Store.of(spark).manifests, "precast.manifest", limits + ("views" -> views) ++ more)
  }

  /** The same for the SQL of each view's witnesses. */
  protected def publishWitnesses(byView: (String, Seq[String])*): Unit =
    publishLogged(Map.empty, byView: _*)

  /** @param plainMs by their SQL, the times that logs gave for some */
  protected def publishLogged(plainMs: Map[String, Long], byView: (String, Seq[String])*): Unit = {
    val views = byView.map { case (id, queries) =>
      val witnesses = queries.map { sql =>
        Map[String, Any]("template" -> Digest.short(Seq(sql)), "sql" -> sql) ++
          plainMs.get(sql).map("plain_cpu_ms" -> _)
      }
      Map[String, Any]("id" -> id, "witnesses" -> witnesses)
    }
    append(Store.of(spark).witnesses, "precast.witnesses", Map("views" -> views))
  }

  private def append(chain: Chain[_], format: String, content: Map[String, Any]): Unit = {
    val number = chain.head().fold(1L)(_.number + 1)
    val head = Map[String, Any]("format" -> format, "version" -> 1, "sequence" -> number)
    val file = new HadoopPath(chain.folder, f"$number%020d.json")
    val out = file.getFileSystem(spark.sessionState.newHadoopConf()).create(file)
    try out.write(Json.mapper.writeValueAsString(head ++ content).getBytes(UTF_8))
    finally out.close()
  }

  /** Runs SYNC and returns its action for each view. */
  protected def sync(): Map[String, String] =
    rows("SYNC MATERIALIZED VIEWS").map(row => row.getString(0) -> row.getString(1)).toMap

  /** Has SYNC probe a view, and then build it and time a witness, whose like must read it. */
  protected def checkMeasuring(sql: String, witness: String, more: (String, Any)*): Unit = {
    val views = Seq(wanted("mv_measured", sql, more: _*))
    publish(Nil, "probes" -> views)
    assert(sync() == Map("mv_measured" -> "probed"))
    publishWitnesses("mv_measured" -> Seq(witness))
    publish(views)
    assert(sync() == Map("mv_measured" -> "built"))
    val built = view("mv_measured")
    assert(built.rows.toList == builds.probes.map(_.rows))
    assert(built.witnesses.map(_.timing.isDefined) == Seq(true))
    set("rewrite.costCheck" -> "true")
    assert(reason(witness, "mv_measured").contains("its witness took"))
  }

  protected def server(variable: String): String = Prerequisite(variable)

  protected def waitFor[T](what: String)(attempt: => Option[T]): T = {
    val deadline = System.nanoTime() + TimeUnit.MINUTES.toNanos(3)
    var result = attempt
    while (result.isEmpty && System.nanoTime() < deadline) {
      Thread.sleep(100)
      result = attempt
    }
    result.getOrElse(fail(s"Gave up waiting for $what"))
  }
}
