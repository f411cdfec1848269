package io.precast.build

import org.apache.hadoop.conf.Configuration
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Cast, EvalMode, MakeDecimal}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.precast.Sessions
import org.apache.spark.sql.types.DecimalType

import io.precast.access.OtherRules
import io.precast.planning.Rehearsal
import io.precast.source.ResultSettings
import io.precast.store.{SourceRecord, ViewRecord}
import io.precast.view.{Definition, ViewFiles}

/**
 * A live view that the build of another reads in place of tables.
 * {{{
 *   parent      SELECT day, item, sum(qty) AS qty FROM sales GROUP BY day, item
 *   definition  SELECT day, sum(qty) FROM sales GROUP BY day
 *   built as    SELECT day, sum(qty) FROM parent GROUP BY day
 * }}}
 */
private[build] final class ParentView(
    spark: SparkSession,
    parent: ViewRecord,
    conf: Configuration) {

  /**
   * The definition's rows, if the parent holds just those states of its tables that this build
   * records, and the rewriter proves the match.
   */
  def rowsOf(child: Definition, scanned: Seq[SourceRecord]): Option[LogicalPlan] = for {
    data <- parent.data
    if parent.rewriteEnabled && parent.rolling.isEmpty && data.flaw.isEmpty
    if data.sources.forall(built => scanned.filter(_.table == built.table) == Seq(built))
    if ResultSettings.difference(data, parent.context.settings, ResultSettings.of(spark)).isEmpty
    if OtherRules.reasonToRebuild(spark, parent).isEmpty
    // A subquery would come back optimized too far for a build to guard its sums.
    if child.inlined.subqueriesAll.isEmpty
    definition = Definition.analyze(spark, parent.sql, trusted = false)
    files = ViewFiles(parent, data, conf)
    if definition.driftFrom(data, conf).isEmpty && files.damage.isEmpty
    matching <- definition.withStatesOf(data).forMatching.toOption
    keys = data.keys.filter(_.broken.isEmpty)
    rehearsal = new Rehearsal(matching, keys, data.dependencies, () => files.scan(spark))
    rows <- rehearsal.planOf(Sessions.dataFrame(spark, child.inlined).queryExecution.optimizedPlan)
  } yield failingOnOverflow(rows)

  /** A merged sum that is too large would become NULL, and be stored as a sum of nothing. */
  private def failingOnOverflow(rows: LogicalPlan): LogicalPlan = rows.transformAllExpressions {
    case sum: MakeDecimal => sum.copy(nullOnOverflow = false)
    case sum: Cast if Seq(sum, sum.child).forall(_.dataType.isInstanceOf[DecimalType]) =>
      sum.copy(evalMode = EvalMode.ANSI)
  }
}
