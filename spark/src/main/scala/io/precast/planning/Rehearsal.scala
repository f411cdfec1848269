package io.precast.planning

import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Subquery}

import io.precast.rewrite.Rewriter
import io.precast.rewrite.model.{ForeignKey, Patch, Scan, View, ViewDefinition, ViewSource}
import io.precast.source.SourceTable
import io.precast.store.{Dependency, KeyRecord}

/**
 * Has one of Precast's own sessions rewrite a query with one view, which need not be built. It does
 * not check freshness, and takes the view to cost nothing.
 *
 * @param rows
 *   makes a scan that stands for the view
 */
private[precast] final class Rehearsal(
    definition: ViewDefinition,
    keys: Seq[KeyRecord],
    dependencies: Seq[Dependency],
    rows: () => LogicalPlan) {
  import Rehearsal._

  private var outcome = Option.empty[Either[String, Seq[String]]]
  private var rewritten = Option.empty[LogicalPlan]

  /**
   * The blocks that the view answers in the query that `planning` optimizes, or why it answers none,
   * in words that hold no literal. Empty if no table was left in the query.
   */
  def of(planning: => Any): Option[Either[String, Seq[String]]] = {
    outcome = None
    running.set(Some(this))
    try planning
    finally running.remove()
    outcome
  }

  /** That query with the view in it, as far as it was optimized then. */
  def planOf(planning: => Any): Option[LogicalPlan] =
    of(planning).filter(_.isRight).flatMap(_ => rewritten)

  private def rewrite(plan: LogicalPlan): LogicalPlan = {
    val result =
      Rewriter.rewrite(plan, Source, costCheck = true, explain = true, showsLiterals = false)
    result.decisions.headOption.foreach { decision =>
      outcome = Some(Either.cond(decision.used, result.blocks(decision.view), decision.reason))
      rewritten = Some(result.plan)
    }
    result.plan
  }

  private object Source extends ViewSource {
    override def tableOf(leaf: LogicalPlan): Either[String, String] = SourceTable.of(leaf).map(_.id)

    override def partitionColumns(leaf: LogicalPlan): Seq[String] =
      SourceTable.of(leaf).fold(_ => Nil, _.partitionColumns)

    override def viewsOver(tables: Set[String]): Seq[View] = Seq(Subject)

    /** Never nothing, which no view could beat: the witness's partitions may be gone by now. */
    override def bytesRead(scan: Scan): Option[Long] = Some(Int.MaxValue.toLong)

    override def recordedBytes(table: String): Option[Long] = None
  }

  private object Subject extends View {
    override def name: String = "the view"

    override def tables: Set[String] = Rehearsal.this.definition.tables

    override def optionalTables: Set[String] = Rehearsal.this.definition.optionalTables

    override def definition: Either[String, ViewDefinition] = Right(Rehearsal.this.definition)

    override def foreignKeysOf(table: String): Seq[ForeignKey] = KnownView.foreignKeys(keys, table)

    override def dependenciesIn(table: String): Seq[(String, String)] =
      KnownView.dependencies(dependencies, table)

    override def brokenKey: Option[String] = None

    override def scan(): LogicalPlan = Rehearsal.this.rows()

    override def bytes: Long = 0

    override def rows: Long = 0

    override def unusable(replaced: Seq[Scan]): Option[String] = None

    override def patches(scan: Scan): Seq[Patch] = Nil

    override def caveat: Option[String] = None
  }
}

private[precast] object Rehearsal {
  private val running = ThreadLocal.withInitial[Option[Rehearsal]](() => None)

  /** The plan as this thread's rehearsal rewrites it, if one is running. */
  private[planning] def rewritten(plan: LogicalPlan): Option[LogicalPlan] =
    running.get.filterNot(_ => plan.isInstanceOf[Subquery]).map(_.rewrite(plan))
}
