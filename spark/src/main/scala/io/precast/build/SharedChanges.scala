package io.precast.build

import scala.collection.mutable
import scala.util.Try

import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{First, Sum}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.precast.Sessions
import org.apache.spark.sql.types.{DoubleType, FloatType, StringType}

import io.precast.functions.Types
import io.precast.source.{FileDifference, Slice, SourceTable}
import io.precast.store.{SourceRecord, ViewRecord}
import io.precast.view.{Definition, UsedColumns}

/**
 * Reads a table's replaced and new files once for all the views that wait for them. A MERGE copies
 * most rows of the files that it rewrites, so only the rows that differ are kept, until it is closed.
 *
 * @param leastViews
 *   comparing the rows takes a shuffle, which costs as much as many views' own scans
 * @param views
 *   those that are live, as they are at the moment
 */
private[build] final class SharedChanges(leastViews: Int, views: () => Seq[ViewRecord])
    extends AutoCloseable {
  import SharedChanges._

  private val known = mutable.Map.empty[(SourceRecord, SourceRecord), NetRows]

  /**
   * The rows that the table lost and gained between two states, with NULL in all but the `used`
   * columns. Absent where it is cheaper to read the files.
   */
  def between(built: SourceRecord, now: SourceRecord, files: FileDifference)(
      spark: SparkSession,
      leaf: LogicalPlan,
      used: Seq[Attribute]): Option[(Slice, Slice)] = {
    def readAnew = {
      val waiting = views().filter(_.data.exists(_.sources.contains(built)))
      lazy val names = waiting.flatMap(columnsRead(spark, _, built.table)).toSet
      lazy val columns = leaf.output.filter(column => names(column.name) && canNet(column))
      for {
        removed <- files.removed if waiting.size >= leastViews && used.forall(columns.contains)
        added <- files.added if columns.nonEmpty
      } yield known.getOrElseUpdate(
        built -> now,
        new NetRows(spark, Project(columns, removed.of(leaf)), Project(columns, added.of(leaf))))
    }
    known
      .get(built -> now)
      .orElse(readAnew)
      .filter(_.has(used))
      .map(rows => (rows.slice(-1), rows.slice(1)))
  }

  override def close(): Unit = known.values.foreach(_.release())
}

private[build] object SharedChanges {

  val NotShared: SharedChanges = new SharedChanges(Int.MaxValue, () => Nil)

  /** A view that no longer analyzes will fail on its own turn. */
  private def columnsRead(spark: SparkSession, view: ViewRecord, table: String): Seq[String] = for {
    definition <- Try(Definition.analyze(spark, view.sql, trusted = false)).toOption.toList
    (leaf, columns) <- UsedColumns.of(definition.inlined)
    if SourceTable.of(leaf).exists(_.id == table)
    column <- columns
  } yield column.name

  private def isFloat(column: Attribute): Boolean =
    column.dataType == FloatType || column.dataType == DoubleType

  private def canNet(column: Attribute): Boolean = Types.isPlain(column.dataType) || isFloat(column)

  private final class NetRows(spark: SparkSession, removed: LogicalPlan, added: LogicalPlan) {
    private val columns = added.output

    /** Each row once, and last how many more of it there are than before. */
    private val kept: DataFrame = {
      val all = Union(Seq(removed -> -1L, added -> 1L).map { case (rows, sign) =>
        Project((rows.output :+ Literal(sign)).map(Alias(_, "part")()), rows)
      })
      // Grouping would take 0.0 and -0.0 for one value.
      val (keys, values) = all.output.init
        .map { column =>
          if (!isFloat(column)) (column, column)
          else (Cast(column, StringType, Some("UTC")), First(column, false).toAggregateExpression())
        }
        .unzip[Expression, Expression]
      val results = (values :+ new Sum(all.output.last).toAggregateExpression()).zipWithIndex
        .map { case (value, position) => Alias(value, s"c$position")() }
      val differs = Not(EqualTo(results.last.toAttribute, Literal(0L)))
      Sessions.dataFrame(spark, Filter(differs, Aggregate(keys, results, all))).persist()
    }

    private lazy val cached: LogicalPlan = {
      kept.count()
      kept.queryExecution.withCachedData
    }

    private def positionOf(column: Attribute): Int =
      columns.indexWhere(own => own.name == column.name && own.dataType == column.dataType)

    def has(used: Seq[Attribute]): Boolean = used.forall(positionOf(_) >= 0)

    def slice(sign: Int): Slice = Slice(cached.stats.sizeInBytes.toLong, rowsWith(sign))

    private def rowsWith(sign: Int)(leaf: LogicalPlan): LogicalPlan = {
      val times = Multiply(cached.output.last, Literal(sign.toLong))
      val copies = cached.output.init.map(_.newInstance().withNullability(true))
      val some = Filter(GreaterThan(times, Literal(0L)), cached)
      val rows =
        Generate(ReplicateRows(times +: cached.output.init), Nil, false, None, copies, some)
      val named = leaf.output.map { column =>
        val value = copies.lift(positionOf(column)).getOrElse(Literal(null, column.dataType))
        Alias(value, column.name)(column.exprId)
      }
      Project(named, rows)
    }

    def release(): Unit = kept.unpersist()
  }
}
