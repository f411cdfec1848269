package io.precast.build

import org.apache.spark.sql.types._

import io.precast.functions.Types

/**
 * Chooses Parquet's encodings. The last column of a view's order rises in small steps, which the
 * delta encoding stores in a few bits, and a dictionary in as many as the column has values.
 */
private[build] object Encodings {

  /** The writer's options. A view that is not sorted by a whole number last gains nothing. */
  def of(schema: StructType, order: Seq[String]): Map[String, String] = {
    val steps = order.lastOption.filter(name => isWhole(schema(name).dataType))
    val totals = schema.filter(field => isShortDecimal(field.dataType)).map(_.name).diff(order)
    if (steps.isEmpty || schema.exists(field => isNested(field.dataType))) Map.empty
    else {
      // Parquet would take any other name for a path.
      val columns = (steps ++ totals).filter(_.matches("\\w+"))
      columns.map(name => s"parquet.enable.dictionary#$name" -> "false").toMap +
        ("parquet.writer.version" -> "v2")
    }
  }

  private def isWhole(dataType: DataType): Boolean =
    Types.isIntegral(dataType) || dataType == DateType

  private def isShortDecimal(dataType: DataType): Boolean = dataType match {
    case decimal: DecimalType => decimal.precision <= Decimal.MAX_LONG_DIGITS
    case _ => false
  }

  private def isNested(dataType: DataType): Boolean = dataType match {
    case _: NumericType | _: StringType | BooleanType | BinaryType => false
    case other => !Set[DataType](DateType, TimestampType, TimestampNTZType)(other)
  }
}
