package io.precast.source

import java.lang.ref.{Reference, ReferenceQueue, WeakReference}
import java.util.{Arrays, UUID}

import scala.collection.mutable

import org.apache.iceberg.{FileScanTask, Table, TableProperties}
import org.apache.iceberg.spark.ScanTaskSetManager
import org.apache.iceberg.util.PropertyUtil
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation

import io.precast.source.FileDifference.{Entries, Entry}

/**
 * The files of two snapshots of an Iceberg table. Each is a task: a data file with the delete files
 * that apply to it.
 */
private[source] final class IcebergFiles(
    table: Table,
    partitions: IcebergPartitions,
    earlier: Option[Long],
    current: Option[Long],
    override val bytes: Long)
    extends FileDifference.Files[FileScanTask] {

  override lazy val present: Seq[Entry[FileScanTask]] = entriesOf(current)

  def changed: Entries[FileScanTask] = FileDifference.between(entriesOf(earlier), present)

  override def read(leaf: LogicalPlan, tasks: Seq[FileScanTask]): LogicalPlan =
    IcebergSnapshots.staged(
      leaf.asInstanceOf[DataSourceV2Relation],
      IcebergFiles.stage(table, tasks))

  override def suitQueries(changed: Entries[FileScanTask]): Boolean = {
    val maxAgeMs = PropertyUtil.propertyAsLong(
      table.properties,
      TableProperties.MAX_SNAPSHOT_AGE_MS,
      TableProperties.MAX_SNAPSHOT_AGE_MS_DEFAULT)
    earlier.forall(table.snapshot(_).timestampMillis > System.currentTimeMillis() - maxAgeMs / 2)
  }

  override def exists(task: FileScanTask): Boolean =
    (task.file.location +: IcebergPartitions.all(task.deletes).map(_.location))
      .forall(table.io.newInputFile(_).exists)

  private def entriesOf(snapshot: Option[Long]): Seq[Entry[FileScanTask]] =
    snapshot.toList.flatMap { id =>
      val tasks = table.newScan.useSnapshot(id).planFiles()
      try IcebergPartitions.all(tasks).map(entry)
      finally tasks.close()
    }

  private def entry(task: FileScanTask): Entry[FileScanTask] = {
    val file = task.file
    val deletes = IcebergPartitions.all(task.deletes).map(d => (d.location, d.contentOffset))
    val identity = (file.location, file.specId, file.partition.toString, deletes.toSet)
    Entry(identity, partitions.cellOf(file), file.fileSizeInBytes)(task)
  }
}

private object IcebergFiles {
  private val unreachable = new ReferenceQueue[String]
  private val releases = mutable.Map.empty[Reference[_], () => Unit]

  /** A DataFrame may be planned at any time, so its tasks stay while anything holds the very id. */
  private def stage(table: Table, tasks: Seq[FileScanTask]): String = synchronized {
    Iterator
      .continually[Reference[_]](unreachable.poll())
      .takeWhile(_ != null)
      .foreach(releases.remove(_).foreach(release => release()))
    val (manager, name) = (ScanTaskSetManager.get, UUID.randomUUID())
    val id = name.toString
    manager.stageTasks(table, name.toString, Arrays.asList(tasks: _*))
    releases(new WeakReference(id, unreachable)) = { () =>
      manager.removeTasks[FileScanTask](table, name.toString)
    }
    id
  }
}
