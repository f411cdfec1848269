package io.precast.view

import org.apache.spark.sql.catalyst.expressions.{Alias, Expression, Literal}
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, Count}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.types.NullType

import io.precast.functions.{FunctionTable, Ties}
import io.precast.rewrite.aggregates.{Measure, Regrouping}

/**
 * The columns that a view stores beside those that it names, so that its rows can be merged: the
 * states of its aggregates, or what decided which rows of each key are the first.
 */
private[precast] object HiddenStates {

  /** Stored views hold these names. Change it if a name comes to mean another state. */
  private val Prefix = "precast_state"

  /**
   * An analyzed query without WITH, and after its own columns the hidden ones that are wanted.
   *
   * @param losesRows
   *   whether rows may have to be taken out of its groups
   */
  def added(query: LogicalPlan, losesRows: Boolean, isWanted: Alias => Boolean): LogicalPlan = {
    val hidden = Crown.of(query).toList.flatMap { crown =>
      val states = statesOf(crown)
      val counts = crown match {
        case _: Crown.Groups if losesRows =>
          countsOf(crown.columns ++ states.map(_.child)) ++ tiesOf(crown.columns)
        case _ => Nil
      }
      unlessStored(crown, states ++ counts).filter(isWanted)
    }
    if (hidden.isEmpty) query else Crown.extended(query, hidden)
  }

  private def statesOf(crown: Crown): Seq[Alias] = {
    val needed: Seq[Seq[Expression]] = crown match {
      case groups: Crown.Groups =>
        val named = new Regrouping(
          groups.columns.map(e => e -> e).filter(_._1.isInstanceOf[AggregateExpression]))
        groups.columns.map(_.collect {
          case call: AggregateExpression if hasStates(call) && named.merged(call).isEmpty =>
            Regrouping.statesOf(call)
        }.flatten)
      case first: Crown.FirstRows => Seq(first.deciding)
    }
    for ((states, column) <- needed.zipWithIndex; (state, i) <- states.zipWithIndex
      if state.dataType != NullType)
      yield Alias(state, s"${Prefix}_${column}_$i")()
  }

  /** They tell when a group has lost its last row, and a sum its last value. */
  private def countsOf(columns: Seq[Expression]): Seq[Alias] = {
    val calls = columns.flatMap(_.collect { case call: AggregateExpression => call })
    val values = calls.zipWithIndex.collect {
      case (call, i) if Measure.of(call).exists(m => m.kind == Measure.Total && m.isReversible) =>
        val count = Count(call.aggregateFunction.children)
        Alias(
          count.toAggregateExpression(isDistinct = false, call.filter),
          s"${Prefix}_values_$i")()
    }
    val rows = Alias(Count(Literal(1)).toAggregateExpression(), s"${Prefix}_rows")()
    if (calls.exists(_.isDistinct)) Nil else rows +: values
  }

  private def tiesOf(columns: Seq[Expression]): Seq[Alias] =
    for ((column, i) <- columns.zipWithIndex; ties <- Ties.of(column).toList)
      yield Alias(ties, s"${Prefix}_ties_$i")()

  private def unlessStored(crown: Crown, all: Seq[Alias]): Seq[Alias] =
    all.foldLeft(Vector.empty[Alias]) { (kept, state) =>
      val isStored = (crown.columns ++ kept.map(_.child)).exists(_.semanticEquals(state.child))
      if (isStored) kept else kept :+ state
    }

  private def hasStates(call: AggregateExpression): Boolean =
    FunctionTable.aggregateOf(call.aggregateFunction).exists(_.buffer)
}
