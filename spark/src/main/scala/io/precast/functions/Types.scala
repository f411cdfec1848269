package io.precast.functions

import org.apache.spark.sql.types._

private[precast] object Types {
  def isIntegral(dataType: DataType): Boolean = dataType match {
    case ByteType | ShortType | IntegerType | LongType => true
    case _ => false
  }

  /** Whether equal values can still be told apart, as 0.0 and -0.0 can. */
  def isInexact(dataType: DataType): Boolean =
    contains(dataType)(t => t == FloatType || t == DoubleType)

  /** Whether it has no parts, and values that compare as equal are the same. */
  def isPlain(dataType: DataType): Boolean = dataType match {
    case _: DecimalType | BooleanType | DateType | TimestampType | TimestampNTZType => true
    case other => other == StringType || isIntegral(other)
  }

  def contains(dataType: DataType)(test: DataType => Boolean): Boolean = dataType match {
    case array: ArrayType => contains(array.elementType)(test)
    case map: MapType => contains(map.keyType)(test) || contains(map.valueType)(test)
    case struct: StructType => struct.exists(field => contains(field.dataType)(test))
    case other => test(other)
  }
}
