package io.precast.rewrite

import scala.util.Try

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Filter, Join, LeafNode}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Window}
import org.apache.spark.sql.execution.datasources.{HadoopFsRelation, LogicalRelation}

/**
 * Estimates the work of one block with and without a view, in bytes: those read, and a charge for
 * each row that a scan, join or aggregate handles. It ignores filters that prune no partition, as
 * both plans have them.
 */
private[rewrite] final class Cost(plan: LogicalPlan, consumer: Consumer) {
  import Cost._

  private val aggregations = if (consumer.isInstanceOf[Consumer.Rows]) 0 else 1

  private lazy val columnsUsed = AttributeSet(
    consumer.reads.flatMap(_.references) ++ plan.flatMap(_.references))

  /** The work that a replacement takes away, if no table has fewer than `leastRows` rows. */
  def before(replacement: Replacement, leastRows: Double = 0): Double = {
    val nodes = replacement.covered.flatMap(_.plan.collect { case node => node })
    val scans = nodes.collect { case leaf: LeafNode =>
      val (bytes, share) = (size(leaf), prunedShare(leaf, plan))
      val rows = Try(leaf.stats.rowCount).toOption.flatten
        .fold(bytes / (width(leaf.output) * Compression))(_.toDouble)
      val read = width(leaf.output.filter(columnsUsed.contains)) / width(leaf.output)
      (bytes * share * read, rows.max(leastRows) * share)
    }
    val within = nodes.count {
      case _: Join | _: Aggregate | _: Window => true
      case _ => false
    }
    val operators = within + replacement.covered.size - 1 + replacement.joinsLeft + aggregations
    val rows = scans.map(_._2)
    scans.map(_._1).sum + BytesPerRow * (rows.sum + rows.max * operators)
  }

  /** The work that it adds, if `share` of the view is read. */
  def after(
      replacement: Replacement,
      view: View,
      columns: Seq[Attribute],
      share: Double): Double = {
    val read = width(replacement.columnsRead.map(columns)) / width(columns)
    val operators = 1 + replacement.joinsLeft + aggregations
    share * (view.bytes * read + BytesPerRow * view.rows * operators)
  }
}

private[rewrite] object Cost {
  private val BytesPerRow = 8.0

  /** A guess at stored over plain size, for tables whose row count is not known. */
  private val Compression = 0.25

  /** Spark gives a table of unknown size the largest long, which would drown every other term. */
  private val MaxBytes = 1e13

  private def width(columns: Seq[Attribute]): Double =
    columns.map(_.dataType.defaultSize).sum.max(1).toDouble

  private def partitioned(leaf: LogicalPlan): Option[HadoopFsRelation] = leaf match {
    case scan: LogicalRelation =>
      Some(scan.relation).collect {
        case files: HadoopFsRelation if files.partitionSchema.nonEmpty => files
      }
    case _ => None
  }

  private def listedBytes(files: HadoopFsRelation, filters: Seq[Expression]): Option[Double] =
    Try(files.location.listFiles(filters, Nil).flatMap(_.files).map(_.getLen).sum.toDouble).toOption

  def size(leaf: LogicalPlan): Double = {
    val stated = Try(leaf.stats.sizeInBytes.toDouble).getOrElse(MaxBytes)
    if (stated < MaxBytes) stated
    else partitioned(leaf).flatMap(listedBytes(_, Nil)).getOrElse(MaxBytes)
  }

  def partitionColumns(leaf: LogicalPlan): AttributeSet = AttributeSet(
    partitioned(leaf).toSeq.flatMap { files =>
      leaf.output.filter(column => files.partitionSchema.fieldNames.contains(column.name))
    })

  /** The share of a leaf's bytes in the partitions that the filters of `plan` let through. */
  def prunedShare(leaf: LogicalPlan, plan: LogicalPlan): Double = {
    val share = for {
      files <- partitioned(leaf)
      columns = partitionColumns(leaf)
      filters = plan
        .collect { case Filter(condition, _) => Terms.conjuncts(condition) }
        .flatten
        .filter(p => p.references.subsetOf(columns) && !SubqueryExpression.hasSubquery(p))
      if filters.nonEmpty
      kept <- listedBytes(files, filters)
    } yield (kept / size(leaf).max(1.0)).min(1.0)
    share.getOrElse(1.0)
  }
}
