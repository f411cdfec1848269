package io.precast.planning

import scala.collection.mutable

import org.apache.hadoop.conf.Configuration
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeReference, Expression, ExprId}
import org.apache.spark.sql.catalyst.plans.logical.{Filter, LeafNode, LogicalPlan}
import org.apache.spark.sql.execution.datasources.LogicalRelation

import io.precast.rewrite.model.{Patch, ReplacedRows, Scan}
import io.precast.source._
import io.precast.store.SourceRecord

/**
 * Compares what builds scanned with what one query would read. Looks at each table once for each
 * set of partition filters. A result on the left says why the answer is unknown.
 */
private[planning] final class Freshness(
    spark: SparkSession,
    index: ViewIndex,
    plan: LogicalPlan,
    moment: Moment,
    deadline: Deadline,
    conf: () => Configuration) {
  private lazy val pruning = new Pruning(plan)
  private val looks = mutable.Map.empty[(Any, Reading), Either[String, Look]]
  private val looksByLeaf = mutable.Map.empty[(Any, Seq[Attribute]), Look]

  /** One table's state, and what has been worked out from it. */
  private final class Look(val table: SourceTable, val state: TableState) {
    private val known = mutable.Map.empty[SourceRecord, Either[String, Changes]]

    /** The views that were compared with it. */
    val views: mutable.Set[KnownView] = mutable.Set.empty

    /** The old files that a plan with one of them may read. */
    val differences: mutable.Buffer[(KnownView, FileDifference)] = mutable.Buffer.empty

    lazy val bytesRead: Option[Long] =
      if (state.snapshot.isEmpty) state.bytesRead else read(state.bytesRead).toOption.flatten

    def read[T](body: => T): Either[String, T] = deadline.read(s"the files of ${table.id}")(body)

    def isStillRead(view: KnownView, ranBefore: Boolean): Boolean =
      state.isStillRead(ranBefore) && differences.filter(_._1 == view).forall(_._2.isDependable)

    def changesSince(built: SourceRecord, view: KnownView): Either[String, Changes] = {
      views += view
      known.getOrElseUpdate(
        built,
        read {
          if (!state.matchesStorage) Changes.unknown("Spark's listing of it is out of date")
          else state.changesSince(built, view.memo.ledgers.of(built, conf()))
        }
      )
    }
  }

  /**
   * Each of a view's sources with each scan that it stands in for. A source without one was joined
   * along a key that the build checked, so it neither added nor removed a row.
   */
  def pair(view: KnownView, replaced: Seq[Scan]): Seq[(SourceRecord, Scan)] =
    for (source <- view.data.sources; scan <- replaced if reads(source, scan)) yield source -> scan

  /** Why the scan does not read the table that was built from, whatever its rows. */
  def otherTable(view: KnownView, built: SourceRecord, scan: Scan): Option[String] =
    SourceTable.of(scan.leaf) match {
      case Right(table) if !built.isNamed(table.id) =>
        Some(s"${built.table} now means another table")
      case Right(table) if table.shape != built.shape =>
        val words = deadline.read(s"the record of ${view.name}") {
          view.memo.ledgers.otherLayout(built, table, conf())
        }
        Some(words.merge)
      case other => other.left.toOption
    }

  /** The changes that the scan's filters do not rule out. */
  def changes(view: KnownView, built: SourceRecord, scan: Scan): Either[String, Changes] =
    if (scan.asBuilt) {
      Right(Changes.NoRows)
    } else {
      lookAt(scan).flatMap(_.changesSince(built, view)).map { all =>
        val seen = all.region.cells.filterNot(cell => skips(scan, Region(Seq(cell))))
        all.copy(region = Region(seen))
      }
    }

  /** The appended rows if that is all that changed, then ever coarser sets of partitions. */
  def patches(view: KnownView, scan: Scan): Seq[Patch] = for {
    built <- view.data.sources if reads(built, scan) && otherTable(view, built, scan).isEmpty
    look <- lookAt(scan).toSeq
    changed <- changes(view, built, scan).toSeq if !changed.isEmpty
    patch <- appended(look, scan, changed) ++ partitions(look, scan, changed)
  } yield patch

  def replacedRows(view: KnownView, scan: Scan): Option[ReplacedRows] = for {
    built <- view.data.sources.find(one => reads(one, scan) && otherTable(view, one, scan).isEmpty)
    look <- lookAt(scan).toOption
    if look.table.keepsOldFiles && changes(view, built, scan).exists(!_.isEmpty)
    all <- look.read(look.state.differenceFrom(built, None)).toOption.flatten
    files = all.skipping(cell => skips(scan, Region(Seq(cell))))
    if look.read(files.isDependable).contains(true)
  } yield {
    look.differences += view -> files
    ReplacedRows(
      files.removed.map(_.of(scan.leaf)),
      files.added.map(_.of(scan.leaf)),
      (files.removed ++ files.added).map(_.bytes).sum,
      s"the changed files of ${look.table.id} are read as they were and as they are"
    )
  }

  def bytesRead(scan: Scan): Option[Long] = lookAt(scan).toOption.flatMap(_.bytesRead)

  /** Why what was found for a view no longer holds, now that the query is about to run. */
  def objectionAtRun(view: KnownView, now: Deadline, ranBefore: Boolean): Option[String] =
    looks.values.iterator
      .collect { case Right(look) if look.views(view) => look }
      .map { look =>
        now.read(s"the files of ${look.table.id}")(look.isStillRead(view, ranBefore)).flatMap {
          Either.cond(_, (), s"${look.table.id} changed after the query was planned")
        }
      }
      .collectFirst { case Left(reason) => reason }

  /** The plain plan, with its tables as Spark's optimizer would have fixed them just now. */
  def asPlanned(plain: LogicalPlan): LogicalPlan = plain.transformUp { case leaf: LeafNode =>
    looksByLeaf
      .get(relationOf(leaf) -> leaf.output)
      .fold[LogicalPlan](leaf)(_.state.asPlanned(leaf))
  }

  private def appended(look: Look, scan: Scan, changed: Changes): Seq[Patch] =
    changed.appended.toSeq.map { rows =>
      val description = s"the rows appended to ${look.table.id} are read from the table"
      Patch(None, rows.of(scan.leaf), rows.bytes, description)
    }

  private def partitions(look: Look, scan: Scan, changed: Changes): Seq[Patch] = {
    val columns = scan.leaf.output
    val present = look.table.partitionColumns.filter(name => columns.exists(_.name == name))
    for {
      region <- changed.region.outlines(present)
      (inside, outside) = (region.inside(columns), region.outside(columns))
      if !scan.skips(outside, inside)
    } yield {
      val rows = look.state.slice(region, changed)
      val description = s"the changed partitions of ${look.table.id} are read from the table"
      Patch(Some(outside), Filter(inside, rows.of(scan.leaf)), rows.bytes, description)
    }
  }

  private def skips(scan: Scan, region: Region): Boolean = scan.filters.nonEmpty && {
    val columns = scan.leaf.output
    val known = region.onto(columns.map(_.name).toSet)
    !known.isEverything && scan.skips(known.inside(columns), known.outside(columns))
  }

  private def reads(source: SourceRecord, scan: Scan): Boolean =
    SourceTable.of(scan.leaf).exists(table => index.known(table.id) == source.table)

  private def lookAt(scan: Scan): Either[String, Look] =
    SourceTable.of(scan.leaf).flatMap { table =>
      val partitioning = scan.leaf.output.filter(c => table.partitionColumns.contains(c.name))
      // With ids by position, the scans of a self-join share a look.
      val columns = partitioning.map { column =>
        val id = ExprId(table.partitionColumns.indexOf(column.name).toLong)
        column.exprId -> AttributeReference(column.name, column.dataType)(id)
      }.toMap
      def onPartitions(filters: Seq[Expression]) = filters
        .filter(_.references.forall(column => columns.contains(column.exprId)))
        .map(_.transform { case column: Attribute => columns(column.exprId) })
      val reading =
        Reading(
          onPartitions(scan.filters),
          onPartitions(pruning.of(scan.leaf, partitioning)),
          moment)
      val relation = relationOf(scan.leaf)
      val look = looks.getOrElseUpdate(
        relation -> reading,
        deadline.read(s"the files of ${table.id}") {
          new Look(table, table.state(spark, conf(), reading))
        })
      look.foreach(looksByLeaf(relation -> scan.leaf.output) = _)
      look
    }

  private def relationOf(leaf: LogicalPlan): Any = new Freshness.Same(leaf match {
    case files: LogicalRelation => files.relation
    case other => other
  })
}

private object Freshness {

  /** Relations that are equal may still hold different listings. */
  private final class Same(val value: AnyRef) {
    override def equals(other: Any): Boolean = other match {
      case same: Same => same.value eq value
      case _ => false
    }

    override def hashCode(): Int = System.identityHashCode(value)
  }
}
