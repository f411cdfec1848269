package io.precast.build

import org.apache.spark.sql.SparkSession

import io.precast.store.ViewRecord
import io.precast.view.ViewFiles

/**
 * A long text that repeats all over a view outgrows Parquet's dictionary, and is stored in full for
 * each row. Sorted by it first, the view holds it about once. Logs tell no text's length, so the
 * advisor's order cannot allow for this.
 */
private[build] object LongTexts {
  private val LeastTextBytes = 32
  private val LeastViewBytes = 256L << 10
  private val LeastRepeats = 2

  /** Filters skip less in the other order, so it must be this much smaller. */
  private val WorthShare = 0.75

  /** An order to try for a view that was just built. */
  def betterOrder(spark: SparkSession, view: ViewRecord): Option[Seq[String]] = for {
    data <- view.data
    if view.partitionBy.isEmpty && view.bytes.exists(_ >= LeastViewBytes)
    longest <- view.sortBy.sortBy(key => -data.widths.getOrElse(key, 0L)).headOption
    if longest != view.sortBy.head && data.widths.get(longest).exists(_ >= LeastTextBytes)
    files = ViewFiles(view, data, spark.sessionState.newHadoopConf())
    values = new ReadBack(spark, view, files).valuesOf(longest)
    if view.rows.exists(_ >= LeastRepeats * values)
  } yield longest +: view.sortBy.filter(_ != longest)

  def pays(before: ViewRecord, after: ViewRecord): Boolean =
    after.bytes.getOrElse(0L) <= WorthShare * before.bytes.getOrElse(0L)
}
