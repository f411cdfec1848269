package io.precast.build

import org.apache.spark.sql.catalyst.expressions.{And, Attribute, Expression, Literal, Not, Or}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, Join, LocalRelation, LogicalPlan, Union}

import io.precast.common.{Rates, Renamed, Setting, Settings}
import io.precast.functions.Types
import io.precast.source.{Changes, FileDifference, PartitionValues, Region, Slice, SourceTable}
import io.precast.store.{DataFolder, Refresh, ViewRecord}
import io.precast.view.{
  Crown,
  Definition,
  Lineage,
  RollingWindow,
  UsedColumns,
  ViewFiles,
  ViewPartition
}

/**
 * A refresh that reuses a view's data.
 *
 * @param rows
 *   what is written, with the definition's columns
 * @param kept
 *   what stays where it is
 * @param newRows
 *   for each table that changed, rows among which are all that it did not have before
 * @param costShare
 *   its estimated cost over that of the next method, if that decided for it
 * @param reloaded
 *   the tables that have other files, and the same rows as far as the view reads them
 * @param endsInShuffle
 *   whether Spark gathers its rows into few tasks anyway
 */
private[build] final case class Increment(
    method: String,
    reason: Option[String],
    rows: LogicalPlan,
    kept: Seq[DataFolder],
    newRows: Map[String, () => Slice] = Map.empty,
    costShare: Option[Double] = None,
    reloaded: Set[String] = Set.empty,
    endsInShuffle: Boolean = false)

/**
 * A view's tables, as a refresh finds them.
 *
 * @param changes
 *   by table, for those that changed
 * @param sizes
 *   of all of them
 * @param netOf
 *   for a leaf and its used columns, the rows that its table lost and gained, if other views need them too
 */
private[build] final case class FoundTables(
    changes: Map[String, Changes],
    sizes: Map[String, Long],
    differenceOf: SourceTable => Option[FileDifference],
    netOf: (SourceTable, FileDifference, LogicalPlan, Seq[Attribute]) => Option[(Slice, Slice)])

/**
 * Works out how to bring a view up to date without reading all of its tables.
 *
 * @param definition
 *   with its hidden columns, over the tables as they are now
 * @param groups
 *   the rows that are computed again, for changes beside those of `found`
 */
