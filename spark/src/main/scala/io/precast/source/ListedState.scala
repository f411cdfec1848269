package io.precast.source

import scala.util.Try

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.Expression
import org.apache.spark.sql.types.StructType

import io.precast.store.{LedgerEntry, SourceRecord}

/**
 * The partition columns of a table, and the filters that one scan has on them.
 *
 * @param read
 *   the value that the scan gives a column for a part of a key, where that is sure
 */
private[source] final class PartitionKeys(
    columns: StructType,
    scanFilters: Seq[Expression],
    read: (String, Int) => Option[Span.Exactly]) {
  private val comparable =
    columns.filter(column => PartitionValues.hasOneSpelling(column.dataType)).map(_.name).toSet

  val filters: Seq[Expression] = scanFilters.filter { filter =>
    filter.references.nonEmpty && filter.references.forall(column => comparable(column.name))
  }

  private val filtered = filters.flatMap(_.references).map(c => columns.fieldIndex(c.name)).distinct

  def cellOf(key: Seq[String]): Region.Cell =
    key.indices.flatMap(i => read(key(i), i).map(columns(i).name -> _)).toMap

  /** Errs towards true. Make one for each thread. */
  def mayBeRead(): Seq[String] => Boolean = {
    val test = PartitionValues.test(filters, StructType(filtered.map(columns(_))))
    key => {
      val values = filtered.flatMap(i => read(key(i), i))
      values.size < filtered.size ||
      Try(test(InternalRow.fromSeq(values.map(_.value)))).getOrElse(true)
    }
  }
}

/**
 * The state of a table whose rows are those of its files.
 *
 * @param listed
 *   at least the partitions that pass the filters of `keys`
 */
private[source] abstract class ListedState(listed: Seq[PartitionFiles], keys: PartitionKeys)
    extends TableState {

  /** `listed` as storage has it. A query under a tolerance never asks. */
  protected def inventory: Inventory

  /** The same for what the plain plan would read now. */
  protected def inventoryAtRun(ranBefore: Boolean): Inventory

  private def partitions: Seq[PartitionFiles] = inventory.partitions

  /** A scan of exactly these files, or why there is none. */
  protected def sliceOf(some: Seq[PartitionFiles]): Either[String, Slice]

  final override def digest: String = inventory.digest

  final override def snapshot: Option[String] = None

  final override def ledger: Seq[LedgerEntry] = partitions.map { partition =>
    LedgerEntry(partition.key, partition.digest, partition.files.map(timeOf).max)
  }

  final override lazy val bytes: Long = listed.map(_.bytes).sum

  final override def bytesRead: Option[Long] = Some(bytes)

  final override def matchesStorage: Boolean = inventory.isInStorage

  final override def isStillRead(ranBefore: Boolean): Boolean =
    inventoryAtRun(ranBefore).digest == inventory.digest

  final override def folders: Seq[Path] =
    partitions.flatMap(_.files).map(_.status.getPath.getParent).distinct

  final override def changesSince(
      built: SourceRecord,
      ledger: => Option[Seq[LedgerEntry]]): Changes =
    if (built.files == digest || inventory.agreements.contains(built.files)) {
      Changes.NoRows
    } else {
      val changes = ledger.fold(Changes.unknown("the record of its files is missing"))(changesFrom)
      if (changes.isEmpty) inventory.agreements.put(built.files, ())
      changes
    }

  final override def differenceFrom(
      built: SourceRecord,
      ledger: => Option[Seq[LedgerEntry]]): Option[FileDifference] = for {
    before <- ledger
    newer <- changesFrom(before).appended.toOption
    newestMs = before.map(entry => entry.key -> entry.newestMs).toMap
    older <- sliceOf(partitions.filter(now => newestMs.contains(now.key)).map { now =>
      now.copy(files = now.files.filter(timeOf(_) <= newestMs(now.key)))
    }).toOption
  } yield FileDifference.appended(newer, older)

  final override def slice(region: Region, changes: Changes): Slice = {
    val byColumns = region.cells.groupBy(_.keySet).map { case (names, all) => names -> all.toSet }
    val within = partitions.filter { partition =>
      val cell = keys.cellOf(partition.key)
      byColumns.exists { case (names, cells) =>
        !names.subsetOf(cell.keySet) || cells(cell.filter(bound => names(bound._1)))
      }
    }
    sliceOf(within).getOrElse(Slice(within.map(_.bytes).sum, identity))
  }

  final override def cells: Seq[Region.Cell] = partitions.map(part => keys.cellOf(part.key))

  private def changesFrom(ledger: Seq[LedgerEntry]): Changes = {
    val before = (if (keys.filters.isEmpty) ledger else within(ledger)).map(e => e.key -> e).toMap
    val changed = partitions.filterNot(now => before.get(now.key).exists(_.files == now.digest))
    val dropped = before.keySet -- partitions.map(_.key)
    val added = changed.map(now => before.get(now.key).fold(Option(now))(addedTo(now, _)))
    val onlyAdded = dropped.isEmpty && added.forall(_.isDefined)
    Changes(
      Region.of((changed.map(_.key) ++ dropped).map(keys.cellOf)),
      (if (onlyAdded) added.flatten else changed).map(_.bytes).sum,
      if (onlyAdded) sliceOf(added.flatten) else Changes.NotOnlyAppended
    )
  }

  /** A listed partition is compared whatever the filters say, or it would pass for new. */
  private def within(ledger: Seq[LedgerEntry]): Seq[LedgerEntry] = {
    val (present, mayBeRead) = (partitions.map(_.key).toSet, keys.mayBeRead())
    ledger.filter(entry => mayBeRead(entry.key) || present(entry.key))
  }

  private def timeOf(file: DataFile): Long = file.status.getModificationTime

  /** The newer files, if the older ones are exactly those of the build. */
  private def addedTo(now: PartitionFiles, before: LedgerEntry): Option[PartitionFiles] = {
    val (old, added) = now.files.partition(timeOf(_) <= before.newestMs)
    Some(now.copy(files = added)).filter(_ => now.copy(files = old).digest == before.files)
  }
}
