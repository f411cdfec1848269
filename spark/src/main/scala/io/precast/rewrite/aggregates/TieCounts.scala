package io.precast.rewrite.aggregates

import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression

import io.precast.functions.Ties

/**
 * The hidden ties of a view that is built from another, which has the value as a key.
 * {{{
 *   view    SELECT day, qty, count(1) AS n FROM sales GROUP BY day, qty
 *   before  SELECT day, max_ties(qty, 1) FROM sales GROUP BY day
 *   after   SELECT day, max_ties(qty, n) FROM view GROUP BY day
 * }}}
 */
private[rewrite] object TieCounts extends Family {
  override def statesOf(call: AggregateExpression): Seq[States] = Nil

  override def fromParts(call: AggregateExpression, source: Source): Option[Expression] =
    Conditions.firstReading(call, source) { (bare, filter) =>
      bare.aggregateFunction match {
        case Ties(Seq(value, Literal(1L, _)), ofHighest) if bare.filter.isEmpty =>
          for (key <- source.value(value); rows <- Parts.of(Measure.RowCount, source))
            yield Ties(Seq(key, rows), ofHighest).toAggregateExpression(isDistinct = false, filter)
        case _ => None
      }
    }
}
