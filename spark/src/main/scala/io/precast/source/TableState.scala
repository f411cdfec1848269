package io.precast.source

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.precast.store.{LedgerEntry, SourceRecord}

/** What a scan would read at one moment. Its methods may do I/O, but never see a later state. */
private[precast] trait TableState {

  /** Equal for equal content. */
  def digest: String

  /** The name that a table format gives this state. */
  def snapshot: Option[String]

  /** What a table without snapshots needs to have kept to tell its changes later. */
  def ledger: Seq[LedgerEntry]

  def bytes: Long

  /** The size of the partitions that the scan's filters leave, unless Spark's statistics tell it. */
  def bytesRead: Option[Long]

  /** The folders of its files, if it was listed. */
  def folders: Seq[Path]

  /** False if Spark's cached listing is out of date. Throws if this user may not read the files. */
  def matchesStorage: Boolean

  /**
   * Whether the plain plan, made along with this state, would read the same if it ran now. Only this
   * method sees a later state.
   *
   * @param ranBefore
   *   whether that plan would have run already, and so kept its listing
   */
  def isStillRead(ranBefore: Boolean): Boolean

  /** The leaf, held to as much of this state as Spark's optimizer would have fixed by now. */
  def asPlanned(leaf: LogicalPlan): LogicalPlan

  /** @param ledger that of the build, if it can be had */
  def changesSince(built: SourceRecord, ledger: => Option[Seq[LedgerEntry]]): Changes

  /** For a state from which [[changesSince]] knows the way, if the table still has its files. */
  def differenceFrom(
      built: SourceRecord,
      ledger: => Option[Seq[LedgerEntry]]): Option[FileDifference]

  /** A stand-in for a leaf of this table that reads this state, and at least the region's rows. */
  def slice(region: Region, changes: Changes): Slice

  /** The partitions that hold files, some of them more than once. */
  def cells: Seq[Region.Cell]
}

/**
 * How a table's rows differ from those of an earlier state.
 *
 * @param region
 *   outside it the rows are the same
 * @param bytes
 *   roughly how much was written or removed
 * @param appended
 *   the new rows if the old ones are all still there, or why they cannot be had
 * @param keepsFiles
 *   whether `bytes` is that of whole files, of which the table keeps the old ones
 */
private[precast] final case class Changes(
    region: Region,
    bytes: Long,
    appended: Either[String, Slice],
    keepsFiles: Boolean = false) {
  def isEmpty: Boolean = region.isEmpty

  def isKnown: Boolean = bytes != Long.MaxValue
}

private[precast] object Changes {
  val NoRows: Changes = Changes(Region.Nowhere, 0, Left("no rows changed"))
  val NotOnlyAppended: Left[String, Slice] = Left("rows were replaced or removed")

  def unknown(reason: String): Changes = Changes(Region.Everywhere, Long.MaxValue, Left(reason))
}

/** Some rows of a table. `of` turns one of its leaves into a scan of them with the same output. */
private[precast] final case class Slice(bytes: Long, of: LogicalPlan => LogicalPlan)
