package io.precast.source

import org.apache.spark.sql.catalyst.plans.logical.{LocalRelation, LogicalPlan}

import io.precast.common.PrecastException

/**
 * The files in which two states of a table differ. The older one's rows are `kept` and `removed`, and
 * the newer one's `kept` and `added`. A file whose deleted rows changed is both removed and added,
 * each time without those deleted.
 */
private[precast] trait FileDifference {
  def removed: Option[Slice]

  def added: Option[Slice]

  /** This lists all of the table's files. */
  def kept: Slice

  /** The size of the newer state's partitions that agree with a changed file in these columns. */
  def bytesAround(columns: Set[String]): Long

  /** Without the files of those partitions. Only `removed` and `added` hold for the others. */
  def skipping(isSkipped: Region.Cell => Boolean): FileDifference

  /** Whether a user's query may read it: the removed files are there, and not soon due to go. */
  def isDependable: Boolean
}

private[source] object FileDifference {

  /** Each is asked for in storage whenever a query is planned. */
  val MaxFilesOfQuery: Int = 1000

  /** @param identity equal for two files only if they give the same rows */
  final case class Entry[F](identity: Any, cell: Region.Cell, bytes: Long)(val file: F)

  final case class Entries[F](removed: Seq[Entry[F]], added: Seq[Entry[F]]) {
    def size: Int = removed.size + added.size
  }

  /** Leaves out what both have. */
  def between[F](before: Seq[Entry[F]], now: Seq[Entry[F]]): Entries[F] =
    Entries(before.diff(now), now.diff(before))

  /** The files of a table's newer state, in the terms of its format. */
  trait Files[F] {
    def bytes: Long

    def present: Seq[Entry[F]]

    def read(leaf: LogicalPlan, files: Seq[F]): LogicalPlan

    /** Apart from whether the removed files exist. */
    def suitQueries(changed: Entries[F]): Boolean

    def exists(file: F): Boolean
  }

  def of[F](changed: Entries[F], files: Files[F]): FileDifference = new FileDifference {
    private def slice(some: Seq[Entry[F]]) = Slice(
      some.map(_.bytes).sum,
      leaf => if (some.isEmpty) LocalRelation(leaf.output) else files.read(leaf, some.map(_.file)))

    override val removed: Option[Slice] = Some(changed.removed).filter(_.nonEmpty).map(slice)

    override val added: Option[Slice] = Some(changed.added).filter(_.nonEmpty).map(slice)

    override lazy val kept: Slice = {
      val others = files.present.diff(changed.added)
      if (others.size + changed.added.size == files.present.size) slice(others)
      else throw new PrecastException("a table's commits name files that it does not list")
    }

    override def bytesAround(columns: Set[String]): Long =
      if (columns.isEmpty) files.bytes
      else {
        def onto(entry: Entry[F]) = entry.cell.filter(bound => columns(bound._1))
        val touched = (changed.removed ++ changed.added).map(onto).toSet
        files.present.filter(entry => touched(onto(entry))).map(_.bytes).sum
      }

    override def skipping(isSkipped: Region.Cell => Boolean): FileDifference = {
      val skipped = (changed.removed ++ changed.added).map(_.cell).distinct.filter(isSkipped).toSet
      def others(all: Seq[Entry[F]]) = all.filterNot(entry => skipped(entry.cell))
      of(Entries(others(changed.removed), others(changed.added)), files)
    }

    override def isDependable: Boolean =
      changed.size <= MaxFilesOfQuery && files.suitQueries(changed) &&
        Listing.each(changed.removed.map(_.file))(files.exists).forall(identity)
  }

  /** For a table that has lost no file. */
  def appended(newer: Slice, older: Slice): FileDifference = new FileDifference {
    override def removed: Option[Slice] = None

    override def added: Option[Slice] = Some(newer)

    override def kept: Slice = older

    override def bytesAround(columns: Set[String]): Long = older.bytes + newer.bytes

    override def skipping(isSkipped: Region.Cell => Boolean): FileDifference = this

    override def isDependable: Boolean = true
  }
}
