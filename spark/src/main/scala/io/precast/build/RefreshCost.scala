package io.precast.build

import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.{InnerLike, LeftSemi, RightOuter}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.internal.SQLConf

import io.precast.common.Rates
import io.precast.common.TableSize.{width, Compression}
import io.precast.source.{Slice, SourceTable}
import io.precast.view.UsedColumns

/**
 * Stands for some of a table's files while a refresh is chosen, so that only the chosen ones are listed.
 *
 * @param bytes
 *   their size
 */
private[build] final case class SomeFiles(leaf: LogicalPlan, bytes: Long)(find: () => Slice)
    extends LeafNode {
  override def output: Seq[Attribute] = leaf.output

  override protected def otherCopyArgs: Seq[AnyRef] = Seq(find)

  private lazy val scan = find().of(leaf)
}

private[build] object SomeFiles {
  def of(leaf: LogicalPlan, files: Slice): SomeFiles = SomeFiles(leaf, files.bytes)(() => files)

  def scanned(plan: LogicalPlan): LogicalPlan =
    plan.transformUp { case files: SomeFiles => files.scan }
}

/**
 * Estimates the processor nanoseconds of the ways to refresh one view. Filters are left out, as
 * every way has them.
 *
 * @param sizes
 *   of the tables
 */
private[build] final class RefreshCost(
    definition: LogicalPlan,
    sizes: Map[String, Long],
    rates: Rates) {
  import RefreshCost._

  private val used = UsedColumns.of(definition).flatMap(_._2).map(_.exprId).toSet

  /** @param plan some of the definition's rows, with [[SomeFiles]] in the place of tables */
  def of(plan: LogicalPlan): Double = {
    val flow = through(plan)
    flow.ns + flow.rows * rates.aggregateRowNs
  }

  /** Of reading the view's old rows and matching changes to them. */
  def ofOldRows(count: Double): Double =
    count * (rates.scanRowNs + rates.aggregateRowNs * ShuffleFactor)

  private def through(node: LogicalPlan): Flow = {
    val inputs = node.children.map(through)
    val own = (node, inputs) match {
      case (files: SomeFiles, _) => scan(files.leaf, files.bytes)
      case (leaf, Seq()) => scan(leaf, sizeOf(leaf))
      case (join: Join, Seq(left, right)) => joined(join, left, right)
      case (_: Union, _) =>
        Flow(inputs.map(_.rows).sum, inputs.map(_.whole).max, inputs.map(_.bytes).sum, 0)
      case (_: Aggregate | _: Distinct | _: Window, Seq(input)) =>
        input.copy(ns = input.rows * rates.aggregateRowNs)
      case _ => inputs.head.copy(ns = 0)
    }
    own.copy(ns = own.ns + (inputs ++ node.subqueries.map(through)).map(_.ns).sum)
  }

  private def sizeOf(leaf: LogicalPlan): Long =
    SourceTable.of(leaf).toOption.flatMap(table => sizes.get(table.id)).getOrElse(0L)

  private def scan(leaf: LogicalPlan, bytes: Long): Flow = {
    val rowBytes = width(leaf.output) * Compression
    val read = bytes * width(leaf.output.filter(c => used(c.exprId))) / width(leaf.output)
    val rows = bytes / rowBytes
    val whole = (sizeOf(leaf) / rowBytes).max(1)
    Flow(rows, whole, read, read * rates.scanByteNs + rows * rates.scanRowNs)
  }

  /** Each row of the larger side is taken to have one partner. */
  private def joined(join: Join, left: Flow, right: Flow): Flow = {
    val larger = if (left.whole >= right.whole) left else right
    val rows = join.joinType match {
      case _: InnerLike => larger.scaled((if (larger eq left) right else left).share)
      case LeftSemi => left.scaled(right.share.min(1))
      case RightOuter => right
      case _ => left
    }
    val isBroadcast = left.bytes.min(right.bytes) <= SQLConf.get.autoBroadcastJoinThreshold
    val perRow = rates.joinRowNs * (if (isBroadcast) 1 else ShuffleFactor)
    rows.copy(ns = (left.rows + right.rows) * perRow)
  }
}

private object RefreshCost {

  /** A guess at the time for a row that is shuffled over one that is not. */
  private val ShuffleFactor = 8

  /** @param whole the rows that there would be, were all files read */
  private final case class Flow(rows: Double, whole: Double, bytes: Double, ns: Double) {
    def share: Double = rows / whole

    def scaled(by: Double): Flow = copy(rows = rows * by, bytes = bytes * by)
  }
}
