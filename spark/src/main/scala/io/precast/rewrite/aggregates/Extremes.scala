package io.precast.rewrite.aggregates

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.expressions.aggregate._

import io.precast.functions.Ties

/**
 * `max_by`, `min_by` and hidden ties, from each part's own and the value that decided it.
 * {{{
 *   view    SELECT day, max_by(page, ts) AS page, max(ts) AS ts FROM visits GROUP BY day
 *   before  SELECT max_by(page, ts) FROM visits
 *   after   SELECT max_by(page, ts) FROM view
 * }}}
 */
private[rewrite] object Extremes extends Resumable {

  override protected def states(function: AggregateFunction): Seq[AggregateFunction] =
    function match {
      case MaxBy(_, ordering) => Seq(function, Max(ordering))
      case MinBy(_, ordering) => Seq(function, Min(ordering))
      case ties: Ties => Seq(ties.extreme, ties)
      case _ => Nil
    }

  override protected def merged(
      function: AggregateFunction,
      states: Seq[Expression]): AggregateFunction =
    function.withNewChildren(states).asInstanceOf[AggregateFunction]
}
