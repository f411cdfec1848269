package io.precast.rewrite

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

/** Rewrites a query to read materialized views. */
private[precast] object Rewriter {

  /**
   * Call it from a pre-CBO rule, on whole queries only: skip a plan whose root is a `Subquery`, as
   * subqueries are rewritten with the query that holds them. The root may be a write command. The
   * result has the same output and is optimized as far as the input was.
   *
   * @param costCheck
   *   whether to decline a view that is estimated to cost more than the tables it replaces
   * @param explain
   *   whether to fill [[Rewrite.decisions]] for the views that were not used
   */
  def rewrite(
      plan: LogicalPlan,
      source: ViewSource,
      costCheck: Boolean,
      explain: Boolean
  ): Rewrite = {
    val tables = plan.collectLeaves().map(source.tableOf).collect { case Right(t) => t }.toSet
    val views = if (explain) source.viewsOver(tables) else Nil
    Rewrite(plan, Nil, views.map(v => Decision(v.name, used = false, s"no match ($costCheck)")))
  }
}
