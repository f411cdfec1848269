package io.precast.build

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.{SaveMode, SparkSession}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.precast.Sessions

import io.precast.store.Context
import io.precast.view.IsolatedSession

/** How views' files are encoded. Probes write theirs the same way, so that the sizes agree. */
private[build] object ViewWriter {
  private val Settings = Map(
    SQLConf.ADAPTIVE_EXECUTION_ENABLED.key -> "true",
    SQLConf.COALESCE_PARTITIONS_ENABLED.key -> "true",
    SQLConf.COALESCE_PARTITIONS_PARALLELISM_FIRST.key -> "false",
    SQLConf.MAX_RECORDS_PER_FILE.key -> "0",
    // These keep every date and timestamp exact.
    SQLConf.PARQUET_OUTPUT_TIMESTAMP_TYPE.key -> "TIMESTAMP_MICROS",
    SQLConf.PARQUET_REBASE_MODE_IN_WRITE.key -> "CORRECTED",
    SQLConf.ORC_IMPLEMENTATION.key -> "native"
  )

  /** Small row groups let several tasks share a small view, and filters skip more of it. */
  val RowGroupBytes: Int = 4 << 20

  private val Options = Map(
    "compression" -> "zstd",
    "parquet.block.size" -> RowGroupBytes.toString,
    "orc.stripe.size" -> RowGroupBytes.toString)

  def session(caller: SparkSession, context: Context): SparkSession = {
    val spark = IsolatedSession.open(caller, context)
    Settings.foreach { case (key, value) => spark.conf.set(key, value) }
    spark
  }

  /** @param spark a [[session]] */
  def write(
      spark: SparkSession,
      rows: LogicalPlan,
      format: String,
      encodings: Map[String, String],
      partitionBy: Seq[String],
      folder: Path): Unit = Sessions
    .dataFrame(spark, rows)
    .write
    .mode(SaveMode.Append)
    .format(format)
    .options(Options ++ encodings)
    .partitionBy(partitionBy: _*)
    .save(folder.toString)
}
