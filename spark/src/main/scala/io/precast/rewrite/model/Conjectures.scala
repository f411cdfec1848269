package io.precast.rewrite.model

import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, IsNotNull}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Window}

import io.precast.rewrite.logic.Facts

/** What would let a view answer more queries, if its tables' rows bore it out. */
private[precast] final class Conjectures(definition: ViewDefinition) {
  private val top = definition.shapes.head.block

  /** The block that the view's rows or groups are made from. */
  private val main = definition.shapes.find(_.isGrouped).fold(top)(_.block)

  /**
   * Columns of one table by which groups are formed that cannot be rolled up, as under HAVING. Such
   * groups are a query's only if the columns that the query lacks follow from the others.
   */
  def keysByTable: Seq[(String, Seq[String])] =
    main.inputs.flatMap(_.plan.flatMap(keysOf)).filter(_._2.size > 1).distinct

  /** Each table, with the foreign keys that its joins may follow. */
  def foreignKeys: Seq[(String, ForeignKey)] = for {
    child <- tablesOf(main)
    parent <- tablesOf(main) if parent.table != child.table && !isFiltered(parent)
    pairs = parent.output.flatMap(key => child.output.find(isEqual(main, _, key)).map(_ -> key))
    if pairs.nonEmpty
  } yield child.table ->
    ForeignKey(pairs.map(_._1.name), parent.table, pairs.map(_._2.name), notNull = true)

  private def keysOf(node: LogicalPlan): Seq[(String, Seq[String])] = {
    val keys = node match {
      case window: Window => Some(window.partitionSpec)
      case _ => GroupBy.of(node).map(_.keys.map(_._2))
    }
    for {
      values <- keys.toList
      block = Block.of(node.children.head)
      table <- tablesOf(block)
    } yield table.table ->
      table.output.filter(c => values.exists(v => isEqual(block, block.inline(v), c))).map(_.name)
  }

  private def isFiltered(table: TableLeaf): Boolean = main.predicates.exists {
    case IsNotNull(_: Attribute) => false
    case other => !Facts.Equality.is(other) && other.references.exists(table.outputSet.contains)
  }

  private def isEqual(block: Block, a: Expression, b: Expression): Boolean =
    block.facts.key(a) == block.facts.key(b)

  private def tablesOf(block: Block): Seq[TableLeaf] =
    block.inner.map(_.plan).collect { case table: TableLeaf => table }
}
