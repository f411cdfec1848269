package io.precast.build

import org.apache.spark.sql.{Column, Row, SparkSession}
import org.apache.spark.sql.catalyst.expressions.UnsafeRow
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.functions._
import org.apache.spark.sql.precast.Sessions
import org.apache.spark.sql.types.{BinaryType, DecimalType, StringType}

import io.precast.functions.Types
import io.precast.source.PartitionValues
import io.precast.store.ViewRecord
import io.precast.view.ViewFiles

/** Measures a view that was just written, and checks that storage kept its values. */
private[build] final class ReadBack(spark: SparkSession, view: ViewRecord, files: ViewFiles) {
  def rows(): Long = Sessions.dataFrame(spark, files.scan(spark)).count()

  /** With the mean bytes of a value, for each column whose values vary in size. */
  def rowsAndWidths(): (Long, Map[String, Long]) = {
    val all = Sessions.dataFrame(spark, files.scan(spark))
    // One task needs no shuffle.
    val rows = if (files.bytes <= ViewWriter.RowGroupBytes) all.coalesce(1) else all
    val varying = rows.schema.filterNot { field =>
      UnsafeRow.isFixedLength(field.dataType) || field.dataType.isInstanceOf[DecimalType]
    }
    val means = varying.map { field =>
      val value = column(field.name)
      val bytes = octet_length(if (field.dataType == BinaryType) value else value.cast(StringType))
      ceil(coalesce(sum(bytes) / greatest(count(lit(1)), lit(1)), lit(0)))
    }
    val measured = rows.select(means :+ count(lit(1)): _*).head()
    (
      measured.getLong(means.size),
      varying.indices.map(i => varying(i).name -> measured.getLong(i)).toMap)
  }

  /** Roughly. */
  def valuesOf(name: String): Long =
    Sessions
      .dataFrame(spark, files.scan(spark))
      .agg(approx_count_distinct(column(name)))
      .head()
      .getLong(0)

  def partitionsAreExact(): Boolean = view.partitionBy.isEmpty || {
    val equal = view.partitionBy.zipWithIndex.map { case (name, position) =>
      column(name) <=> col(ViewFiles.copyName(position))
    }
    def stored = Sessions.dataFrame(spark, files.partitionsAndCopies(spark))
    files.partitionSchema.forall(field => PartitionValues.hasOneSpelling(field.dataType)) &&
    stored.filter(!equal.reduce(_ && _)).queryExecution.toRdd.count() == 0
  }

  /** Why what was written must not stand in for the definition, if so. */
  def flaw(definition: LogicalPlan): Option[String] =
    changedTimes(definition).orElse(lostSigns(definition))

  /** ORC's reader gives a batch of zeros the sign of its first, so reading back proves nothing. */
  private def lostSigns(definition: LogicalPlan): Option[String] = {
    val floats = definition.output.filter(c => view.format == "orc" && Types.isInexact(c.dataType))
    val negativeZeros = floats.map(c => column(c.name).cast(StringType).rlike("-0\\.0(?!\\d)"))
    def rows = Sessions.dataFrame(spark, definition)
    if (floats.isEmpty || rows.where(negativeZeros.reduce(_ || _)).isEmpty) None
    else Some("ORC may turn its -0.0 into 0.0; store it as Parquet")
  }

  /** ORC stores dates in another calendar, and shifts some timestamps around 1970. */
  private def changedTimes(definition: LogicalPlan): Option[String] = {
    val atRisk = definition.output
      .filter { column =>
        view.format == "orc" && column.dataType.catalogString.matches(".*\\b(date|timestamp)\\b.*")
      }
      .map(_.name)
    if (atRisk.isEmpty || checksum(definition, atRisk) == checksum(files.scan(spark), atRisk)) None
    else Some("ORC changed some of its dates or timestamps; store it as Parquet")
  }

  private def checksum(plan: LogicalPlan, columns: Seq[String]): Row = {
    val hash = xxhash64(columns.map(column): _*).cast(DecimalType(20, 0))
    Sessions.dataFrame(spark, plan).agg(sum(hash)).head()
  }

  private def column(name: String): Column = col(s"`${name.replace("`", "``")}`")
}
