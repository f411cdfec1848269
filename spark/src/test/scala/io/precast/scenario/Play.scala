package io.precast.scenario

import java.io.File

import scala.collection.mutable
import scala.util.Try

import org.apache.commons.io.FileUtils
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.precast.ShuffleFiles
import org.apache.spark.sql.types.StructType

import io.precast.scenario.Outcome.Rows
import io.precast.scenario.Step._

/** What came of a step. */
sealed trait Verdict

object Verdict {

  /** It is no scenario, or one that proves nothing: its view was refused, or plain Spark fails. */
  final case class Uncounted(failure: Option[Throwable] = None) extends Verdict

  /** A view was held against its definition after a refresh by that method. */
  final case class Refreshed(method: String, difference: Option[Difference]) extends Verdict

  /** @param isExcused whether it matched plain Spark only under other, neutral settings */
  final case class Counted(
      isRewritten: Boolean,
      hasRows: Boolean,
      isExcused: Boolean,
      differences: Seq[Difference])
      extends Verdict
}

/**
 * Plays steps in a new database and store, in one session that rewrites and one that does not. It
 * knows Precast only by its SQL and settings, so it can test any build.
 */
final class Play(cluster: Cluster, platform: Platform) extends AutoCloseable {
  import Play._

  private val (database, folder) = cluster.newDatabase()
  private val (plain, rewriting) = (cluster.newSession(platform), cluster.newSession(platform))
  private val sessions = Seq(plain, rewriting)
  private val views = mutable.Set.empty[String]
  private val audited = mutable.Set.empty[String]
  private val hadoopKeys = mutable.Set.empty[String]
  private var targets = 0
  private var excuses = 0

  plain.conf.set("spark.precast.rewrite.enabled", "false")
  sessions.foreach(_.conf.set("spark.precast.store", s"$folder/_store"))
  query(plain, "CREATE DATABASE @db LOCATION '@dir'")
  sessions.foreach(query(_, "USE @db"))

  def apply(step: Step): Verdict = step match {
    case scenario: Scenario if views(scenario.view) =>
      withSettings(scenario.settings)(judge(scenario))
    case scenario: Scenario =>
      (scenario.meanwhile ++ scenario.afterwards).foreach(apply)
      Verdict.Uncounted()
    case Maintain(view, sql) if audited(view) && sql.startsWith("REFRESH") =>
      attempt(perform(step)).fold(error => Verdict.Uncounted(Some(error)), _ => audit(view))
    case _ => Verdict.Uncounted(Try(perform(step)).failed.toOption)
  }

  /** The DataFrame of a statement in the session that does not rewrite. */
  def plainFrame(scenario: Scenario): DataFrame = frameOf(plain, scenario)

  override def close(): Unit = {
    hadoopKeys.foreach(cluster.hadoop.unset)
    FileUtils.deleteQuietly(folder)
  }

  private def perform(step: Step): Unit = step match {
    case write: Write =>
      try query(rewriting, write.sql)
      finally Try(query(plain, s"REFRESH TABLE ${write.table}"))
    case build: Build =>
      query(rewriting, build.sql)
      views += build.view
      // ORC changes some values, and Precast then keeps the view from queries.
      if (!build.options.contains("USING orc")) audited += build.view
    case Maintain(view, sql) => if (views(view)) query(rewriting, sql)
    case InBoth(sql) => sessions.foreach(query(_, sql))
    case HadoopSetting(key, value) =>
      hadoopKeys += key
      cluster.hadoop.set(key, value)
    case Tamper(action, path) => action.applyIn(new File(resolved(path)))
    case _: Scenario | _: Probe => ()
  }

  /** VERIFY computes the definition from the tables, whatever the refresh reused. */
  private def audit(view: String): Verdict = attempt {
    val shown = query(rewriting, "SHOW MATERIALIZED VIEWS").collect()
    val refresh = shown.find(_.getAs[String]("name") == view).flatMap { row =>
      Option(row.getAs[String]("last_refresh"))
    }
    val method = refresh.fold("none")(_.takeWhile(_ != ','))
    val result = query(rewriting, s"VERIFY MATERIALIZED VIEW $view").collect().head
    Verdict.Refreshed(
      method,
      Some(Difference("refreshed view", "its definition", s"after $method, ${result.getString(2)}"))
        .filter(_ => result.getString(1) == "different"))
  }.fold(error => Verdict.Uncounted(Some(error)), verdict => verdict)

  private def judge(scenario: Scenario): Verdict = {
    val excusesBefore = excuses
    def frameIn(session: SparkSession) = attempt {
      val frame = frameOf(session, scenario)
      if (scenario.first.contains("explain")) frame.queryExecution.simpleString
      if (scenario.first.contains("collect")) frame.collect()
      frame
    }
    val (expected, actual) = (frameIn(plain), frameIn(rewriting))
    scenario.meanwhile.foreach(apply)
    val (plainSchema, schema) = (schemaOf(expected), schemaOf(actual))
    val isRewritten = schema.isRight && actual.exists(readsView)
    val isRun = isRewritten || schema.isLeft || (scenario.meanwhile ++ scenario.afterwards).nonEmpty
    val (plainRows, rows) =
      if (isRun) (collect(expected), collect(actual)) else (plainSchema.map(_ => Nil), Right(Nil))
    val inResult = compare(plainRows, rows, scenario.sql, frameOf(_, scenario))
      .filterNot(_ => scenario.first.contains("collect") && missesTheSameFiles(expected, rows))
    val inSchema = for (a <- plainSchema; b <- schema) yield Outcome.compareSchemas(a, b)
    val inTable =
      scenario.storedAs.filter(_ => isRewritten && plainRows.isRight).flatMap { format =>
        expected.toOption.flatMap(frame => store(scenario.sql, frame.schema, format))
      }
    val later = scenario.afterwards.flatMap {
      case Probe(sql) =>
        def rowsIn(session: SparkSession) = collect(attempt(query(session, sql)))
        compare(rowsIn(plain), rowsIn(rewriting), sql, query(_, sql)).map(at("afterwards"))
      case other =>
        apply(other)
        None
    }
    val differences = inResult.toList ++ inTable ++ later ++ inSchema.getOrElse(None)
    if (plainRows.isLeft && differences.isEmpty) Verdict.Uncounted(plainRows.swap.toOption)
    else
      Verdict.Counted(
        isRewritten,
        plainRows.exists(_.nonEmpty),
        excuses > excusesBefore,
        differences)
  }

