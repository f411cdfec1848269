package io.precast.planning

import java.util.BitSet

import org.apache.spark.sql.catalyst.optimizer.{ColumnPruning, PushDownPredicates}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.datasources.LogicalRelation

import io.precast.common.Rates
import io.precast.rewrite.model.{ForeignKey, ViewDefinition}
import io.precast.source.{FolderList, Ledgers, SourceTable}
import io.precast.store.{ColumnUse, Dependency, KeyRecord, Link, ViewData, ViewRecord}
import io.precast.view.ViewFiles

/** A live view, with what this driver has worked out about it. */
private[planning] final class KnownView(
    val record: ViewRecord,
    val data: ViewData,
    val memo: Memo) {
  val name: String = record.name
  val tables: Set[String] = data.sources.map(_.table).toSet
  val optionalTables: Set[String] = data.optionalTables.toSet

  /** The foreign keys that its build found true. */
  val keys: Seq[KeyRecord] = data.keys.filter(_.broken.isEmpty)
}

private[planning] object KnownView {
  def foreignKeys(keys: Seq[KeyRecord], table: String): Seq[ForeignKey] = keys.collect {
    case key if key.table == table =>
      ForeignKey(key.columns, key.parent, key.parentColumns, key.notNull)
  }

  def dependencies(all: Seq[Dependency], table: String): Seq[(String, String)] =
    all.filter(_.table == table).map(dependency => dependency.from -> dependency.to)
}

/** Outlives states of the store for as long as a view keeps its data. */
private[planning] final class Memo(location: String) {
  val ledgers = new Ledgers(location)

  /** This driver's runs that read the view, or could have. */
  val runs = new RunHistory.Latest

  /** The listing of a view that has too many folders to list for each query. */
  @volatile var files: Option[ViewFiles] = None

  @volatile var definition: Option[Either[String, ViewDefinition]] = None

  /** Why, when by `System.nanoTime`, and for whom analysis last failed. The reason may pass. */
  @volatile var failure: Option[(String, Long, String)] = None
}

/**
 * The live views of one state of the store, as bit sets by table and column. A few operations on
 * them rule out most views, before any definition is analyzed.
 */
