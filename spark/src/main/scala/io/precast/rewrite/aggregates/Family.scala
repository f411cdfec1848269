package io.precast.rewrite.aggregates

import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, AggregateFunction}

import io.precast.rewrite.logic.Terms

/** What to keep of each part of a group: these aggregates, for each value of these further keys. */
private[precast] final case class States(keys: Seq[Expression], calls: Seq[AggregateExpression])

/** Aggregates that are computed from states, which a view stores. It gives nothing for others. */
private[rewrite] trait Family {

  /** The choices of states that give `call`, best first. */
  def statesOf(call: AggregateExpression): Seq[States]

  /** `call` as an aggregate of the source's rows, each of which holds the states of a part. */
  def fromParts(call: AggregateExpression, source: Source): Option[Expression]
}

private[rewrite] object Family {
  private val OfAllValues =
    Seq(Percentiles, Buffers, Moments, Sketches, Extremes, TieCounts, Unions)

  def of(call: AggregateExpression): Seq[Family] =
    if (call.isDistinct) Seq(DistinctCounts) else OfAllValues
}

/** A family whose states are functions of the same arguments, which one function then merges. */
private[rewrite] abstract class Resumable extends Family {

  /** Nothing, for a function of another family. */
  protected def states(function: AggregateFunction): Seq[AggregateFunction]

  protected def merged(function: AggregateFunction, states: Seq[Expression]): AggregateFunction

  final override def statesOf(call: AggregateExpression): Seq[States] =
    Seq(States(Nil, callsFor(call))).filter(_.calls.nonEmpty)

  final override def fromParts(call: AggregateExpression, source: Source): Option[Expression] =
    if (callsFor(call).isEmpty) None
    else {
      Conditions.firstReading(call, source) { (bare, filter) =>
        Terms.traverse(callsFor(bare))(source.state).map { columns =>
          merged(bare.aggregateFunction, columns).toAggregateExpression(isDistinct = false, filter)
        }
      }
    }

  private def callsFor(call: AggregateExpression): Seq[AggregateExpression] =
    states(call.aggregateFunction).map(_.toAggregateExpression(isDistinct = false, call.filter))
}
