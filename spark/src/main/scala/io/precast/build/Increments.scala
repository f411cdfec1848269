package io.precast.build

import org.apache.spark.sql.catalyst.expressions.{And, Attribute, Expression, Literal, Or}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Union}

import io.precast.common.{Setting, Settings}
import io.precast.source.{Changes, FileDifference, PartitionValues, Region, Slice, SourceTable}
import io.precast.store.{DataFolder, Refresh, ViewRecord}
import io.precast.view.{Definition, Lineage, RollingWindow, ViewFiles, ViewPartition}

/**
 * A refresh that reuses a view's data.
 *
 * @param rows
 *   what is written, with the definition's columns
 * @param kept
 *   what stays where it is
 * @param newRows
 *   for each table that changed, rows among which are all that it did not have before
 */
private[build] final case class Increment(
    method: String,
    reason: Option[String],
    rows: LogicalPlan,
    kept: Seq[DataFolder],
    newRows: Map[String, () => Slice] = Map.empty)

/**
 * Works out how to bring a view up to date without reading all of its tables.
 *
 * @param definition
 *   with its hidden columns, over the tables as they are now
 * @param changes
 *   by table, for those that changed
 * @param sizes
 *   of all its tables
 */
private[build] final class Increments(
    old: ViewRecord,
    files: ViewFiles,
    definition: Definition,
    window: RollingWindow,
    changes: Map[String, Changes],
    sizes: Map[String, Long],
    differenceOf: SourceTable => Option[FileDifference]) {
  private val spark = definition.spark
  private val plan = definition.inlined
  private val storedNames = ViewFiles.storedSchemaOf(old.data.get).fieldNames.toVector
  private val signedShare = new Settings(spark).apply(Setting.SignedShare)
  private val oldWindow = RollingWindow(old.rolling, old.data.flatMap(_.bound))

  /** A scan of a table that changed. */
  private final class Changed(val table: SourceTable, val lineage: Lineage) {
    val how: Changes = changes(table.id)

    /** The stored names of the table's partition columns that reach the view's. */
    val carried: Seq[(String, String)] = table.partitionColumns.flatMap { column =>
      val names = lineage.positions.getOrElse(column, Nil).map(storedNames)
      names.find(old.partitionBy.contains).orElse(names.headOption).map(column -> _)
    }

    /** Where the view's rows may differ, by its stored names. */
    val region: Option[Region] =
      how.region.renamed(carried.toMap).outlines(carried.map(_._2)).headOption

    /** The definition, over only these rows of the table. */
    def over(rows: Slice): LogicalPlan =
      plan.transformUp { case node if node eq lineage.leaf => rows.of(node) }
  }

  private val changed = for {
    lineage <- Lineage.of(plan)
    table <- SourceTable.of(lineage.leaf).toSeq if changes.contains(table.id)
  } yield new Changed(table, lineage)

  /** The cheapest way, or why there is none. May read the changed files to find out. */
  def best: Either[String, Increment] =
    if (!window.liesWithin(oldWindow, plan.output)) {
      Left("its window now starts earlier")
    } else {
      merged.left.flatMap { whyNot =>
        changed.find(_.region.isEmpty).map(scan => s"$whyNot, and ${whyNoRegion(scan)}").toLeft {
          recomputed(Some(whyNot).filter(_ => changed.nonEmpty))
        }
      }
    }

  private def merged: Either[String, Increment] = changed match {
    case Seq(scan) =>
      lazy val merger = Merger.of(plan, scan.lineage.leaf)
      scan.how.appended match {
        case Right(rows) =>
          merger.map(merge =>
            increment(Refresh.Merge, None, merge(Union(scan.over(rows), oldRows))))
        case Left(reason) =>
          val whyNot = s"in ${scan.table.id} $reason"
          val attempt = for {
            merge <- merger.toOption if signedShare > 0
            difference <- differenceOf(scan.table)
          } yield signed(scan, merge, difference).left.map(more => s"$whyNot, $more")
          attempt.getOrElse(Left(whyNot))
      }
    case _ if changes.size == 1 => Left(s"the view reads ${changes.keys.mkString} more than once")
    case _ => Left(s"several tables changed (${changes.keys.toList.sorted.mkString(", ")})")
  }

  private def signed(
      scan: Changed,
      merge: Merger.Merge,
      difference: FileDifference): Either[String, Increment] = {
    val merger = new SignedMerger(spark, Merger.grouped(plan), merge)
    val others = (sizes - scan.table.id).values.sum
    val read = difference.removed.bytes + difference.added.bytes + 2 * others
    val bounded = if (scan.region.isDefined) scan.carried.map(_._1).toSet else Set.empty[String]
    val isCostly = read > signedShare * (difference.bytesAround(bounded) + others)
    // A compaction may have moved rows of partitions that stay where they are.
    def within(slice: Slice) = scan.region.foldLeft(window.restrict(scan.over(slice))) {
      (rows, region) => Filter(region.inside(stored(rows)), rows)
    }
    val maxInDoubt = (signedShare * old.rows.getOrElse(0L)).min(Increments.MaxInDoubt).toInt
    merger.obstacle
      .orElse(Some("reading its changed files would cost too much").filter(_ => isCostly))
      .toLeft(())
      .flatMap(_ =>
        merger(oldRows, within(difference.added), within(difference.removed), maxInDoubt))
      .map(increment(Refresh.Signed, None, _))
      .map(_.copy(newRows = Map(scan.table.id -> (() => difference.added))))
  }

  private def recomputed(reason: Option[String]): Increment = {
    val (regions, rows) = (changed.flatMap(_.region), oldRows)
    val inside = regions.map(_.inside(stored(plan))).reduceOption(Or).getOrElse(Literal(false))
    val outside = regions.map(_.outside(stored(rows))).foldLeft[Expression](Literal(true))(And)
    increment(Refresh.Partitions, reason, Union(Filter(inside, plan), Filter(outside, rows)))
  }

  private def whyNoRegion(scan: Changed): String =
    if (scan.how.region.isEverything) s"no partition of ${scan.table.id} is known to be unchanged"
    else s"no partition column of ${scan.table.id} reaches the view's columns"

  private lazy val untouched: Set[String] = files.partitions.filter(isUntouched()).map(_.name).toSet

  /** Those of the partitions that are written again. */
  private def oldRows: LogicalPlan = files.only(partition => !untouched(partition.name)).scan(spark)

  private def increment(method: String, reason: Option[String], rows: LogicalPlan): Increment = {
    val folders = old.folders.flatMap { folder =>
      val (stay, go) =
        files.partitions.filter(_.location == folder.location).partition(p => untouched(p.name))
      Some(DataFolder(folder.location, folder.except ++ go.map(_.name), stay.map(_.bytes).sum))
        .filter(_ => stay.nonEmpty)
    }
    Increment(method, reason, window.restrict(rows), folders)
  }

  /** Readers of the view's table find partitions in other folders only through the catalog. */
  private def isUntouched(): ViewPartition => Boolean = {
    val columns = stored(plan).filter(column => old.partitionBy.contains(column.name))
    val regions = changed.map(_.region.getOrElse(Region.Everywhere).onto(old.partitionBy.toSet))
    val bound = window.filter(columns)
    val canKeep = old.partitionBy.nonEmpty && old.data.exists(_.exactPartitions) &&
      old.folders.size < Increments.MaxFolders &&
      spark.sessionState.conf.manageFilesourcePartitions &&
      (bound.isDefined || window.bound == oldWindow.bound)
    val test = PartitionValues.test(regions.map(_.outside(columns)) ++ bound, files.partitionSchema)
    partition => canKeep && test(files.valuesOf(partition))
  }

  private def stored(rows: LogicalPlan): Seq[Attribute] =
    rows.output.zip(storedNames).map { case (column, name) => column.withName(name) }
}

private object Increments {

  /** At this many folders a refresh copies the view into one. */
  private val MaxFolders = 32

  /** The keys of that many groups are brought to the driver. */
  private val MaxInDoubt = 100000.0
}
