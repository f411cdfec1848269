package io.precast.rewrite.aggregates

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{
  AggregateExpression,
  AggregateFunction,
  Count,
  Max,
  Min,
  Sum
}
import org.apache.spark.sql.types.{DataType, Decimal, DecimalType}

import io.precast.functions.Types

/** A sum, count, minimum or maximum: it can be taken over parts of a group and then merged. */
private[precast] final case class Measure(kind: Measure.Kind, argument: Expression) {
  import Measure._

  def of(other: Expression): Measure = copy(argument = other)

  def function: AggregateFunction = kind match {
    case Total => new Sum(argument)
    case Tally => Count(Seq(argument))
    case Lowest => Min(argument)
    case Highest => Max(argument)
  }

  def dataType: DataType = function.dataType

  /** Outside ANSI mode such a sum becomes NULL, and a merge would skip it. */
  def mayOverflow: Boolean = (kind, dataType) match {
    case (Total, decimal: DecimalType) => decimal.precision == DecimalType.MAX_PRECISION
    case _ => false
  }

  /** Whether a part can be taken out of it again exactly. */
  def isReversible: Boolean = (kind, dataType) match {
    case (Total, decimal: DecimalType) => decimal.precision <= ExactDigits
    case (Total, other) => Types.isIntegral(other)
    case _ => kind == Tally
  }

  /** Its value over a single row. */
  def ofOneRow: Expression = kind match {
    case Total => Parts.convert(argument, dataType)
    case Tally => If(IsNull(argument), Literal(0L), Literal(1L))
    case _ => argument
  }

  /** Its value over a group, given a column with its values over the parts. */
  def merged(parts: Expression): Expression = {
    def sum(e: Expression) = new Sum(e).toAggregateExpression()
    (kind, dataType) match {
      // As Spark does itself: a sum of decimals with more than 18 digits is much slower.
      case (Total, d: DecimalType) if d.precision <= Decimal.MAX_LONG_DIGITS =>
        MakeDecimal(sum(UnscaledValue(parts)), d.precision, d.scale)
      case (Total, d: DecimalType) => Cast(sum(parts), d)
      case (Total, _) => sum(parts)
      case (Tally, _) => Coalesce(Seq(sum(parts), Literal(0L)))
      case _ => of(parts).function.toAggregateExpression()
    }
  }
}

private[precast] object Measure {
  sealed trait Kind
  case object Total extends Kind
  case object Tally extends Kind
  case object Lowest extends Kind
  case object Highest extends Kind

  /** Beyond this, some of Spark's arithmetic on decimals rounds. */
  private val ExactDigits = 34

  val RowCount: Measure = Measure(Tally, Literal(1))

  def of(call: AggregateExpression): Option[Measure] = call.aggregateFunction match {
    case _ if call.isDistinct => None
    // One that treats overflow otherwise than this session does, such as try_sum, is not merged.
    case sum: Sum if sum == new Sum(sum.child) => Some(Measure(Total, argument(call)))
    case Count(Seq(_)) => Some(Measure(Tally, argument(call)))
    case _: Min => Some(Measure(Lowest, argument(call)))
    case _: Max => Some(Measure(Highest, argument(call)))
    case _ => None
  }

  /** The only argument of a function that skips NULL, with its FILTER clause folded in. */
  def argument(call: AggregateExpression): Expression = {
    val value = call.aggregateFunction.children.head
    call.filter.fold(value)(If(_, value, Literal(null, value.dataType)))
  }
}
