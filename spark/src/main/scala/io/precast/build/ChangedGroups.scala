package io.precast.build

import org.apache.spark.sql.catalyst.expressions.{Expression, In, Literal, Or}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.precast.source.SourceTable
import io.precast.store.RowDigest
import io.precast.view.Lineage

/**
 * The rows of a view that changes to its small tables can have touched. If an item moves from toys
 * to games, a view by category needs only those two categories computed again.
 *
 * @param tables
 *   each with the positions of the view's columns that carry its keys, and the changed buckets of those
 */
private[build] final class ChangedGroups private (tables: Map[String, (Seq[Int], Seq[Int])]) {
  def ids: Set[String] = tables.keySet

  /** Never NULL. `rows` has the definition's columns. */
  def contain(rows: LogicalPlan): Expression = tables.values
    .map { case (positions, buckets) =>
      In(RowDigests.bucketOf(positions.map(rows.output)), buckets.map(n => Literal(n.toLong)))
    }
    .reduce[Expression](Or)
}

private[build] object ChangedGroups {

  /**
   * Of those tables for which that leaves out at least half of the keys.
   *
   * @param digests
   *   by table, the one of the view's build and the one of now
   */
  def of(
      definition: LogicalPlan,
      digests: Map[String, (RowDigest, RowDigest)]): Option[ChangedGroups] = {
    val lineages = Lineage.of(definition)
    val tables = for {
      (table, (before, now)) <- digests if now.by.nonEmpty && now.by == before.by
      lineage <- lineages.find(own => SourceTable.of(own.leaf).exists(_.id == table))
      positions = now.by.flatMap(lineage.positions.get).map(_.head) if positions.size == now.by.size
      buckets = before.buckets.keySet ++ now.buckets.keySet
      changed = buckets.filter(bucket => before.buckets.get(bucket) != now.buckets.get(bucket))
      if changed.nonEmpty && changed.size * 2 <= buckets.size
    } yield table -> (positions -> changed.toVector.map(_.toInt).sorted)
    Some(tables).filter(_.nonEmpty).map(new ChangedGroups(_))
  }
}
