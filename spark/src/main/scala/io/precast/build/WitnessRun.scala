package io.precast.build

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.precast.{ProcessorTime, Sessions}

import io.precast.planning.Rehearsal
import io.precast.store.Timing
import io.precast.view.Definition

/** One witness, with one view and without it. Throws if Spark cannot analyze the text. */
private[build] final class WitnessRun(spark: SparkSession, sql: String, view: Rehearsal) {
  private val query: LogicalPlan = Definition.analyze(spark, sql, trusted = false).pinned.plan

  /** What [[Rehearsal.of]] says. It reads no data. */
  val outcome: Option[Either[String, Seq[String]]] =
    view.of(Sessions.dataFrame(spark, query).queryExecution.optimizedPlan)

  private var meters = Vector.empty[ProcessorTime]

  /** Of all its runs so far, also one that failed. */
  def cpuMs: Long = meters.map(_.ms).sum

  /** @param loggedMs its time in real queries, which stands for a plain run if the view halves it */
  def time(loggedMs: Option[Long]): Timing = {
    val viewMs = timeOf(view.of(run()))
    val byLog = loggedMs.filter(_ >= viewMs * WitnessRun.ClearFactor).map(Timing(_, viewMs))
    byLog.getOrElse(inTurns(Timing(timeOf(run()), viewMs)))
  }

  /**
   * The best of each plan's runs, as compiling and noise only add time. The view goes first, so
   * that it pays for warming up what both use. A close result gets a further round.
   */
  private def inTurns(first: Timing): Timing = {
    def round(best: Timing) = {
      val viewMs = timeOf(view.of(run()))
      Timing(best.plainMs.min(timeOf(run())), best.viewMs.min(viewMs))
    }
    val isLong = first.viewMs.min(first.plainMs) >= WitnessRun.LongMs
    val second = if (first.isBeyondDoubt || (isLong && first.isWin)) first else round(first)
    val isClose = second.savedMs.abs < second.plainMs * WitnessRun.CloseShare
    if (isClose && !isLong) round(second) else second
  }

  private def timeOf(work: => Any): Long = {
    val meter = new ProcessorTime(spark.sparkContext)
    meters :+= meter
    meter.during(work)
    meter.ms
  }

  /** Not as a write to `noop`, beneath which Delta neither skips files nor reads deletion vectors. */
  private def run(): Long = {
    val execution = Sessions.dataFrame(spark, query).queryExecution
    SQLExecution.withNewExecutionId(execution)(execution.toRdd.count())
  }
}

private object WitnessRun {
  private val CloseShare = 0.3
  private val ClearFactor = 2

  /** Compiling is a small part of so long a run. */
  private val LongMs = 2000
}
