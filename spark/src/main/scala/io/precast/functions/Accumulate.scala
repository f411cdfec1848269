package io.precast.functions

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Expression, GenericInternalRow, Literal}
import org.apache.spark.sql.catalyst.expressions.aggregate.TypedImperativeAggregate
import org.apache.spark.sql.types.{BinaryType, DataType}

/**
 * Runs an [[Accumulator]], or one half of it.
 *
 * @param resumes
 *   whether its one child holds saved buffers to merge, and not the accumulator's arguments
 * @param saves
 *   whether it gives the buffer, as bytes, and not the result
 */
private[precast] final case class Accumulate(
    accumulator: Accumulator,
    children: Seq[Expression],
    resumes: Boolean = false,
    saves: Boolean = false,
    mutableAggBufferOffset: Int = 0,
    inputAggBufferOffset: Int = 0)
    extends TypedImperativeAggregate[Any]
    with OwnAggregate {

  @transient private lazy val arguments = children.toArray

  override def createAggregationBuffer(): Any = accumulator.create()

  override def update(buffer: Any, input: InternalRow): Any = {
    val values: Array[Any] = arguments.map(_.eval(input))
    if (values(0) == null) buffer
    else if (resumes) merge(buffer, deserialize(values(0).asInstanceOf[Array[Byte]]))
    else accumulator.add(buffer, new GenericInternalRow(values))
  }

  override def merge(buffer: Any, input: Any): Any = accumulator.merge(buffer, input)

  override def eval(buffer: Any): Any = if (saves) serialize(buffer) else accumulator.result(buffer)

  override def serialize(buffer: Any): Array[Byte] = accumulator.write(buffer)

  override def deserialize(bytes: Array[Byte]): Any = accumulator.read(bytes)

  override def dataType: DataType = if (saves) BinaryType else accumulator.dataType

  override def nullable: Boolean = !saves && accumulator.nullable

  /** Beside several DISTINCTs, Spark gives this for no rows, or else NULL. */
  override def defaultResult: Option[Literal] =
    if (nullable) None else Some(Literal(eval(createAggregationBuffer()), dataType))

  override def prettyName: String = accumulator.name + (if (saves) "_state" else "_merge")

  override protected def flatArguments: Iterator[Any] = children.iterator

  override def withNewMutableAggBufferOffset(offset: Int): Accumulate =
    copy(mutableAggBufferOffset = offset)

  override def withNewInputAggBufferOffset(offset: Int): Accumulate =
    copy(inputAggBufferOffset = offset)

  override protected def withNewChildrenInternal(newChildren: IndexedSeq[Expression]): Accumulate =
    copy(children = newChildren)
}
