package io.precast.source

import org.apache.iceberg.{
  ContentFile,
  DataOperations,
  FileContent,
  FileScanTask,
  Snapshot,
  SnapshotSummary,
  Table
}
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.types.StructType

/**
 * @param current
 *   the snapshot's id, which a table without commits does not have
 * @param filters
 *   those of the scan on the partition columns
 */
private[source] final class IcebergState(
    table: Table,
    schema: StructType,
    current: Option[Long],
    filters: Seq[Expression])
    extends SnapshotState(current.fold(IcebergState.Empty)(_.toString)) {
  private val partitions = new IcebergPartitions(table, schema)
  private val head = current.flatMap(id => Option(table.snapshot(id)))

  override def bytes: Long = head
    .flatMap(snapshot => Option(snapshot.summary))
    .flatMap(summary => Option(summary.get(SnapshotSummary.TOTAL_FILE_SIZE_PROP)))
    .fold(0L)(_.toLong)

  override def bytesRead: Option[Long] = current
    .filter(_ => IcebergSnapshots.canHold(table, current))
    .flatMap(IcebergPruning.bytesRead(table, _, filters))

  override def cells: Seq[Region.Cell] = filesSince(current).present.map(_.cell)

  override protected def filesFrom(
      snapshot: String,
      bytesThen: Option[Long]): Option[FileDifference] =
    Some(idOf(snapshot)).filter(_.forall(table.snapshot(_) != null)).map { built =>
      val files = filesSince(built)
      val key = (table.uuid, schema, built, current)
      FileDifference.of(IcebergState.differences.getOrPut(key)(files.changed), files)
    }

  private def filesSince(built: Option[Long]) =
    new IcebergFiles(table, partitions, built, current, bytes)

  private def idOf(snapshot: String): Option[Long] =
    Some(snapshot).filter(_ != IcebergState.Empty).map(_.toLong)

  override protected def held(leaf: LogicalPlan): LogicalPlan =
    IcebergSnapshots.hold(leaf.asInstanceOf[DataSourceV2Relation], current)

  /** After a rollback the two states are cousins, and the commits of both lines count. */
  override protected def changesFrom(snapshot: String): Changes = {
    val built = idOf(snapshot)
    val (ours, theirs) = (lineFrom(current), lineFrom(built))
    ours.find(theirs.toSet) match {
      case None => Changes.unknown("its history does not lead back to the view's snapshot")
      case _ if !IcebergSnapshots.canHold(table, current) =>
        Changes.unknown("its snapshot has another schema")
      case Some(fork) =>
        def since(line: Seq[Long]) =
          line.takeWhile(_ != fork).map(table.snapshot(_)).filter(changesRows)
        changesIn(since(ours), since(theirs), built.filter(_ == fork))
    }
  }

  /** @param ancestor the view's snapshot, if the table went straight on from it */
  private def changesIn(done: Seq[Snapshot], undone: Seq[Snapshot], ancestor: Option[Long]) = {
    val files = Listing.each(done ++ undone)(IcebergSnapshots.filesOf(table, _))
    val (added, removed) = (files.flatMap(_._1), files.flatMap(_._2))
    def size(some: Seq[ContentFile[_]]) = some.map(_.fileSizeInBytes).sum
    val appended = for {
      from <- ancestor.toRight("it was rolled back")
      to <- current.filter(_ => done.forall(_.operation == DataOperations.APPEND)).toRight {
        Changes.NotOnlyAppended.value
      }
    } yield Slice(size(added), IcebergState.appendedBetween(from, to))
    val region = Region.of((added ++ removed).map(partitions.cellOf))
    val hasDeletes = (added ++ removed).exists(_.content != FileContent.DATA)
    Changes(region, size(added).max(size(removed)), appended, keepsFiles = !hasDeletes)
  }

  /** Compactions are of this kind. */
  private def changesRows(snapshot: Snapshot): Boolean =
    snapshot.operation != DataOperations.REPLACE

  /** A snapshot and its ancestors, down to the first that has expired. */
  private def lineFrom(newest: Option[Long]): Seq[Long] = {
    def parentOf(id: Long) = Option(table.snapshot(id)).flatMap(found => Option(found.parentId))
    Iterator
      .iterate(newest)(_.flatMap(parentOf).map(_.longValue))
      .takeWhile(_.isDefined)
      .take(SnapshotState.MaxCommits + 1)
      .flatMap(_.toList)
      .toVector
  }
}

private object IcebergState {
  private val Empty = "empty"

  private val differences =
    new Recent[Product, FileDifference.Entries[FileScanTask]]

  private def appendedBetween(from: Long, to: Long): LogicalPlan => LogicalPlan = leaf =>
    IcebergSnapshots.appended(leaf.asInstanceOf[DataSourceV2Relation], from, to)
}
