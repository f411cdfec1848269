package io.precast.rewrite.cost

import scala.util.Try

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Join, LeafNode}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Window}

import io.precast.common.Digest
import io.precast.common.TableSize.{width, Compression}
import io.precast.rewrite.matching.{Consumer, Replacement}
import io.precast.rewrite.model.{AsBuilt, Estimate, NormalForm, Scan, Sizes, Tables, View}

/**
 * Estimates the processor nanoseconds of one block with and without a view, from the bytes read and
 * the rows that each scan, join, aggregate or window handles. It ignores filters that prune no
 * partition, as both plans have them.
 */
private[rewrite] final class Cost(plan: LogicalPlan, consumer: Consumer, tables: Tables) {
  import Cost._
  import tables.rates

  private val isAggregated = !consumer.isInstanceOf[Consumer.Rows]

  private lazy val columnsUsed = AttributeSet(
    consumer.reads.flatMap(_.references) ++ plan.flatMap(_.references))

  private lazy val scans = Scan.all(plan)

  private def scanOf(leaf: LogicalPlan): Scan =
    scans.find(_.leaf eq leaf).getOrElse(Scan(leaf, Nil))

  /** The work that a replacement takes away, if no table has fewer than `leastRows` rows. */
  def before(
      replacement: Replacement,
      leastRows: Double = 0,
      compression: Double = Compression): Double = {
    val nodes =
      replacement.covered.filterNot(_.isGenerator).flatMap(_.plan.collect { case node => node })
    // A patched table's other rows are still joined to the rest, so only its own scan is saved.
    val patched = nodes.collect { case built: AsBuilt => built.leaf -> built.bytes }
    def whole = nodes.collect { case leaf: LeafNode => leaf -> tables.bytesRead(scanOf(leaf)) }
    val reads = (if (patched.nonEmpty) patched else whole).map { case (leaf, bytesRead) =>
      val bytes = tables.size(leaf).max(bytesRead)
      val share = if (bytes == 0) 1.0 else bytesRead / bytes
      val rows = Try(leaf.stats.rowCount).toOption.flatten
        .fold(bytes / (width(leaf.output) * compression))(_.toDouble)
      val read = width(leaf.output.filter(columnsUsed.contains)) / width(leaf.output)
      (bytes * share * read, rows.max(leastRows) * share)
    }
    val within = nodes.collect {
      case _: Join => rates.joinRowNs
      case _: Aggregate => rates.aggregateRowNs
      case _: Window => rates.windowRowNs
    }
    val perRow =
      within.sum + (replacement.covered.size - 1) * rates.joinRowNs + perRowAbove(replacement)
    val rows = reads.map(_._2)
    reads.map(_._1).sum * rates.scanByteNs + rows.sum * rates.scanRowNs + rows.max * perRow
  }

  /** What both plans do with each row. */
  private def perRowAbove(replacement: Replacement): Double =
    replacement.joinsLeft * rates.joinRowNs + (if (isAggregated) rates.aggregateRowNs else 0)

  /** The same for a witness and for the queries that it stands for, however each is spelled. */
  def blockKey(replacement: Replacement): String = Digest.short(
    Seq(
      tables.beneath(plan).toSeq.sorted.mkString(" "),
      replacement.columnsPassed.mkString(" "),
      replacement.columnsTested.mkString(" "),
      isAggregated.toString))

  /** Compares the block with `rewritten`, which reads the view through `scan`. */
  def estimate(
      replacement: Replacement,
      view: View,
      columns: Seq[Attribute],
      rewritten: LogicalPlan,
      scan: LogicalPlan): Estimate = {
    val share = scan.collectLeaves().filter(Sizes.partitionColumns(_).nonEmpty) match {
      case Seq(leaf) => Sizes.prunedShare(leaf, NormalForm.finish(rewritten))
      case _ => 1.0
    }
    val isOverOneTable =
      replacement.covered.filterNot(_.isGenerator).flatMap(_.plan.collectLeaves()).size == 1
    val leastRows = if (isOverOneTable) view.rows.toDouble else 0
    val (plainNs, viewNs) =
      (before(replacement, leastRows), after(replacement, view, columns, share))
    // A copy of a table must not look good just because the table's rows were guessed too many.
    val isCopy = isOverOneTable && !replacement.isGrouped
    val surelyNs = if (isCopy) before(replacement, leastRows, compression = 1) else plainNs
    Estimate(blockKey(replacement), plainNs, viewNs, isClear = viewNs * ClearFactor <= surelyNs)
  }

  /** The work that it adds, if `share` of the view is read. */
  def after(
      replacement: Replacement,
      view: View,
      columns: Seq[Attribute],
      share: Double): Double = {
    val read = width(replacement.columnsRead.map(columns)) / width(columns)
    val perRow = rates.scanRowNs + perRowAbove(replacement)
    share * (view.bytes * read * rates.scanByteNs + view.rows * perRow)
  }
}

private[rewrite] object Cost {
  private val ClearFactor = 2
}
