package io.precast.source

import org.apache.iceberg.Table
import org.apache.iceberg.expressions.{Expression => Test, Expressions}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types._

import io.precast.functions.Types

/** Asks Iceberg how much of a table is left by filters on its partition columns. For costs only. */
private[source] object IcebergPruning {

  /** Planning must not take as long as the plain query's would. */
  private val MaxFiles = 10000

  private val MaxValues = 200

  private val recent = new Recent[(Any, Long, String), Option[Long]]

  /** Absent if the filters tell nothing, or leave very many files. */
  def bytesRead(table: Table, snapshot: Long, filters: Seq[Expression]): Option[Long] =
    filters.flatMap(translated).reduceOption(Expressions.and(_: Test, _: Test)).flatMap { test =>
      recent.getOrPut((table.uuid, snapshot, test.toString))(sizeOfFiles(table, snapshot, test))
    }

  private def sizeOfFiles(table: Table, snapshot: Long, test: Test): Option[Long] = {
    val tasks = table.newScan.useSnapshot(snapshot).filter(test).planFiles()
    try {
      val all = tasks.iterator
      val sizes = Iterator.continually(all).takeWhile(_.hasNext).map(_.next().length)
      Some(sizes.take(MaxFiles + 1).toVector).filter(_.size <= MaxFiles).map(_.sum)
    } finally tasks.close()
  }

  private def translated(filter: Expression): Option[Test] = filter match {
    case And(a, b) => Seq(a, b).flatMap(translated).reduceOption(Expressions.and(_: Test, _: Test))
    case Or(a, b) => anyOf(Seq(a, b))
    case IsNull(column: Attribute) => Some(Expressions.isNull[AnyRef](column.name))
    case In(column, values) => anyOf(values.map(EqualTo(column, _)))
    case InSet(column, values) =>
      anyOf(values.toVector.map(value => EqualTo(column, Literal(value, column.dataType))))
    case comparison @ BinaryComparison(column: Attribute, Value(value)) =>
      Some(comparison).collect {
        case _: EqualTo | _: EqualNullSafe => Expressions.equal(column.name, value)
        case _: LessThan => Expressions.lessThan(column.name, value)
        case _: LessThanOrEqual => Expressions.lessThanOrEqual(column.name, value)
        case _: GreaterThan => Expressions.greaterThan(column.name, value)
        case _: GreaterThanOrEqual => Expressions.greaterThanOrEqual(column.name, value)
      }
    case _ => None
  }

  private def anyOf(filters: Seq[Expression]): Option[Test] =
    Some(filters.take(MaxValues).flatMap(translated))
      .filter(_.size == filters.size)
      .flatMap(_.reduceOption(Expressions.or(_: Test, _: Test)))

  /** Iceberg counts days and microseconds as Spark does. */
  private object Value {
    def unapply(e: Expression): Option[AnyRef] = Some(e).collect {
      case Literal(text: AnyRef, StringType) => text.toString
      case Literal(number: Number, DateType | TimestampType | TimestampNTZType) => number
      case Literal(number: Number, other) if Types.isIntegral(other) => Long.box(number.longValue)
    }
  }
}
