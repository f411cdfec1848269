package io.precast.rewrite

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Expand, LogicalPlan, Union}
import org.apache.spark.sql.types.DecimalType

/**
 * Lets grouped views serve an aggregate across a UNION ALL or grouping sets.
 *
 * It treats that input as if it were a view grouped by whichever of its columns the block needs,
 * with whichever measures the aggregate asks for. Then it has each branch supply those.
 *
 * @param rewrite
 *   answers a branch from a view, if it can
 */
private[rewrite] final class PreAggregation(
    rewrite: (LogicalPlan, Consumer) => Option[PreAggregation.Answer]) {

  def apply(plan: LogicalPlan, block: Block, consumer: Consumer): Option[LogicalPlan] =
    Terms.firstOf(block.inner) { input =>
      input.plan match {
        case union: Union => across(plan, input, union.output, consumer)(branches(union, _))
        case expand: Expand if expand.expressions.forall(AllowList.isKnown) =>
          across(plan, input, unchangedBy(expand), consumer)(groupingSets(expand, _))
        case _ => None
      }
    }

  private def across(plan: LogicalPlan, input: Input, summable: Seq[Attribute], consumer: Consumer)(
      supply: Consumer.Parts => Option[LogicalPlan]): Option[LogicalPlan] =
    Leftover.of(plan, Seq(input)).flatMap { leftover =>
      val block = leftover.block
      val seesAllRows = leftover.rest.isEmpty && block.conditions.isEmpty
      val source = new WishedSource(block, AttributeSet(summable), seesAllRows)
      consumer.from(source).toOption.flatMap { top =>
        val expressions = top.reads ++ block.predicates ++ leftover.rest.flatMap(_.predicates)
        val read = AttributeSet(expressions.flatMap(_.references))
        val keys = input.plan.output.filter(read.contains).distinct
        val (measures, columns) = source.wishes.filter(wish => read.contains(wish._2)).unzip
        for {
          order <- JoinOrder.of(keys, leftover.removed, leftover.rest, block.conditions).toOption
          rows <- supply(Consumer.Parts(keys, measures, keys ++ columns))
        } yield top.build(order.build(rows))
      }
    }

  /** Offers any expression, and any measure over the summable columns alone. */
  private final class WishedSource(block: Block, summable: AttributeSet, seesAllRows: Boolean)
      extends Source {
    private val columns = mutable.LinkedHashMap.empty[Measure, Attribute]

    def wishes: Seq[(Measure, Attribute)] = columns.toList

    def isGrouped: Boolean = true

    def inline(e: Expression): Expression = block.inline(e)

    def value(e: Expression): Option[Expression] = Some(e)

    def stored(measure: Measure): Option[Expression] = {
      val argument = measure.argument
      val isOwn = argument.references.nonEmpty && argument.references.subsetOf(summable) &&
        (seesAllRows || !AllowList.mayThrow(argument))
      if (!isOwn && measure != Measure.RowCount) None
      else Some(columns.getOrElseUpdate(measure, AttributeReference("part", measure.dataType)()))
    }
  }

  private def branches(union: Union, wanted: Consumer.Parts): Option[LogicalPlan] = {
    val parts = union.children.zipWithIndex.map { case (branch, position) =>
      val columns = union.output.map(_.exprId).zip(branch.output).toMap
      val consumer = Consumer.Parts(
        wanted.keys.map(Terms.substitute(_, columns)),
        wanted.measures.map(m => m.of(Terms.substitute(m.argument, columns))),
        if (position == 0) wanted.output else wanted.output.map(_.newInstance()))
      rewrite(branch, consumer).map(_.plan).toRight(consumer.ofRows(branch))
    }
    if (parts.exists(_.isRight)) Some(Union(parts.map(_.merge))) else None
  }

  private def valuesOf(expand: Expand): Map[ExprId, Seq[Expression]] =
    expand.output.map(_.exprId).zip(expand.projections.transpose).toMap

  private def unchangedBy(expand: Expand): Seq[Attribute] = {
    val values = valuesOf(expand)
    expand.output.filter(c => values(c.exprId).forall(_.semanticEquals(values(c.exprId).head)))
  }

  private def groupingSets(expand: Expand, wanted: Consumer.Parts): Option[LogicalPlan] = {
    val values = valuesOf(expand)
    val first = values.map { case (id, all) => id -> all.head }
    val (keyColumns, partColumns) = wanted.output.splitAt(wanted.keys.size)
    val used = AttributeSet(keyColumns.flatMap(key => values(key.exprId)).flatMap(_.references))
    val keys = expand.child.output.filter(used.contains).distinct
    val measures = wanted.measures.map(m => m.of(Terms.substitute(m.argument, first)))
    val parts = partColumns.map(_.newInstance())
    rewrite(expand.child, Consumer.Parts(keys, measures, keys ++ parts)).map { answer =>
      // Merging first leaves fewer rows to copy. But a sum that overflowed to NULL would be skipped.
      val merges = answer.isGrouped && keys.nonEmpty && !measures.exists(mayOverflow)
      val merged = measures.zip(parts).map { case (m, part) => Alias(m.merged(part), part.name)() }
      val rows =
        if (merges) NormalForm.split(Aggregate(keys, keys ++ merged, answer.plan)) else answer.plan
      val projections = expand.projections.indices.map { i =>
        keyColumns.map(key => values(key.exprId)(i)) ++ rows.output.drop(keys.size)
      }
      Expand(projections, wanted.output, rows)
    }
  }

  private def mayOverflow(measure: Measure): Boolean = measure.dataType match {
    case decimal: DecimalType => decimal.precision == DecimalType.MAX_PRECISION
    case _ => false
  }
}

private[rewrite] object PreAggregation {

  /** A plan that reads a view, and whether a row of it may stand for many. */
  final case class Answer(plan: LogicalPlan, isGrouped: Boolean)
}
