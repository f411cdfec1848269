package io.precast.source

import org.apache.hadoop.conf.Configuration
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.delta.{OptimisticTransaction, Snapshot, SnapshotDescriptor}
import org.apache.spark.sql.delta.files.TahoeLogFileIndex
import org.apache.spark.sql.delta.stats.PreparedDeltaFileIndex
import org.apache.spark.sql.execution.datasources.{HadoopFsRelation, LogicalRelation}

/** A Delta table, by name or by path. */
private[source] final class DeltaTable(
    leaf: LogicalRelation,
    files: HadoopFsRelation,
    analyzed: SnapshotDescriptor,
    toScan: () => Snapshot)
    extends SourceTable {

  override def format: String = "delta"

  override def keepsOldFiles: Boolean = true

  override val id: String = leaf.catalogTable.fold(pathId)(SourceTable.idOf)

  override def paths: Seq[String] = Seq(analyzed.deltaLog.dataPath.toString)

  override def partitionColumns: Seq[String] = files.partitionSchema.map(_.name)

  override def catalogTable: Option[CatalogTable] = leaf.catalogTable

  override lazy val layout: Map[String, String] = DeltaState.layoutOf(analyzed.metadata)

  override def state(spark: SparkSession, conf: Configuration, reading: Reading): TableState =
    new DeltaState(toScan())

  override def pinned(): LogicalPlan = {
    val index = DeltaState.holding(files.location, toScan())
    val options = files.options + SourceTable.newPin()
    leaf.copy(relation = files.copy(location = index, options = options)(files.sparkSession))
  }
}

private[source] object DeltaTable {
  def of(leaf: LogicalRelation, files: HadoopFsRelation): Either[String, SourceTable] = {
    val isPinned = files.options.contains(SourceTable.PinOption)
    // Which index a leaf has depends on whether Delta's extension is named before or after ours.
    val table = files.location match {
      case log: TahoeLogFileIndex
          if (isPinned || !log.isTimeTravelQuery) && log.partitionFilters.isEmpty =>
        val analyzed = DeltaCalls.call[SnapshotDescriptor](log, "snapshotAtAnalysis")
        Right(new DeltaTable(leaf, files, analyzed, () => log.getSnapshot))
      case prepared: PreparedDeltaFileIndex if isPinned || prepared.versionScanned.isEmpty =>
        val scanned = prepared.preparedScan.scannedSnapshot
        Right(new DeltaTable(leaf, files, scanned, () => scanned))
      case _ => Left("a Delta table is read as of another time, or only in part")
    }
    table.flatMap { delta =>
      // A transaction must see what it reads, or it would miss conflicts.
      if (OptimisticTransaction.getActive().isDefined) Left(s"${delta.id} is read in a transaction")
      else
        ScanOptions
          .unsupported(files.options, delta.format)
          .map(option => s"${delta.id} is read with the option $option")
          .toLeft(delta)
    }
  }
}
