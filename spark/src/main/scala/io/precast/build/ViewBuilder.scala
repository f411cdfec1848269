package io.precast.build

import java.io.FileNotFoundException
import java.util.concurrent.TimeUnit

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.precast.{Internals, Sessions}

import io.precast.{PrecastException, Problem, Settings}
import io.precast.planning.ViewRegistry
import io.precast.store.{SourceRecord, State, ViewData, ViewRecord}

/** Writes a view's rows into a new folder. Publishing the result is the caller's step. */
private[precast] final class ViewBuilder(caller: SparkSession, folders: DataFolders) {

  /** Builds under the caller's settings, and leaves no files behind if it fails. */
  def build(wanted: ViewRecord, limits: Limits): ViewRecord = {
    val started = System.nanoTime()
    val settings = IsolatedSession.contextOf(caller).settings
    val view = wanted.copy(context = wanted.context.copy(settings = settings))
    val spark = IsolatedSession.open(caller, view.context)
    ViewBuilder.WriteSettings.foreach { case (key, value) => spark.conf.set(key, value) }
    val folder = folders.next(view)
    val limit = () => limits.overdue.orElse(limits.oversize(bytesIn(folder)))
    try {
      val built = Watchdog.run(spark, view.name, limit) {
        Internals.withActive(spark)(write(spark, view, folder, limits))
      }
      built.copy(
        state = State.Live,
        updatedMs = System.currentTimeMillis(),
        buildMs = Some(TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - started)),
        error = None,
        timedOut = false
      )
    } catch {
      case Problem(cause) =>
        folders.discard(folder)
        throw cause
    }
  }

  private def write(spark: SparkSession, wanted: ViewRecord, folder: Path, limits: Limits) = {
    val conf = spark.sessionState.newHadoopConf()
    val definition = Definition.analyze(spark, wanted.sql, trusted = !wanted.managed).pinned
    if (wanted.managed) {
      definition.forMatching.fold(
        reason => throw new PrecastException(s"No query could be rewritten to use it: $reason"),
        ViewRegistry.of(new Settings(spark).store).remember(folder.toString, _)
      )
    }
    val plan = new BuildPlan(definition.plan, wanted)
    val view = wanted.copy(partitionBy = plan.partitionBy)
    def sources() = definition.sources.map(_.record(spark, conf)).distinct

    val scanned = sources()
    Sessions
      .dataFrame(spark, plan.toWrite)
      .write
      .format(view.format)
      .options(ViewBuilder.WriteOptions)
      .partitionBy(view.partitionBy: _*)
      .save(folder.toString)

    val draft: ViewData = ViewData(
      folder.toString,
      plan.schema.json,
      files = "",
      exactPartitions = view.partitionBy.isEmpty,
      settle(scanned, sources()),
      definition.sqlViews,
      definition.columnUses
    )
    val files = new ViewFiles(view, draft, conf)
    limits.oversize(files.bytes).foreach(throw _)
    val readBack = new ReadBack(spark, view, files)
    val data = draft.copy(
      files = files.digest,
      exactPartitions = readBack.partitionsAreExact(),
      flaw = readBack.flaw(plan.named))
    view.copy(rows = Some(readBack.rows()), bytes = Some(files.bytes), data = Some(data))
  }

  /**
   * Hive lists a table's files while it scans, so a table that looks different afterwards was read
   * in an unknown state. That, or two states of one table, must equal no later listing.
   */
  private def settle(before: Seq[SourceRecord], after: Seq[SourceRecord]): Seq[SourceRecord] =
    before.map { source =>
      val states = (before ++ after).filter(_.table == source.table).distinct
      if (states.size == 1) source else source.copy(files = "changed during the build")
    }

  private def bytesIn(folder: Path): Long =
    try
      folder.getFileSystem(caller.sessionState.newHadoopConf()).getContentSummary(folder).getLength
    catch { case _: FileNotFoundException => 0L }
}

private[build] object ViewBuilder {
  private val WriteSettings = Map(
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
  private val RowGroupBytes = (4 << 20).toString

  private val WriteOptions = Map(
    "compression" -> "zstd",
    "parquet.block.size" -> RowGroupBytes,
    "orc.stripe.size" -> RowGroupBytes)
}
