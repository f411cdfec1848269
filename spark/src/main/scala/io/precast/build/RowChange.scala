package io.precast.build

import org.apache.spark.sql.catalyst.expressions.{Alias, Literal}
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.catalyst.plans.logical._

import io.precast.common.Renamed
import io.precast.view.Lineage

/**
 * How changes to tables change the rows of a plan over them. Each member has the plan's output.
 * {{{
 *   plan     sales JOIN items
 *   removed  removed sales JOIN old items  UNION ALL  kept sales JOIN removed items
 *   added    added sales JOIN new items    UNION ALL  kept sales JOIN added items
 * }}}
 * No row is removed that the plan never had, nor added that it does not have now. A minimum would
 * not survive such a row.
 *
 * @param old
 *   the rows of `kept` and `removed`
 */
private[build] final case class RowChange(
    old: LogicalPlan,
    kept: LogicalPlan,
    removed: Option[LogicalPlan],
    added: Option[LogicalPlan]) {

  private def isNothing: Boolean = removed.isEmpty && added.isEmpty

  private def map(step: LogicalPlan => LogicalPlan): RowChange =
    RowChange(step(old), step(kept), removed.map(step), added.map(step))
}

private[build] object RowChange {

  def ofTable(
      kept: LogicalPlan,
      removed: Option[LogicalPlan],
      added: Option[LogicalPlan]): RowChange =
    RowChange(all(Some(kept), removed).get, kept, removed, added)

  /**
   * Absent if a changed table is read through more than joins, filters and unions.
   *
   * @param leaves
   *   defined for those of the tables that changed, of which no subquery may read one
   */
  def of(plan: LogicalPlan, leaves: PartialFunction[LogicalPlan, RowChange]): Option[RowChange] = {
    def isTouched(node: LogicalPlan) = node.collectLeaves().exists(leaves.isDefinedAt)
    def derive(node: LogicalPlan): Option[RowChange] = node match {
      case _ if !isTouched(node) => Some(RowChange(node, node, None, None))
      case _ if node.children.isEmpty => leaves.lift(node)
      case join: Join if join.joinType == FullOuter => derive(asUnion(join))
      case join: Join =>
        for (left <- derive(join.left); right <- derive(join.right); both <- of(join, left, right))
          yield both
      case union: Union =>
        Some(union.children.flatMap(derive)).filter(_.size == union.children.size).map(of(union, _))
      case _ if worksRowByRow(node) =>
        derive(node.children.head).map(_.map(rows => node.withNewChildren(Seq(rows))))
      case _ => None
    }
    derive(plan)
  }

  private def worksRowByRow(node: LogicalPlan): Boolean = node match {
    case _: Project | _: Filter | _: Generate | _: Expand => true
    case _ => Lineage.passesRowsOn(node)
  }

  private def of(union: Union, branches: Seq[RowChange]): RowChange = {
    def across(part: RowChange => Option[LogicalPlan]) =
      Some(branches.map(part)).filter(_.exists(_.isDefined)).map { parts =>
        union.withNewChildren(parts.zip(union.children).map { case (rows, branch) =>
          rows.getOrElse(LocalRelation(branch.output))
        })
      }
    RowChange(
      union.withNewChildren(branches.map(_.old)),
      union.withNewChildren(branches.map(_.kept)),
      across(_.removed),
      across(_.added))
  }

  private def of(join: Join, left: RowChange, right: RowChange): Option[RowChange] = {
    def joined(a: LogicalPlan, b: LogicalPlan): LogicalPlan = join.copy(left = a, right = b)
    Some(join.joinType).collect {
      case _: InnerLike =>
        RowChange(
          joined(left.old, right.old),
          joined(left.kept, right.kept),
          all(left.removed.map(joined(_, right.old)), right.removed.map(joined(left.kept, _))),
          all(left.added.map(joined(_, join.right)), right.added.map(joined(left.kept, _)))
        )
      case LeftOuter | LeftSemi | LeftAnti => oneSided(join, left, right, join.right)(joined)
      case RightOuter => oneSided(join, right, left, join.left)((b, a) => joined(a, b))
    }
  }

  /** A row of the `outer` side that meets a changed row of the other is taken out and put in again. */
  private def oneSided(join: Join, outer: RowChange, inner: RowChange, innerNow: LogicalPlan)(
      joined: (LogicalPlan, LogicalPlan) => LogicalPlan): RowChange =
    if (inner.isNothing) outer.map(joined(_, innerNow))
    else {
      def keptRows(how: JoinType) = all(inner.removed, inner.added).map { changed =>
        Join(outer.kept, changed, how, join.condition, JoinHint.NONE)
      }
      RowChange(
        joined(outer.old, inner.old),
        joined(keptRows(LeftAnti).get, inner.kept),
        all(outer.removed, keptRows(LeftSemi)).map(joined(_, inner.old)),
        all(outer.added, keptRows(LeftSemi)).map(joined(_, innerNow))
      )
    }

  private def asUnion(join: Join): LogicalPlan = {
    val alone = Join(join.right, join.left, LeftAnti, join.condition, JoinHint.NONE)
    val padding = join.left.output.map(c => Alias(Literal(null, c.dataType), c.name)())
    Union(join.copy(joinType = LeftOuter), Renamed(Project(padding ++ alone.output, alone)))
  }

  private def all(first: Option[LogicalPlan], second: Option[LogicalPlan]): Option[LogicalPlan] =
    (first ++ second).reduceOption((a, b) => Union(a, Renamed(b)))
}