private[planning] final class ViewIndex(
    val link: Option[Link],
    val views: IndexedSeq[KnownView],
    val rates: Rates = Rates.Assumed) {
  private val byTable = bitsBy(_.tables)
  private val needing =
    bitsBy(view => view.tables -- view.optionalTables -- view.keys.filter(_.found).map(_.parent))
  private val reading = columnBits(_.read)
  private val filtering = columnBits(_.filtered).groupBy(_._1._1)

  private val listing = columnBits(_.values.keys.toList)
  private val keeping = bitsBy { view =>
    for {
      (table, use) <- view.data.columns.toList
      (column, values) <- use.values.toList
      value <- values
    } yield (table, column, value)
  }

  /** By table, the ranges that views keep of its columns. */
  private val ranging: Map[String, Seq[RangeIndex]] = (for {
    position <- views.indices
    (table, use) <- views(position).data.columns.toList
    (column, bounds) <- use.ranges
  } yield (table, column, use.filtered.contains(column)) -> (bounds -> position))
    .groupBy(_._1)
    .toVector
    .map { case ((table, column, isNeeded), all) =>
      table -> new RangeIndex(column, isNeeded, all.map(_._2))
    }
    .groupBy(_._1)
    .map { case (table, columns) => table -> columns.map(_._2) }

  /** Not by keys that were only found: most joins have one, and few views would be ruled out. */
  private val parentsOf: Map[String, Set[String]] =
    views.flatMap(_.keys).filterNot(_.found).groupBy(_.table).map { case (t, keys) =>
      t -> keys.map(_.parent).toSet
    }

  /** Views whose plan lost a table to the optimizer ask nothing of its columns. */
  private val scanning = bitsBy(_.data.columns.keys)

  /** A path stands for the table at it, unless a view reads that very path. */
  private val tableAt: Map[String, String] = (for {
    view <- views
    source <- view.data.sources
    path <- source.path if !byTable.contains(path)
  } yield path -> source.table).toMap

  /** The id under which the views know a table. */
  def known(table: String): String = tableAt.getOrElse(table, table)

  /** The plan with each list of folders as a part of their parent, if views read only that. */
  def withFoldersAsPartitions(plan: LogicalPlan): LogicalPlan = {
    def isRead(table: SourceTable) = over(Set(known(table.id))).exists {
      _.data.sources.exists(built => built.isNamed(table.id) && built.shape == table.shape)
    }
    val overParents = plan.transformUp {
      case leaf: LogicalRelation
          if SourceTable.of(leaf).exists(t => !byTable.contains(known(t.id))) =>
        FolderList.asPartitions(leaf, isRead).getOrElse(leaf)
    }
    if (overParents eq plan) plan else ColumnPruning(PushDownPredicates(overParents))
  }

  def recordedBytes(table: String): Option[Long] =
    over(Set(table)).flatMap(_.data.sources).filter(_.table == table).flatMap(_.bytes).headOption

  def over(tables: Set[String]): Seq[KnownView] = members(anyOf(tables.flatMap(byTable.get)))

  /**
   * The views that might replace some of a query's scans.
   *
   * @param scans
   *   how the query uses each scan, by table
   * @param wholeRowSets
   *   whether a view must hold all the rows that the query needs of a partition
   */
  def candidates(scans: Map[String, Seq[ColumnUse]], wholeRowSets: Boolean): Seq[KnownView] = {
    val result = anyOf(scans.keys.flatMap(byTable.get))
    val parents = scans.keySet.flatMap(parentsOf.getOrElse(_, Nil))
    if (!result.isEmpty && parents.isEmpty) {
      needing.foreach { case (table, bits) => if (!scans.contains(table)) result.andNot(bits) }
    }
    for ((table, uses) <- scans if !parents(table); bits <- scanning.get(table)) {
      val unfit = anyOf(Seq(bits))
      uses.foreach(use => unfit.andNot(fitting(table, use, wholeRowSets)))
      result.andNot(unfit)
    }
    members(result)
  }

  private def fitting(table: String, scan: ColumnUse, wholeRowSets: Boolean): BitSet = {
    val result = anyOf(scanning.get(table).toList)
    scan.read.foreach(column => result.and(reading.getOrElse(table -> column, new BitSet)))
    if (wholeRowSets) {
      filtering.getOrElse(table, Map.empty[(String, String), BitSet]).foreach {
        case ((_, column), bits) => if (!scan.filtered.contains(column)) result.andNot(bits)
      }
      for ((column, values) <- scan.values; bits <- listing.get(table -> column)) {
        val lacking = anyOf(Seq(bits))
        lacking.andNot(anyOf(values.flatMap(value => keeping.get((table, column, value)))))
        result.andNot(lacking)
      }
      if (!result.isEmpty) ranging.getOrElse(table, Nil).foreach(_.ruleOut(scan, result))
    }
    result
  }

  private def columnBits(columns: ColumnUse => Seq[String]): Map[(String, String), BitSet] =
    bitsBy(_.data.columns.toList.flatMap { case (table, use) => columns(use).map(table -> _) })

  private def bitsBy[K](keys: KnownView => Iterable[K]): Map[K, BitSet] = {
    val sets = scala.collection.mutable.Map.empty[K, BitSet]
    for (position <- views.indices; key <- keys(views(position))) {
      sets.getOrElseUpdate(key, new BitSet).set(position)
    }
    sets.toMap
  }

  private def anyOf(sets: Iterable[BitSet]): BitSet = {
    val union = new BitSet
    sets.foreach(union.or)
    union
  }

  private def members(set: BitSet): Seq[KnownView] = set.stream.toArray.toVector.map(views)
}
