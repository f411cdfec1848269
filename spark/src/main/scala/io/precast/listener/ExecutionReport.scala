package io.precast.listener

import java.util.concurrent.TimeUnit

import scala.util.Try

import com.fasterxml.jackson.databind.JsonNode
import org.apache.spark.sql.catalyst.plans.logical.{Command, LogicalPlan}
import org.apache.spark.sql.execution.{QueryExecution, SparkPlan}
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd

import io.precast.ExecutionEvent
import io.precast.common.{Problem, Settings}
import io.precast.planning.Plannings
import io.precast.source.SourceTable
import io.precast.store.{Run, ViewUsage}
import io.precast.view.ViewTables

/** What there is to tell about one finished execution. */
private[listener] final class ExecutionReport(
    execution: Running,
    end: SparkListenerSQLExecutionEnd,
    query: QueryExecution) {
  private val spark = query.sparkSession
  private val planning = Plannings.of(query)
  private val succeeded = end.errorMessage.forall(_.isEmpty)
  private val secrets = spark.sessionState.conf.stringRedactionPattern
  private val settings = new Settings(spark)
  private val strips = settings.stripLiterals
  private val cpuMs = TimeUnit.NANOSECONDS.toMillis(execution.processorNanos)

  /** The views that the rewriter chose, and those that the query names itself. */
  def viewsRead: Seq[String] = {
    val named = tablesRead.flatMap(_.catalogTable).flatMap(ViewTables.viewId)
    (planning.toList.flatMap(_.viewsUsed) ++ named).distinct
  }

  def viewsMatched: Seq[String] = planning.toList.flatMap(_.viewsMatched)

  /** Whether it is a user's query of tables, of the kind that views are built for. */
  def couldReadView: Boolean =
    !settings.isolated && settings.verified.isEmpty && tablesRead.nonEmpty

  /** What its time says of each view. One without tasks only handed an RDD or an iterator on. */
  def trialResults(): Map[String, ViewUsage] =
    planning
      .filter(_ => succeeded && execution.processorNanos > 0)
      .fold(Map.empty[String, ViewUsage])(_.trials.record(settings.store, Run(end.time, cpuMs)))

  /** As the query names them, whatever was put in their place. */
  private def tablesRead: Seq[SourceTable] = planning.toList
    .flatMap(_.original.collectWithSubqueries { case leaf if leaf.children.isEmpty => leaf })
    .flatMap(SourceTable.of(_).toOption)

  private def redacted(text: String): String =
    secrets.fold(text)(_.replaceAllIn(text, "(redacted)"))

  def event(droppedEvents: Long): ExecutionEvent = {
    val plan = encodedPlan
    ExecutionEvent(
      version = ExecutionEvent.Version,
      appId = spark.sparkContext.applicationId,
      attempt = spark.sparkContext.applicationAttemptId.getOrElse(""),
      executionId = execution.id,
      rootExecutionId = execution.rootId,
      sparkVersion = spark.version,
      description =
        if (strips && !isOwnJob) "" else execution.description.take(ExecutionReport.MaxDescription),
      sql = if (strips) None else sql,
      startMs = execution.startMs,
      durationMs = (end.time - execution.startMs).max(0L),
      taskMs = execution.taskMs,
      status = if (succeeded) "succeeded" else "failed",
      viewsUsed = planning.toList.flatMap(_.viewsUsed),
      droppedEvents = droppedEvents,
      plan = plan.toOption,
      planOmitted = plan.left.toOption,
      writes = statement.filterNot(_ => settings.isolated).flatMap(Writes.of(_, executed)),
      tables = if (settings.isolated) Nil else tablesRead.map(_.id).distinct.map(redacted),
      withheld = planning.flatMap(_.withheld),
      viewsMatched = viewsMatched,
      cpuMs = cpuMs,
      appName = Some(redacted(spark.sparkContext.appName)).filterNot(_ => strips),
      user = Some(spark.sparkContext.sparkUser).filterNot(_ => strips),
      jobTags = if (strips) Nil else execution.jobTags.map(redacted)
    )
  }

  /** A command that hides its query, as Delta's do, has no planning. */
  private def statement: Option[LogicalPlan] =
    planning.map(_.original).orElse(if (succeeded) Try(query.commandExecuted).toOption else None)

  private def executed: Option[SparkPlan] =
    if (succeeded) Try(query.executedPlan).toOption else None

  private def isOwnJob: Boolean =
    execution.description.startsWith("Precast build") && settings.isolated

  /** For queries and inserts only: the options in DDL may hold passwords. */
  private def sql: Option[String] =
    planning
      .flatMap(_ =>
        (query.logical +: queryOf(query.logical).toList).flatMap(_.origin.sqlText).headOption)
      .filter(text =>
        text.length <= ExecutionReport.MaxSql && !text.matches("(?is).*\\bOPTIONS\\s*\\(.*"))
      .map(redacted)

  private def encodedPlan: Either[String, JsonNode] =
    if (settings.isolated) {
      Left("precast build")
    } else {
      try {
        planning
          .flatMap(planned => queryOf(planned.original))
          .toRight("not a batch query")
          .map(plan => new PlanEncoder(new Measurements(plan, executed), strips).encode(plan))
          .filterOrElse(json => !secrets.exists(_.findFirstIn(json.toString).isDefined), "redacted")
      } catch {
        case Problem(_) if strips => Left("the plan could not be written")
        case Problem(cause) => Left(s"the plan could not be written: ${Problem.describe(cause)}")
      }
    }

  /** The plan itself, or the one query that a write stores. */
  private def queryOf(plan: LogicalPlan): Option[LogicalPlan] = plan match {
    case command: Command => Some(command.children).collect { case Seq(only) => only }
    case _ => Some(plan)
  }
}

private[listener] object ExecutionReport {
  private val MaxDescription = 1000
  private val MaxSql = 100000
}
