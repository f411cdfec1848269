package io.precast.rewrite.model

import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, SubqueryExpression}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LeafNode, LogicalPlan, Statistics}

import io.precast.functions.AllowList
import io.precast.rewrite.logic.{Facts, Terms}

/**
 * A leaf of a query with the filters right above it. Rows that they drop cannot affect the result.
 *
 * @param asBuilt
 *   whether it stands for the table as the view was built from it, the rest being read elsewhere
 */
private[precast] final case class Scan(
    leaf: LogicalPlan,
    filters: Seq[Expression],
    asBuilt: Boolean = false) {
  private lazy val facts = new Facts(filters)

  /** Whether the filters surely drop the rows that `inside` is true of and `outside` is not. */
  def skips(inside: Expression, outside: Expression): Boolean = filters.nonEmpty && {
    lazy val there = new Facts(Terms.conjuncts(inside))
    facts.implies(outside) || filters.exists(filter => there.implies(Terms.complement(filter)))
  }
}

private[precast] object Scan {

  /** Those of subqueries too. */
  def all(plan: LogicalPlan): Seq[Scan] = beneath(plan, Nil)

  private def beneath(plan: LogicalPlan, above: Seq[Expression]): Seq[Scan] = plan match {
    case built: AsBuilt => Seq(Scan(built.leaf, above, asBuilt = true))
    case leaf: LeafNode => Seq(Scan(leaf, above))
    case Filter(condition, child) =>
      val plain = Terms.conjuncts(condition).filter { filter =>
        AllowList.isKnown(filter) && !SubqueryExpression.hasSubquery(filter)
      }
      // Beneath a filter such as a `rand`, other rows change which ones pass.
      beneath(child, if (condition.deterministic) plain ++ above else Nil) ++
        plan.subqueries.flatMap(all)
    case _ => (plan.children ++ plan.subqueries).flatMap(all)
  }
}

/**
 * A way to read a changed table as the rows that a view was built from, and some others.
 *
 * @param kept
 *   which of the old rows are still right, if not all
 * @param rows
 *   the others, with the leaf's output
 * @param bytes
 *   their size, which may be an estimate
 */
private[precast] final case class Patch(
    kept: Option[Expression],
    rows: LogicalPlan,
    bytes: Long,
    description: String)

/**
 * The rows that a table has lost since a view was built, and those that it has gained.
 *
 * @param bytes
 *   the size of both
 */
private[precast] final case class ReplacedRows(
    removed: Option[LogicalPlan],
    added: Option[LogicalPlan],
    bytes: Long,
    description: String)

/**
 * A table as one view was built from it. It cannot be executed: that view must replace it.
 *
 * @param bytes
 *   how much less of the table is read then
 */
private[rewrite] final case class AsBuilt(leaf: LogicalPlan, bytes: Double) extends LeafNode {
  override def output: Seq[Attribute] = leaf.output

  override def computeStats(): Statistics = Statistics(BigDecimal(bytes).toBigInt)
}

/** Hides a patch's rows from matching until the query is finished: no view holds them. */
private[rewrite] final case class Unmatched(rows: LogicalPlan, bytes: Long) extends LeafNode {
  override def output: Seq[Attribute] = rows.output

  override def computeStats(): Statistics = Statistics(BigInt(bytes))
}
