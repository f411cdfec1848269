package io.precast.functions

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.DeclarativeAggregate
import org.apache.spark.sql.types.DataType

/**
 * Runs one half of a function such as `corr`, by Spark's own expressions.
 *
 * @param function
 *   over [[OwnAggregate.parameter parameters]]
 * @param resumes
 *   whether its one child holds buffers to merge, and not the function's arguments
 * @param saves
 *   whether it gives the buffer, as a struct, and not the function's value
 */
private[precast] final case class Buffered(
    function: DeclarativeAggregate,
    children: Seq[Expression],
    resumes: Boolean,
    saves: Boolean)
    extends DeclarativeAggregate
    with OwnAggregate {

  override lazy val aggBufferAttributes: Seq[AttributeReference] =
    function.aggBufferAttributes.map(_.newInstance())

  override lazy val initialValues: Seq[Expression] = function.initialValues

  override lazy val updateExpressions: Seq[Expression] =
    if (!resumes) function.updateExpressions.map(bound(_, Nil))
    else {
      val saved = initialValues.zipWithIndex.map { case (initial, position) =>
        Coalesce(Seq(GetStructField(children.head, position), initial))
      }
      function.mergeExpressions.map(bound(_, saved))
    }

  override lazy val mergeExpressions: Seq[Expression] =
    function.mergeExpressions.map(bound(_, inputAggBufferAttributes))

  override lazy val evaluateExpression: Expression =
    if (saves) CreateStruct(aggBufferAttributes) else bound(function.evaluateExpression, Nil)

  override def dataType: DataType = if (saves) evaluateExpression.dataType else function.dataType

  override def nullable: Boolean = !saves && function.nullable

  override def defaultResult: Option[Literal] = function.defaultResult.filterNot(_ => saves)

  override def prettyName: String = function.prettyName + (if (saves) "_state" else "_merge")

  override protected def flatArguments: Iterator[Any] = children.iterator

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Buffered =
    copy(children = newChildren)

  /** An expression of the function's, over this buffer and the `other` that is merged into it. */
  private def bound(e: Expression, other: Seq[Expression]): Expression = {
    val columns: Map[ExprId, Expression] =
      (function.aggBufferAttributes.map(_.exprId).zip(aggBufferAttributes) ++
        function.inputAggBufferAttributes.map(_.exprId).zip(other)).toMap
    e.transformUp {
      case column: Attribute => columns(column.exprId)
      case parameter: BoundReference => children(parameter.ordinal)
    }
  }
}