private[build] final class Increments(
    old: ViewRecord,
    files: ViewFiles,
    definition: Definition,
    window: RollingWindow,
    found: FoundTables,
    groups: Option[ChangedGroups],
    rates: Rates) {
  import found.{changes, sizes}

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
  }

  private val changed = for {
    lineage <- Lineage.of(plan)
    table <- SourceTable.of(lineage.leaf).toSeq if changes.contains(table.id)
  } yield new Changed(table, lineage)

  /** The cheapest way, or why there is none. May read the changed files to find out. */
  def best: Either[String, Increment] =
    if (!window.liesWithin(oldWindow, plan.output)) Left("its window now starts earlier")
    else if (changed.isEmpty) Right(recomputed(None))
    else {
      merged.left.flatMap { whyNot =>
        changed
          .find(_.region.isEmpty)
          .map(scan => s"$whyNot, and ${whyNoRegion(scan)}")
          .toLeft(recomputed(Some(whyNot)))
      }
    }

  private def merged: Either[String, Increment] = {
    val whatChanged = changed match {
      case Seq(scan) => scan.how.appended.left.toOption.map(how => s"in ${scan.table.id} $how")
      case _ if changes.size == 1 => Some(s"the view reads ${changes.keys.mkString} more than once")
      case _ => Some(s"several tables changed (${changes.keys.toList.sorted.mkString(", ")})")
    }
    Merger.of(plan).left.map(whatChanged.getOrElse(_)).flatMap { merger =>
      val attempt = appended(merger).fold(fromDifferences(merger))(Right(_)).left.map { more =>
        (whatChanged ++ more).reduceOption(_ + ", " + _).getOrElse(Merger.TooComplex)
      }
      val regroups = groups.isEmpty && merger.crown.exists(_.isInstanceOf[Crown.Groups])
      attempt.map(_.copy(endsInShuffle = regroups))
    }
  }

  /** The usual load: its rows need no others of their table, and cost no more than they must. */
  private def appended(merger: Merger): Option[Increment] = for {
    scan <- changed.headOption if changed.size == 1
    rows <- scan.how.appended.toOption
    change <- changeOf(merger) { (leaf, _) =>
      RowChange.ofTable(LocalRelation(leaf.output), None, Some(SomeFiles.of(leaf, rows)))
    } if change.removed.isEmpty
  } yield mergedWith(merger, change)

  private def mergedWith(merger: Merger, change: RowChange): Increment =
    increment(Refresh.Merge, None, merger.merge(Union(over(merger, change.added), oldRows)))

  /** On the left, what more there is to say of why not. */
  private def fromDifferences(merger: Merger): Either[Option[String], Increment] = {
    val fits = signedShare > 0 &&
      changeOf(merger)((leaf, _) => RowChange.ofTable(leaf, Some(leaf), Some(leaf))).isDefined
    val tables = changed.map(_.table).filter(_ => fits).groupBy(_.id)
    val differences: Map[String, FileDifference] =
      tables.flatMap { case (id, scans) => found.differenceOf(scans.head).map(id -> _) }
    val change = Some(differences).filter(_.size == changes.size).flatMap { _ =>
      changeOf(merger)((leaf, table) => ofFiles(leaf, differences(table), sizes(table)))
    }
    val newRows = differences.map { case (table, files) =>
      table -> (() => files.added.getOrElse(Slice(0, leaf => LocalRelation(leaf.output))))
    }
    change.toRight(None).flatMap { change =>
      val share = costShare(merger, change, differences)
      val step = objection(share).toLeft(()).flatMap { _ =>
        if (change.removed.isEmpty) Right(mergedWith(merger, change)) else signed(merger, change)
      }
      step.map(_.copy(newRows = newRows, costShare = Some(share))).left.map(Some(_))
    }
  }

  private def ofFiles(leaf: LogicalPlan, files: FileDifference, tableBytes: Long): RowChange = {
    val keptBytes = (tableBytes - files.added.fold(0L)(_.bytes)).max(0L)
    // Rows that were only copied are in none of the three then, which a second changed scan would miss.
    lazy val net =
      Some(changed).collect { case Seq(only) if !testsFloats => only.table }.flatMap { table =>
        val used = UsedColumns.of(plan).flatMap(_._2).map(_.exprId).toSet
        found.netOf(table, files, leaf, leaf.output.filter(column => used(column.exprId)))
      }
    def side(all: Option[Slice], own: ((Slice, Slice)) => Slice) =
      all.map(rows => SomeFiles(leaf, rows.bytes)(() => net.fold(rows)(own)))
    RowChange
      .ofTable(
        SomeFiles(leaf, keptBytes)(() => files.kept),
        files.removed.map(SomeFiles.of(leaf, _)),
        None)
      .copy(removed = side(files.removed, _._1), added = side(files.added, _._2))
  }

  /** A reader's own filter can miss -0.0 or NaN, so what is taken out must pass the filter that the build's rows did. */
  private def testsFloats: Boolean = plan.exists {
    case node @ (_: Filter | _: Join) => node.references.exists(c => Types.isInexact(c.dataType))
    case _ => false
  }

  private def changeOf(merger: Merger)(
      ofTable: (LogicalPlan, String) => RowChange): Option[RowChange] = {
    def changedTable(leaf: LogicalPlan) =
      SourceTable.of(leaf).toOption.map(_.id).filter(changes.contains)
    // A subquery's result may reach any row, and that of the crown's own lies outside its input.
    if (plan.subqueriesAll.flatMap(_.collectLeaves()).exists(changedTable(_).isDefined)) None
    else {
      val ofLeaf = (leaf: LogicalPlan) => changedTable(leaf).map(ofTable(leaf, _))
      RowChange.of(merger.input, Function.unlift(ofLeaf))
    }
  }

  private def over(merger: Merger, rows: Option[LogicalPlan]): LogicalPlan =
    merger.over(rows.map(SomeFiles.scanned))

  private def costShare(
      merger: Merger,
      change: RowChange,
      differences: Map[String, FileDifference]): Double = {
    val cost = new RefreshCost(plan, sizes, rates)
    val byPartitions = changed.filter(scan => changed.size == 1 && scan.region.isDefined)
    val next = byPartitions.foldLeft(merger.input) { (input, scan) =>
      val bytes = differences(scan.table.id).bytesAround(scan.carried.map(_._1).toSet)
      input.transformUp {
        case leaf if leaf eq scan.lineage.leaf => SomeFiles.of(leaf, Slice(bytes, identity))
      }
    }
    val rewritten = files.only(partition => !untouched(partition.name)).bytes
    val oldCount = old.rows.getOrElse(0L).toDouble * rewritten / files.bytes.max(1L)
    val own = (change.removed ++ change.added).map(cost.of).sum + cost.ofOldRows(oldCount)
    own / cost.of(next).max(1)
  }

  private def objection(share: Double): Option[String] =
    if (share > signedShare) Some("reading its changed files would cost too much")
    else if (Setbacks.forbid(old, share)) Some("reading so many changed files was slower before")
    else None

  private def signed(merger: Merger, change: RowChange): Either[String, Increment] = {
    val signedMerger = new SignedMerger(spark, merger)
    // A compaction may have moved rows of partitions that stay where they are.
    def within(side: Option[LogicalPlan]) = {
      val rows = outsideGroups(window.restrict(over(merger, side)))
      if (changed.exists(_.region.isEmpty)) rows else Filter(inRegions(rows), rows)
    }
    val maxInDoubt = (signedShare * old.rows.getOrElse(0L)).min(Increments.MaxInDoubt).toInt
    signedMerger.obstacle
      .toLeft(())
      .flatMap(_ => signedMerger(oldRows, within(change.added), within(change.removed), maxInDoubt))
      .map(increment(Refresh.Signed, None, _))
  }

  private def inRegions(rows: LogicalPlan): Expression =
    changed.flatMap(_.region).map(_.inside(stored(rows))).reduceOption(Or).getOrElse(Literal(false))

  private def recomputed(reason: Option[String]): Increment = {
    val (regions, rows) = (changed.flatMap(_.region), oldRows)
    val outside = regions.map(_.outside(stored(rows))).foldLeft[Expression](Literal(true))(And)
    val both = Union(Filter(inRegions(plan), plan), Filter(outside, rows))
    increment(Refresh.Partitions, reason, both)
  }

  private def whyNoRegion(scan: Changed): String =
    if (scan.how.region.isEverything) s"no partition of ${scan.table.id} is known to be unchanged"
    else s"no partition column of ${scan.table.id} reaches the view's columns"

  private lazy val untouched: Set[String] = files.partitions.filter(isUntouched()).map(_.name).toSet

  /** Those of the partitions that are written again. */
  private def oldRows: LogicalPlan =
    outsideGroups(files.only(partition => !untouched(partition.name)).scan(spark))

  private def outsideGroups(rows: LogicalPlan): LogicalPlan =
    groups.fold(rows)(some => Filter(Not(some.contain(rows)), rows))

  private def increment(method: String, reason: Option[String], rows: LogicalPlan): Increment = {
    val folders = old.folders.flatMap { folder =>
      val (stay, go) =
        files.partitions.filter(_.location == folder.location).partition(p => untouched(p.name))
      Some(DataFolder(folder.location, folder.except ++ go.map(_.name), stay.map(_.bytes).sum))
        .filter(_ => stay.nonEmpty)
    }
    groups.fold(Increment(method, reason, window.restrict(rows), folders)) { some =>
      val all = Union(Filter(some.contain(plan), plan), Renamed(outsideGroups(rows)))
      val others = if (changed.isEmpty) "" else s"; the other groups by $method"
      val why = s"rows of ${some.ids.toList.sorted.mkString(", ")} changed$others"
      Increment(Refresh.Groups, Some(why), window.restrict(all), folders)
    }
  }

  /** Readers of the view's table find partitions in other folders only through the catalog. */
  private def isUntouched(): ViewPartition => Boolean = {
    val columns = stored(plan).filter(column => old.partitionBy.contains(column.name))
    val regions = changed.map(_.region.getOrElse(Region.Everywhere).onto(old.partitionBy.toSet))
    val bound = window.filter(columns)
    val canKeep = old.partitionBy.nonEmpty && old.data.exists(_.exactPartitions) &&
      groups.isEmpty && old.folders.size < Increments.MaxFolders &&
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
