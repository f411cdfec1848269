package io.precast.rewrite.model

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.precast.common.Rates

/** What the rewriter needs to know about tables and views. One instance serves one planning. */
private[precast] trait ViewSource {

  /**
   * The identity of the table that a plan leaf reads, or why the leaf is not supported. Leaves of
   * one identity must hold the same rows, unless [[View.unusable]] says otherwise. Leaves inside
   * subqueries arrive fully optimized, so their partitions and nested columns may be pruned.
   */
  def tableOf(leaf: LogicalPlan): Either[String, String]

  /** The columns of a leaf by which Spark may skip its files unread. */
  def partitionColumns(leaf: LogicalPlan): Seq[String]

  /** The views that read at least one of these tables. */
  def viewsOver(tables: Set[String]): Seq[View]

  /** The size of the partitions that a scan reads, if it is known without a listing of its own. */
  def bytesRead(scan: Scan): Option[Long]

  /** The size of a table when a view was built from it, for one without statistics. */
  def recordedBytes(table: String): Option[Long]

  def rates: Rates = Rates.Assumed
}

/** A materialized view. Only `name` and `tables` need be cheap: the rest is asked on demand. */
private[precast] trait View {
  def name: String

  /** The identities of the tables that it reads. */
  def tables: Set[String]

  /** [[ViewDefinition.optionalTables]], which must be cheap too. */
  def optionalTables: Set[String]

  /** [[ViewDefinition.of]] its analyzed query. Costly to make, so keep it with the view. */
  def definition: Either[String, ViewDefinition]

  /** The foreign keys between its tables that were true of the rows that it was built from. */
  def foreignKeysOf(table: String): Seq[ForeignKey]

  /** The pairs of a table's columns of which the first decided the second, in those rows. */
  def dependenciesIn(table: String): Seq[(String, String)]

  /** Says how a key that was declared is false. */
  def brokenKey: Option[String]

  /** A scan of its data with new expression ids: the definition's columns first, in their order. */
  def scan(): LogicalPlan

  def bytes: Long

  def rows: Long

  /**
   * Why it may not be used now (stale, disabled, other settings), if so. Asked only after a match.
   *
   * @param replaced
   *   the query's own scans that the view would stand in for.
   */
  def unusable(replaced: Seq[Scan]): Option[String]

  /** The last word on a use that passed the cost check: why not, or else the figures for it. */
  def admit(estimate: Estimate): Either[String, String] = Right(estimate.description)

  /** The ways to make up for what changed in the rows that a scan reads, best first. */
  def patches(scan: Scan): Seq[Patch]

  /** Another way, for a table that keeps its old files. It reads metadata, so ask last. */
  def replacedRows(scan: Scan): Option[ReplacedRows] = None

  /** What EXPLAIN REWRITE must say of a use that `unusable` allowed. */
  def caveat: Option[String]
}

/**
 * Says that each row whose `columns` are not NULL has exactly one row in `parent` with equal
 * `parentColumns`, and, if `notNull`, that `columns` are never NULL.
 */
private[precast] final case class ForeignKey(
    columns: Seq[String],
    parent: String,
    parentColumns: Seq[String],
    notNull: Boolean
)

/**
 * A row of EXPLAIN REWRITE.
 *
 * @param nearness
 *   ranks the views that were tried by how far they got. It is 0 for the others.
 */
private[precast] final case class Decision(
    view: String,
    used: Boolean,
    reason: String,
    nearness: Int = 0)

private[precast] object Decision {
  val Unrelated: String = "the query reads none of its tables"
}

/**
 * The plan to run, which is the given one if `used` is empty, and a decision for each view.
 *
 * @param blocks
 *   by the name of each used view, the [[Estimate.block]] of each place that reads it
 */
private[precast] final case class Rewrite(
    plan: LogicalPlan,
    used: Seq[View],
    decisions: Seq[Decision],
    blocks: Map[String, Seq[String]] = Map.empty
)
