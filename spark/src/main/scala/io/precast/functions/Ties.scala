package io.precast.functions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate._
import org.apache.spark.sql.types.{DataType, LongType, StringType}

/**
 * How many rows have a group's highest value, or its lowest. While one of them is left, a refresh
 * need not look for the next.
 *
 * @param children
 *   a value, and the number of rows that have it
 */
private[precast] final case class Ties(children: Seq[Expression], ofHighest: Boolean)
    extends DeclarativeAggregate
    with OwnAggregate {
  private def value = children.head

  def extreme: AggregateFunction = if (ofHighest) Max(value) else Min(value)

  private lazy val best = AttributeReference("best", value.dataType)()
  private lazy val count = AttributeReference("count", LongType, nullable = false)()

  override lazy val aggBufferAttributes: Seq[AttributeReference] = Seq(best, count)

  override lazy val initialValues: Seq[Expression] = Seq(Literal(null, value.dataType), Literal(0L))

  override lazy val updateExpressions: Seq[Expression] = meeting(children)

  override lazy val mergeExpressions: Seq[Expression] = meeting(inputAggBufferAttributes)

  override lazy val evaluateExpression: Expression = count

  private def meeting(other: Seq[Expression]): Seq[Expression] = {
    val next = if (ofHighest) Greatest(Seq(best, other.head)) else Least(Seq(best, other.head))
    Seq(next, Add(Ties.at(next, best, count), Ties.at(next, other.head, other(1))))
  }

  override def dataType: DataType = LongType

  override def nullable: Boolean = false

  override def defaultResult: Option[Literal] = Some(Literal(0L))

  override def prettyName: String = if (ofHighest) "max_ties" else "min_ties"

  override protected def flatArguments: Iterator[Any] = children.iterator

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Ties =
    copy(children = newChildren)
}

private[precast] object Ties {

  /** The ties of a `min` or `max`. */
  def of(call: Expression): Option[AggregateExpression] = Some(call).collect {
    case AggregateExpression(function @ (_: Min | _: Max), _, false, filter, _)
        if function.children.forall(isWorthCounting) =>
      Ties(function.children :+ Literal(1L), function.isInstanceOf[Max])
        .toAggregateExpression(isDistinct = false, filter)
  }

  /** Text would make Spark sort, and floats seldom tie. */
  private def isWorthCounting(value: Expression): Boolean =
    Types.isPlain(value.dataType) && value.dataType != StringType && !value.foldable

  /** How many of `count` rows with that value have the `wanted` one. */
  def at(wanted: Expression, value: Expression, count: Expression): Expression =
    If(EqualTo(value, wanted), Coalesce(Seq(count, Literal(0L))), Literal(0L))
}
