package io.precast.source

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions.{
  Alias,
  Attribute,
  EqualTo,
  Expression,
  ExprId,
  In,
  IsNotNull,
  Literal,
  PredicateHelper
}
import org.apache.spark.sql.catalyst.plans.InnerLike
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Filter, Join, LogicalPlan, Project}
import org.apache.spark.sql.types.{DateType, IntegerType, LongType, ShortType, StringType}

import io.precast.store.{Bounds, ColumnUse}

/**
 * Which columns of its tables an optimized plan reads and filters on. A view can replace a scan
 * only if it reads all that the query reads there, filters on nothing else, and keeps the values that
 * the query asks for. Each side errs towards passing that test, which only spares the matcher
 * hopeless work.
 */
private[precast] object ColumnUses extends PredicateHelper {

  /** For each table: what any of its scans may read, and what all of them surely filter on. */
  def ofView(optimized: LogicalPlan): Map[String, ColumnUse] = {
    val plans = optimized +: optimized.subqueriesAll
    val nodes = plans.flatMap(_.collect { case node => node })
    val passedOn = plans ++ nodes.flatMap {
      case _: Project | _: Aggregate | _: Filter | _: Join => Nil
      case other => other.children
    }
    val read = idsIn(expressionsAbove(nodes) ++ passedOn.flatMap(_.output))
    val filtered = idsIn(nodes.flatMap {
      case filter: Filter if filter.child.children.isEmpty =>
        // A condition on several columns may follow from one on only some of them.
        splitConjunctivePredicates(filter.condition)
          .filter(conjunct => conjunct.references.size == 1 && !conjunct.isInstanceOf[IsNotNull])
      case _ => Nil
    })
    scans(nodes).groupBy(_._1.id).map { case (table, leaves) =>
      // Other partitions than the view's can still be read from the table.
      val filters = leaves.map { case (source, leaf) =>
        names(leaf, filtered).filterNot(source.partitionColumns.contains)
      }
      val columns = leaves.flatMap(scan => names(scan._2, read)).distinct
      val always = filters.reduce(_ intersect _)
      val lists = leaves.map(scan => listedValues(scan._2, nodes))
      val values = always.filter(column => lists.forall(_.contains(column))).map { column =>
        column -> lists.flatMap(_(column)).distinct
      }
      val ranges = leaves match {
        case Seq((_, only)) => ValueRanges.of(conditionsOn(only, nodes))
        case _ => Map.empty[String, Bounds]
      }
      table -> ColumnUse(columns, always, values.toMap, ranges)
    }
  }

  /** For each scan: what it surely reads, and what it may be filtered on. */
  def ofQuery(plan: LogicalPlan): Seq[(SourceTable, ColumnUse)] = {
    val nodes = plan.collectWithSubqueries { case node => node }
    val read = idsIn(expressionsAbove(nodes))
    val filtered = idsIn(nodes.flatMap {
      case node @ (_: Filter | _: Join) => node.expressions
      case project: Project => project.projectList.filter(_.isInstanceOf[Alias])
      case _ => Nil
    })
    scans(nodes).map { case (source, leaf) =>
      val ranges = ValueRanges.of(conditionsOn(leaf, nodes))
      source -> ColumnUse(
        names(leaf, read),
        names(leaf, filtered),
        listedValues(leaf, nodes),
        ranges)
    }
  }

  /** For these types, equal values print alike. */
  private val Listable = Set[Any](ShortType, IntegerType, LongType, DateType, StringType)

  /** What Spark derives from an OR across tables may not have been pushed down to the leaf yet. */
  private def conditionsOn(leaf: LogicalPlan, nodes: Seq[LogicalPlan]): Seq[Expression] = {
    def passesOn(node: LogicalPlan): Boolean = node match {
      case _: Project | _: Filter | Join(_, _, _: InnerLike, _, _) => node.children.exists(passesOn)
      case _ => node eq leaf
    }
    nodes
      .collect { case Filter(condition, child) if passesOn(child) => condition }
      .flatMap(splitConjunctivePredicates)
      .filter(_.references.subsetOf(leaf.outputSet))
  }

  private def listedValues(leaf: LogicalPlan, nodes: Seq[LogicalPlan]): Map[String, Seq[String]] =
    conditionsOn(leaf, nodes)
      .collect {
        case EqualTo(column: Attribute, value: Literal) => column -> Seq(value)
        case In(column: Attribute, list) if list.forall(_.isInstanceOf[Literal]) => column -> list
      }
      .collect {
        case (column, list) if Listable(column.dataType) =>
          column.name -> list.map(value => String.valueOf(value.eval())).toList
      }
      .toMap

  private def scans(nodes: Seq[LogicalPlan]): Seq[(SourceTable, LogicalPlan)] =
    nodes.filter(_.children.isEmpty).flatMap(leaf => SourceTable.of(leaf).toOption.map(_ -> leaf))

  /** A leaf's expressions are all its columns, read or not. */
  private def expressionsAbove(nodes: Seq[LogicalPlan]): Seq[Expression] =
    nodes.filter(_.children.nonEmpty).flatMap(_.expressions)

  private def idsIn(expressions: Seq[Expression]): collection.Set[ExprId] = {
    val ids = mutable.Set.empty[ExprId]
    expressions.foreach(_.foreach {
      case column: Attribute => ids += column.exprId
      case _ =>
    })
    ids
  }

  private def names(leaf: LogicalPlan, ids: collection.Set[ExprId]): Seq[String] =
    leaf.output.filter(column => ids(column.exprId)).map(_.name)
}
