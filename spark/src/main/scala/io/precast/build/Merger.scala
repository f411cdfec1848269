package io.precast.build

import org.apache.spark.sql.catalyst.expressions.{Left => _, Right => _, _}
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, First, Sum}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.util.toPrettySQL
import org.apache.spark.sql.types.DecimalType

import io.precast.functions.RowOrder
import io.precast.rewrite.aggregates.{Measure, Regrouping}
import io.precast.view.Crown

/**
 * Combines a view's old rows with those that its definition gives for added rows alone.
 *
 * @param query
 *   the definition, with DISTINCT as the GROUP BY that it is
 * @param input
 *   the rows that its crown groups or ranks, or the query itself if it has none
 * @param merge
 *   takes the union of the two, under the ids of the definition's columns
 */
private[build] final class Merger private (
    val query: LogicalPlan,
    val crown: Option[Crown],
    val input: LogicalPlan,
    val merge: Merger.Merge) {

  /** The definition, for these rows of its input. */
  def over(rows: Option[LogicalPlan]): LogicalPlan =
    query.transformUp { case node if node eq input => rows.getOrElse(LocalRelation(input.output)) }
}

private[build] object Merger {
  type Merge = LogicalPlan => LogicalPlan

  val TooComplex: String = "the view is more than joins and filters beneath one GROUP BY"

  /** On the left, why its rows cannot be merged. */
  def of(plan: LogicalPlan): Either[String, Merger] = {
    val query = plan.transformUp { case Distinct(child) =>
      Aggregate(child.output, child.output, child)
    }
    val crown = Crown.of(query)
    def unlessTied(input: LogicalPlan)(merge: => Either[String, Merge]) =
      if (RowOrder.breaksTiesAnywhere(input)) Left(Tied)
      else merge.map(new Merger(query, crown, input, _))
    crown match {
      case Some(groups: Crown.Groups) if RowOrder.observerIn(groups.aggregate).isDefined =>
        Left(Tied)
      case Some(groups: Crown.Groups) =>
        unlessTied(groups.aggregate.child)(ofGroups(groups, plan.output))
      case Some(first: Crown.FirstRows) =>
        unlessTied(first.window.child)(ofFirstRows(first, plan.output))
      case None => unlessTied(query)(Right(both => both))
    }
  }

  /** Each key that the view stores, with its column. */
  def keysOf(groups: Crown.Groups, stored: Seq[Attribute]): Seq[(Expression, Attribute)] =
    groups.aggregate.groupingExpressions.flatMap { key =>
      holding(key, groups.columns.zip(stored)).map(key -> _)
    }

  private val Tied = "the view's rows depend on the order in which its tables are read"

  private def ofGroups(groups: Crown.Groups, stored: Seq[Attribute]): Either[String, Merge] = {
    val columns = groups.columns.zip(stored)
    val keys = keysOf(groups, stored)
    val keyColumns = keys.map(_._2).distinct
    val states = new Regrouping(keys ++ columns.filter(_._1.isInstanceOf[AggregateExpression]))
    def computed(e: Expression): Option[Expression] = e match {
      case call: AggregateExpression => states.merged(call)
      case _ if keys.exists(_._1.semanticEquals(e)) => holding(e, columns)
      case _: Attribute => None
      case _ =>
        val parts = e.children.flatMap(computed)
        Some(parts).filter(_.size == e.children.size).map(e.withNewChildren)
    }
    val merged: Seq[Option[Expression]] = columns.map {
      case (_, column) if keyColumns.contains(column) => Some(column)
      case (call: AggregateExpression, column) if Measure.of(call).isDefined =>
        Measure.of(call).map(measured(_, column))
      case (e, _) if e.exists(_.isInstanceOf[AggregateExpression]) => computed(e)
      case (_, column) => Some(First(column, ignoreNulls = false).toAggregateExpression())
    }
    val obstacle = groups.columns.zip(merged).collectFirst { case (e, None) =>
      s"${toPrettySQL(e)} cannot be merged from what the view stores"
    }
    if (keys.size < groups.aggregate.groupingExpressions.size) {
      Left("the view does not store all its keys")
    } else {
      val results = merged.flatten.zip(stored).map { case (e, column) => Alias(e, column.name)() }
      obstacle.toLeft((both: LogicalPlan) => Aggregate(keyColumns, results, both))
    }
  }

  private def measured(measure: Measure, column: Attribute): Expression = column.dataType match {
    // In ANSI mode, as a sum that overflowed to NULL would pass for a sum of nothing.
    case total: DecimalType if measure.kind == Measure.Total =>
      Cast(new Sum(column).toAggregateExpression(), total, None, EvalMode.ANSI)
    case _ => measure.merged(column)
  }

  /** Ranks the first rows of the two halves again. */
  private def ofFirstRows(first: Crown.FirstRows, stored: Seq[Attribute]): Either[String, Merge] = {
    val columns = first.columns.zip(stored)
    val oldRank = first.window.windowExpressions.head
    def overStored(e: Expression) = e.transformUp { case a: Attribute =>
      holding(a, columns).getOrElse(a)
    }
    val rank = Alias(overStored(oldRank.children.head), "rank")()
    val results: Seq[Option[NamedExpression]] = columns.map { case (e, column) =>
      if (e.semanticEquals(oldRank.toAttribute)) Some(Alias(rank.toAttribute, column.name)())
      else Some(column).filterNot(_ => e.references.contains(oldRank))
    }
    if (!rank.references.subsetOf(AttributeSet(stored))) {
      Left("the view does not store what its rows are ranked by")
    } else if (results.contains(None)) Left("a column of the view is computed from the rank")
    else {
      val order = first.window.orderSpec.map(overStored(_).asInstanceOf[SortOrder])
      val isFirst = first.condition.transformUp { case _: Attribute => rank.toAttribute }
      Right { both =>
        val ranked = Window(Seq(rank), first.window.partitionSpec.map(overStored), order, both)
        Project(results.flatten, Filter(isFirst, ranked))
      }
    }
  }

  private def holding(e: Expression, columns: Seq[(Expression, Attribute)]): Option[Attribute] =
    columns.collectFirst { case (held, column) if held.semanticEquals(e) => column }
}
