package io.precast.rewrite

import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet, Expression}
import org.apache.spark.sql.catalyst.plans._
import org.apache.spark.sql.catalyst.plans.logical.{Filter, Join, LogicalPlan, Project}

/**
 * One way to read a view: as the rows of a block, or as groups of them.
 *
 * @param values
 *   the stored columns, by position, that hold an expression over the block's inputs
 * @param functions
 *   the stored columns, by position, that hold an aggregate function of each group
 * @param isGlobal
 *   whether it is one group, which is stored even if it is empty
 * @param padded
 *   for each outer join that is read as a stricter join, the columns that are NULL on the rows that
 *   must be left out
 */
private[rewrite] final case class Shape(
    block: Block,
    values: Seq[(Expression, Int)],
    functions: Seq[(Expression, Int)],
    isGrouped: Boolean,
    isGlobal: Boolean,
    padded: Seq[AttributeSet])

private[rewrite] object Shape {
  private val MaxVariants = 16

  def all(plan: LogicalPlan): Seq[Shape] = {
    val rows = stricter(plan).map { case (variant, padded) =>
      val block = Block.of(variant)
      val values = plan.output.map(block.inline).zipWithIndex
      Shape(block, values, Nil, isGrouped = false, isGlobal = false, padded)
    }
    val top = rows.head
    val groups = top.block.inputs match {
      case Seq(only) if top.block.conditions.isEmpty => only.grouping.toSeq.flatMap(grouped(_, top))
      case _ => Nil
    }
    rows ++ groups
  }

  private def grouped(grouping: Grouping, top: Shape): Seq[Shape] =
    stricter(grouping.child).map { case (variant, padded) =>
      val block = Block.of(variant)
      val keys = grouping.keys.map { case (key, e) => key.exprId -> block.inline(e) }.toMap
      val functions = grouping.functions.map { case (column, f) => column.exprId -> f }.toMap
      def isOverKeys(e: Expression) = e.references.forall { column =>
        keys.contains(column.exprId) && (e == column || !Terms.isInexact(column.dataType))
      }
      val values = top.values.collect {
        case (e, position) if isOverKeys(e) => Terms.substitute(e, keys) -> position
      }
      val aggregated = top.values.collect {
        case (column: Attribute, position) if functions.contains(column.exprId) =>
          block.inline(functions(column.exprId)) -> position
      }
      Shape(block, values, aggregated, isGrouped = true, grouping.keys.isEmpty, padded)
    }

  /** The plan, and then the plans that it becomes without the padded rows of some outer joins. */
  private def stricter(plan: LogicalPlan): Seq[(LogicalPlan, Seq[AttributeSet])] = {
    def columnsOf(side: LogicalPlan) = AttributeSet(Block.of(side).inputs.flatMap(_.output))
    def unchanged(side: LogicalPlan) = Seq(side -> Seq.empty[AttributeSet])
    val variants = plan match {
      case _: Project | _: Filter =>
        stricter(plan.children.head).map { case (child, padded) =>
          plan.withNewChildren(Seq(child)) -> padded
        }
      case join: Join =>
        val kinds: Seq[(JoinType, Seq[LogicalPlan])] = (join.joinType, Nil) +: (join.joinType match {
          case LeftOuter => Seq(Inner -> Seq(join.right))
          case RightOuter => Seq(Inner -> Seq(join.left))
          case FullOuter =>
            Seq(LeftOuter -> Seq(join.left), RightOuter -> Seq(join.right), Inner -> join.children)
          case _ => Nil
        })
        for {
          (kind, required) <- kinds
          keepsLeft = kind != RightOuter && kind != FullOuter
          keepsRight = kind == RightOuter || kind.isInstanceOf[InnerLike]
          (left, inLeft) <- if (keepsLeft) stricter(join.left) else unchanged(join.left)
          (right, inRight) <- if (keepsRight) stricter(join.right) else unchanged(join.right)
        } yield join.copy(left, right, kind) -> (required.map(columnsOf) ++ inLeft ++ inRight)
      case _ => unchanged(plan)
    }
    variants.take(MaxVariants)
  }
}
