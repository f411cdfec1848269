package io.precast.common

import org.apache.spark.sql.catalyst.expressions.Attribute

/** What estimates take a table's rows to be, where nothing tells their number. */
private[precast] object TableSize {

  /** A guess at stored over plain size. */
  val Compression: Double = 0.25

  def width(columns: Seq[Attribute]): Double =
    columns.map(_.dataType.defaultSize).sum.max(1).toDouble
}