  /** A second run outlives its table's files only by shuffle files, which Spark may lose at any time. */
  private def missesTheSameFiles(expected: Either[Throwable, DataFrame], actual: Rows): Boolean = {
    def missesTable(rows: Rows) = rows.swap.map(Outcome.describe).exists { error =>
      error.contains("FileNotFound") && !error.contains("/_store/")
    }
    val isExcused = missesTable(actual) && {
      ShuffleFiles.loseAll()
      missesTable(collect(expected))
    }
    if (isExcused) excuses += 1
    isExcused
  }

  private def compare(
      expected: Rows,
      actual: Rows,
      sql: String,
      again: SparkSession => DataFrame): Option[Difference] = {
    val inOrder = sql.contains("ORDER BY ALL")
    Outcome.compare(expected, actual, inOrder).filterNot { _ =>
      val isExcused = actual.isRight && SecondOpinions.exists { settings =>
        val other = withSettings(settings)(collect(attempt(again(plain))))
        val usual = collect(attempt(again(plain)))
        // Else a result that is only too new would pass, as these runs come later.
        val isSteady = usual.isRight && Outcome.compare(expected, usual, inOrder).isEmpty
        isSteady && other.isRight && Outcome.compare(other, actual, inOrder).isEmpty
      }
      if (isExcused) excuses += 1
      isExcused
    }
  }

  private def store(sql: String, schema: StructType, format: String): Option[Difference] = {
    def storedBy(session: SparkSession): Rows = attempt {
      targets += 1
      val by = schema.tail.takeRight(1).filter(_.dataType.typeName == "string").map(_.name)
      val table = Table(s"target$targets", format, Nil, by, isGlob = false)
      val partitions = by.map(column => s" PARTITIONED BY ($column)").mkString
      query(
        session,
        s"CREATE TABLE ${table.identifier} (${schema.toDDL}) ${table.storage}$partitions")
      query(session, s"INSERT INTO ${table.identifier} $sql")
      query(plain, s"TABLE ${table.identifier}").collect().toVector
    }
    Outcome.compare(storedBy(plain), storedBy(rewriting), inOrder = false).map(at("stored"))
  }

  private def frameOf(session: SparkSession, scenario: Scenario): DataFrame = {
    val frame = query(session, scenario.sql)
    if (scenario.dropsNulls) frame.na.drop() else frame
  }

  private def query(session: SparkSession, sql: String): DataFrame = {
    SparkSession.setActiveSession(session)
    session.sql(resolved(sql))
  }

  private def resolved(text: String): String =
    Parent.replaceAllIn(
      text.replace("@db", database).replace("@dir", folder.toString),
      { found =>
        val table = found.group(1)
        val parent =
          s"""SELECT parent_id FROM $table.snapshots JOIN $table.refs USING (snapshot_id)"""
        s"${plain.sql(parent).head().get(0)}L"
      }
    )

  private def withSettings[A](settings: Seq[(String, String)])(body: => A): A = {
    val before = settings.map { case (key, _) => key -> plain.conf.getOption(key) }
    for (session <- sessions; (key, value) <- settings) session.conf.set(key, value)
    try body
    finally
      for (session <- sessions; (key, value) <- before)
        value.fold(session.conf.unset(key))(session.conf.set(key, _))
  }
}

private object Play {
  private val Parent = """@parent\((.*?)\)""".r
  private val ViewScan = "\\.mv\\d".r

  /** Settings that should change no result. Where one does, either result is plain Spark's. */
  private val SecondOpinions = Seq(
    // The readers' own filters lose rows with a negative zero, a NaN or a rebased date.
    Seq(
      "parquet.filterPushdown",
      "orc.filterPushdown",
      "csv.filterPushdown.enabled",
      "json.filterPushdown.enabled")
      .map(name => s"spark.sql.$name" -> "false")
  )

  private def attempt[A](body: => A): Either[Throwable, A] = Try(body).toEither

  private def collect(frame: Either[Throwable, DataFrame]): Rows =
    frame.flatMap(rows => attempt(rows.collect().toVector))

  /** Of the plan and not the DataFrame, whose schema is fixed before any rewrite. */
  private def schemaOf(frame: Either[Throwable, DataFrame]): Either[Throwable, StructType] =
    frame.flatMap(rows => attempt(rows.queryExecution.optimizedPlan.schema))

  private def readsView(frame: DataFrame): Boolean =
    ViewScan.findFirstIn(frame.queryExecution.optimizedPlan.toString).isDefined

  private def at(place: String)(difference: Difference): Difference =
    difference.copy(aspect = s"${difference.aspect} $place")
}
