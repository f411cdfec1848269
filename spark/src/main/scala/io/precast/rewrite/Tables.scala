package io.precast.rewrite

import java.util.IdentityHashMap

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions.ExprId
import org.apache.spark.sql.catalyst.plans.logical.{LeafNode, LogicalPlan}

import io.precast.rewrite.Terms.Columns

/** The tables of one query. Asks the [[ViewSource]] about each only once. */
private[rewrite] final class Tables(source: ViewSource) {
  private val identities = new IdentityHashMap[LogicalPlan, Option[String]]
  private val tablesBeneath = new IdentityHashMap[LogicalPlan, Set[String]]
  private val foreignKeys = mutable.Map.empty[String, Seq[ForeignKey]]
  private val viewColumns = mutable.Set.empty[ExprId]

  private def cached[A](cache: IdentityHashMap[LogicalPlan, A], plan: LogicalPlan)(value: => A): A =
    Option(cache.get(plan)).getOrElse {
      val computed = value
      cache.put(plan, computed)
      computed
    }

  def identify(plan: LogicalPlan): Option[String] = plan match {
    case leaf: LeafNode if !leaf.output.exists(column => viewColumns(column.exprId)) =>
      cached(identities, leaf)(source.tableOf(leaf).toOption)
    case _ => None
  }

  /** Keeps a scan that a rewrite has added from being taken for a base table. */
  def addViewScan(scan: LogicalPlan): Unit =
    viewColumns ++= scan.collectLeaves().flatMap(_.output).map(_.exprId)

  /** The tables that a plan and its subqueries read. */
  def beneath(plan: LogicalPlan): Set[String] = cached(tablesBeneath, plan) {
    (plan.children ++ plan.subqueries).foldLeft(identify(plan).toSet)(_ ++ beneath(_))
  }

  def leaves(plan: LogicalPlan): Seq[LogicalPlan] =
    plan.collectWithSubqueries { case leaf if identify(leaf).isDefined => leaf }

  /** The view's column for each column of the query's leaf. */
  def columns(leaf: LogicalPlan, table: TableLeaf): Columns =
    leaf.output.flatMap { column =>
      table.byName.get(column.name).filter(Matcher.isSameColumn(_, column)).map(column.exprId -> _)
    }.toMap

  def foreignKeysOf(table: String): Seq[ForeignKey] =
    foreignKeys.getOrElseUpdate(table, source.foreignKeysOf(table))

  /** Those of a view's tables that are not among `read`, nor the target of one of its foreign keys. */
  def unexplained(viewTables: Set[String], read: Set[String]): Set[String] =
    if (viewTables.subsetOf(read)) Set.empty
    else viewTables -- read -- viewTables.flatMap(foreignKeysOf).map(_.parent)
}
