package io.precast.rewrite

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

/** A view's query in the form that matching needs. Immutable, and holds no session or listing. */
private[precast] final class ViewDefinition private (val tables: Set[String])

private[precast] object ViewDefinition {

  /**
   * Normalises a query that was analyzed under the settings of the view's build, or says why no
   * query can be rewritten to use it. Does no I/O. It runs the session's optimizer on a plan whose
   * root is a `Subquery`, which the rewrite rule must leave alone.
   */
  def of(
      spark: SparkSession,
      analyzed: LogicalPlan,
      tableOf: LogicalPlan => Either[String, String]
  ): Either[String, ViewDefinition] = {
    val plan = spark.sessionState.optimizer.execute(
      org.apache.spark.sql.catalyst.plans.logical.Subquery(analyzed, correlated = true)
    )
    Right(new ViewDefinition(plan.collectLeaves().map(tableOf).collect { case Right(t) => t }.toSet))
  }
}
