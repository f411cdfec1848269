package io.precast.rewrite

import java.math.MathContext
import java.nio.file.{Files, Path}

import org.apache.hadoop.fs.FileUtil
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Subquery}
import org.apache.spark.sql.catalyst.rules.Rule
import org.apache.spark.sql.execution.LogicalRDD
import org.apache.spark.sql.execution.datasources.{HadoopFsRelation, LogicalRelation}
import org.apache.spark.sql.precast.Sessions
import org.scalatest.BeforeAndAfterAll
import org.scalatest.funsuite.AnyFunSuite

import io.precast.rewrite.model.{
  ForeignKey,
  Patch,
  Rewrite,
  Scan,
  Sizes,
  View,
  ViewDefinition,
  ViewSource
}
import io.precast.view.HiddenStates

/** A Spark session that runs the rewriter alone, on views that the test holds. */
abstract class RewriteFixture extends AnyFunSuite with BeforeAndAfterAll {
  protected lazy val folder: Path = Files.createTempDirectory("precast-rewrite")

  private var offered: Option[(ViewSource, Boolean)] = None
  private var checkedKeys = Map.empty[String, Seq[ForeignKey]]
  private var lastRewrite: Option[Rewrite] = None

  private object RewriteRule extends Rule[LogicalPlan] {
    override def apply(plan: LogicalPlan): LogicalPlan = offered match {
      case Some((source, costCheck)) if !plan.isInstanceOf[Subquery] =>
        lastRewrite = Some(Rewriter.rewrite(plan, source, costCheck, explain = true))
        lastRewrite.fold(plan)(_.plan)
      case _ => plan
    }
  }

  protected lazy val spark: SparkSession = SparkSession
    .builder()
    .master("local[1]")
    .withExtensions(_.injectPreCBORule(_ => RewriteRule))
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.warehouse.dir", folder.resolve("warehouse").toString)
    .config("spark.sql.session.timeZone", "UTC")
    .config("spark.sql.shuffle.partitions", "1")
    .config("spark.sql.adaptive.enabled", "false")
    .config("spark.sql.codegen.wholeStage", "false")
    .config("spark.sql.codegen.factoryMode", "NO_CODEGEN")
    .config("spark.sql.planChangeValidation", "true")
    .config("spark.sql.artifact.isolation.enabled", "false")
    .getOrCreate()

  override protected def afterAll(): Unit = {
    spark.stop()
    assert(FileUtil.fullyDelete(folder.toFile))
  }

  protected def tableOf(leaf: LogicalPlan): Either[String, String] = leaf match {
    case scan: LogicalRelation => scan.catalogTable.map(_.identifier.table).toRight("a bare path")
    case rows: LogicalRDD => Right(s"rdd ${rows.rdd.id}")
    case other => Left(s"it reads ${other.nodeName}")
  }

  protected class TestView(val name: String, sql: String, data: DataFrame) extends View {
    private val analyzed = withStates(sql)
    val definition: Either[String, ViewDefinition] = ViewDefinition.of(spark, analyzed, tableOf)
    val tables: Set[String] =
      analyzed.collectWithSubqueries { case node => tableOf(node).toOption }.flatten.toSet

    def optionalTables: Set[String] = definition.fold(_ => Set.empty, _.optionalTables)

    def scan(): LogicalPlan = data.queryExecution.analyzed match {
      case files: LogicalRelation => files.newInstance()
      case memory: LogicalRDD => memory.newInstance()
      case other => fail(s"not a scan: $other")
    }

    lazy val bytes: Long = scan().stats.sizeInBytes.toLong
    lazy val rows: Long = data.queryExecution.toRdd.count()

    def unusable(replaced: Seq[Scan]): Option[String] = None

    def foreignKeysOf(table: String): Seq[ForeignKey] = checkedKeys.getOrElse(table, Nil)

    def dependenciesIn(table: String): Seq[(String, String)] = Nil

    def brokenKey: Option[String] = None

    def patches(scan: Scan): Seq[Patch] = Nil

    def caveat: Option[String] = None
  }

  private def withStates(sql: String): LogicalPlan =
    HiddenStates.added(spark.sql(sql).queryExecution.analyzed, losesRows = false, _ => true)

  /** Stores a query's rows as Parquet, with the hidden columns that a build adds. */
  protected def materialize(sql: String): DataFrame = {
    val path = Files.createTempDirectory(folder, "view").resolve("data").toString
    val rows = Sessions.dataFrame(spark, withStates(sql))
    val names =
      rows.columns.map(name => if (name.matches("\\w+")) name else s"c${name.hashCode.abs}")
    rows.toDF(names.toIndexedSeq: _*).write.parquet(path)
    spark.read.parquet(path)
  }

  protected def view(name: String, sql: String): TestView =
    new TestView(name, sql, materialize(sql))

  /** Plans a query with these views on offer. */
  protected def plan(
      sql: String,
      views: Seq[View],
      costCheck: Boolean = false,
      keys: Map[String, Seq[ForeignKey]] = Map.empty): (DataFrame, Rewrite) = {
    val source = new ViewSource {
      def tableOf(leaf: LogicalPlan): Either[String, String] = RewriteFixture.this.tableOf(leaf)
      def partitionColumns(leaf: LogicalPlan): Seq[String] =
        Sizes.partitionColumns(leaf).toSeq.map(_.name)
      def viewsOver(tables: Set[String]): Seq[View] = views.filter(_.tables.exists(tables))
      def bytesRead(scan: Scan): Option[Long] = Some(scan.leaf).collect {
        case table: LogicalRelation if table.relation.isInstanceOf[HadoopFsRelation] =>
          val index = table.relation.asInstanceOf[HadoopFsRelation].location
          val filters = Sizes.partitionFilters(table, scan.filters)
          index.listFiles(filters, Nil).flatMap(_.files).map(_.getLen).sum
      }
      def recordedBytes(table: String): Option[Long] = None
    }
    val query = spark.sql(sql)
    checkedKeys = keys
    offered = Some(source -> costCheck)
    try assert(query.queryExecution.optimizedPlan.resolved)
    finally offered = None
    (query, lastRewrite.getOrElse(fail("the rule did not run")))
  }

  /** The rows in a fixed order, with floats rounded, as their sums may round otherwise. */
  protected def rowsOf(query: DataFrame): Seq[String] = {
    def show(value: Any): String = value match {
      case d: Double if d != 0 && java.lang.Double.isFinite(d) =>
        new java.math.BigDecimal(d).round(new MathContext(11)).stripTrailingZeros.toString
      case bytes: Array[Byte] => bytes.mkString(" ")
      case row: Row => row.toSeq.map(show).mkString("[", ", ", "]")
      case other => String.valueOf(other)
    }
    query.collect().map(show).sorted.toList
  }

  protected def assertSameResult(rewritten: DataFrame, sql: String): Unit = {
    val plain = spark.sql(sql)
    def columns(query: DataFrame) =
      query.queryExecution.executedPlan.output.map(c => (c.name.toLowerCase, c.dataType))
    assert(columns(rewritten) == columns(plain))
    assert(rowsOf(rewritten) == rowsOf(plain), s"\n${rewritten.queryExecution.optimizedPlan}")
  }

  protected def withSettings[A](settings: Seq[(String, String)])(body: => A): A = {
    val before = settings.map { case (key, _) => key -> spark.conf.getAll.get(key) }
    settings.foreach { case (key, value) => spark.conf.set(key, value) }
    try body
    finally before.foreach { case (k, old) => old.fold(spark.conf.unset(k))(spark.conf.set(k, _)) }
  }
}
