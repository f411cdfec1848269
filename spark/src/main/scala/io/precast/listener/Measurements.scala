package io.precast.listener

import org.apache.spark.sql.catalyst.expressions.ExprId
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Filter, Join, LogicalPlan}
import org.apache.spark.sql.execution.{FilterExec, LeafExecNode, SparkPlan}
import org.apache.spark.sql.execution.adaptive.{
  AdaptiveSparkPlanHelper,
  LogicalQueryStage,
  QueryStageExec
}
import org.apache.spark.sql.execution.aggregate.BaseAggregateExec
import org.apache.spark.sql.execution.joins.BaseJoinExec

/**
 * Finds the metrics of a logical node in the executed plan. Later rules move operators about, so
 * they are paired by their kind and the leaves beneath them, and left unpaired where that is
 * ambiguous.
 */
private[listener] final class Measurements(logical: LogicalPlan, executed: Option[SparkPlan])
    extends AdaptiveSparkPlanHelper {
  private type Signature = (String, Set[ExprId])

  private val ambiguous: Set[Signature] = logical
    .collectWithSubqueries { case node => signature(node) }
    .flatten
    .groupBy(identity)
    .filter(_._2.size > 1)
    .keySet

  /** In pre-order, so that a final aggregate comes before its partial one. */
  private val operators: Map[Signature, Seq[SparkPlan]] = executed.toList
    .flatMap(collectWithSubqueries(_) { case operator => operator })
    .flatMap(operator => signature(operator).map(_ -> operator))
    .groupBy(_._1)
    .map { case (key, pairs) => key -> pairs.map(_._2) }

  /** A zero is left out: an operator that never ran reports it too. */
  def metric(node: LogicalPlan, name: String): Option[Long] =
    signature(node)
      .filterNot(ambiguous)
      .flatMap(operators.get)
      .flatMap(_.flatMap(_.metrics.get(name)).map(_.value).find(_ > 0))

  private def signature(node: LogicalPlan): Option[Signature] = {
    val kind = node match {
      case _: Filter => Some("filter")
      case _: Join => Some("join")
      case _: Aggregate => Some("aggregate")
      case _ if node.children.isEmpty => Some("scan")
      case _ => None
    }
    kind.map(_ -> leaves(node))
  }

  private def signature(operator: SparkPlan): Option[Signature] = {
    val kind = operator match {
      case _: FilterExec => Some("filter")
      case _: BaseJoinExec => Some("join")
      case aggregate: BaseAggregateExec =>
        aggregate.requiredChildDistributionExpressions.map(_ => "aggregate")
      case _: QueryStageExec => None
      case _: LeafExecNode => Some("scan").filter(_ => operator.nodeName.contains("Scan"))
      case _ => None
    }
    for (name <- kind; link <- operator.logicalLink) yield name -> leaves(link)
  }

  private def leaves(plan: LogicalPlan): Set[ExprId] = plan
    .collectLeaves()
    .flatMap {
      case stage: LogicalQueryStage => leaves(stage.logicalPlan)
      case leaf => leaf.output.take(1).map(_.exprId)
    }
    .toSet
}
