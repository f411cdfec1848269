package io.precast.rewrite

import scala.util.{Failure, Success, Try}

import org.apache.spark.sql.{DataFrame, Row}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.plans.physical.SinglePartition
import org.apache.spark.sql.execution.{LogicalRDD, RDDScanExec, SparkPlan, SparkStrategy}
import org.apache.spark.sql.types.StructType

/**
 * Compares rewriting on and off for random views and queries. The environment variables
 * `PRECAST_PAIRS` and `PRECAST_SEED` set how many pairs are made, and which.
 */
class DifferentialSuite extends RewriteFixture {
  private val pairs = sys.env.getOrElse("PRECAST_PAIRS", "200").toInt
  private val seed = sys.env.getOrElse("PRECAST_SEED", "1").toLong
  private val QueriesPerView = 10

  /** With each table in one partition, a query is one task with no shuffle. */
  private object ScanInOnePartition extends SparkStrategy {
    override def apply(plan: LogicalPlan): Seq[SparkPlan] = plan match {
      case rows: LogicalRDD => Seq(RDDScanExec(rows.output, rows.rdd, "rows", SinglePartition))
      case _ => Nil
    }
  }

  override protected def beforeAll(): Unit = {
    // Many of the random queries fail under ANSI mode, with or without a view.
    spark.sparkContext.setLogLevel("OFF")
    spark.experimental.extraStrategies = Seq(ScanInOnePartition)
    spark.conf.set("spark.sql.autoBroadcastJoinThreshold", "-1")
    spark.conf.set("spark.sql.defaultSizeInBytes", "2")
    spark.conf.set("spark.sql.maxSinglePartitionBytes", Long.MaxValue.toString)
  }

  override protected def afterAll(): Unit = {
    spark.sparkContext.setLogLevel("ERROR")
    super.afterAll()
  }

  private def inMemory(rows: Seq[Row], schema: StructType): DataFrame = spark.createDataFrame(
    spark.sparkContext.parallelize(rows, 1),
    StructType(schema.map(_.copy(nullable = true))))

  private def makeTables(dice: Dice): Unit = RandomShop.tables.foreach { case (name, columns) =>
    val schema =
      StructType.fromDDL(columns.map(c => s"${c.sql.drop(2)} ${c.dataType}").mkString(","))
    inMemory(RandomShop.rows(columns, dice), schema).createOrReplaceTempView(name)
  }

  private sealed trait Outcome
  private case object Invalid extends Outcome
  private case object Declined extends Outcome
  private case object Equal extends Outcome
  private case class Different(report: String) extends Outcome

  /** A query that plain Spark fails on proves nothing, as the rewritten one may succeed. */
  private def compare(view: TestView, sql: String): Outcome =
    Try(plan(sql, Seq(view))).map { case (query, rewrite) =>
      if (rewrite.used.isEmpty) Declined else { assertSameResult(query, sql); Equal }
    } match {
      case Success(outcome) => outcome
      case Failure(_) if Try(spark.sql(sql).collect()).isFailure => Invalid
      case Failure(error) => Different(s"query: $sql\n$error")
    }

  private def tryView(viewSeed: Long): Seq[Outcome] = {
    val dice = new Dice(viewSeed)
    val settings = Seq(
      "spark.sql.ansi.enabled" -> dice.chance(40).toString,
      "spark.sql.constraintPropagation.enabled" -> dice.chance(90).toString)
    withSettings(settings) {
      makeTables(dice)
      val pair = new RandomPairs(dice)
      val built =
        Try(spark.sql(pair.view)).map(rows => inMemory(rows.collect().toList, rows.schema))
      built.toOption.toList.flatMap { data =>
        val view = new TestView("mv", pair.view, data)
        Seq.fill(QueriesPerView)(compare(view, pair.query())).map {
          case Different(report) => Different(s"$settings\nview: ${pair.view}\n$report")
          case other => other
        }
      }
    }
  }

  test("random queries give the same rows with and without random views") {
    val seeds = new Dice(seed)
    val outcomes = Iterator
      .continually(tryView(seeds.below(Int.MaxValue).toLong))
      .flatten
      .filter(_ != Invalid)
      .take(pairs)
      .toList
    val differences = outcomes.collect { case Different(report) => report }
    val rewritten = outcomes.count(_ != Declined)
    info(s"seed $seed: $pairs pairs, $rewritten rewritten, ${differences.size} different")
    if (differences.nonEmpty) fail(differences.take(10).mkString("\n\n"))
    assert(rewritten * 3 >= pairs)
  }
}
