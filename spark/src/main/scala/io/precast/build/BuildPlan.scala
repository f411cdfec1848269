package io.precast.build

import java.util.Locale

import org.apache.spark.sql.catalyst.expressions.{
  Alias,
  And,
  Ascending,
  Attribute,
  Expression,
  GreaterThan,
  If,
  IsNull,
  Literal,
  SortOrder
}
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, Count, Sum}
import org.apache.spark.sql.catalyst.plans.logical.{
  Aggregate,
  LogicalPlan,
  Project,
  RebalancePartitions,
  Sort
}
import org.apache.spark.sql.types.{DecimalType, Metadata, StructField, StructType}

import io.precast.common.PrecastException
import io.precast.store.ViewRecord
import io.precast.view.{Failure, ViewFiles}

/**
 * Turns a definition into the plan whose rows are written.
 *
 * @param hidden
 *   how many of its last columns are states
 */
private[build] final class BuildPlan(query: LogicalPlan, view: ViewRecord, hidden: Int = 0) {

  /** The definition's rows, under names that a table can have. */
  val named: LogicalPlan = {
    val columns = query.output.zip(BuildPlan.storableNames(query.output.map(_.name))).map {
      case (column, name) => Alias(column, name)(explicitMetadata = Some(Metadata.empty))
    }
    Project(columns, BuildPlan.failOnDecimalOverflow(query))
  }

  /** Nullable throughout at the top, as that is how Spark reads files. */
  val schema: StructType = StructType(named.output.map(c => StructField(c.name, c.dataType)))

  val namedSchema: StructType = StructType(schema.dropRight(hidden))

  val states: Option[StructType] = Some(StructType(schema.takeRight(hidden))).filter(_.nonEmpty)

  private val partitionColumns = view.partitionBy.map(column(_, "partition"))

  val partitionBy: Seq[String] = partitionColumns.map(_.name)

  if (partitionBy.distinct.size != partitionBy.size || partitionBy.size == namedSchema.size) {
    throw new PrecastException("PARTITIONED BY must name a column once, and leave one out")
  }

  private val order = (partitionColumns ++ view.sortBy.map(column(_, "sort"))).distinct

  /** Spread over few large files. */
  val balanced: LogicalPlan = {
    val copies = partitionColumns.zipWithIndex.map { case (column, position) =>
      Alias(column, ViewFiles.copyName(position))()
    }
    RebalancePartitions(partitionColumns, Project(named.output ++ copies, named))
  }

  /**
   * Each file is sorted, so that it packs well and filters skip most of its row groups.
   *
   * @param isLarge
   *   whether it may take several files. Each then gets a range of the order, for one more shuffle.
   * @param isGathered
   *   whether its rows come from few tasks already
   */
  def toWrite(isLarge: Boolean, isGathered: Boolean): LogicalPlan =
    if (isGathered && partitionColumns.isEmpty && (order.isEmpty || !isLarge)) {
      if (order.isEmpty) named else sorted(named, first = Nil)
    } else if (order.isEmpty) balanced
    else if (!isLarge || partitionColumns.nonEmpty) sorted(balanced, first = Nil)
    // Spark samples the rows for the ranges, and would compute them twice but for the shuffle beneath.
    else Sort(order.map(SortOrder(_, Ascending)), true, balanced)

  def encodings: Map[String, String] = Encodings.of(schema, order.map(_.name))

  def sorted(rows: LogicalPlan, first: Seq[Attribute]): LogicalPlan =
    Sort((first ++ order).map(SortOrder(_, Ascending)), false, rows)

  private def column(name: String, purpose: String): Attribute =
    named.output.dropRight(hidden).find(_.name.equalsIgnoreCase(name)).getOrElse {
      throw new PrecastException(
        s"The $purpose column $name is not among the columns ${namedSchema.fieldNames.mkString(", ")}")
    }
}

private[build] object BuildPlan {

  /** As in Hive, an unnamed expression or a repeated name becomes `_c` and its position. */
  private def storableNames(names: Seq[String]): Seq[String] =
    names.zipWithIndex.foldLeft(Vector.empty[String]) { case (chosen, (name, position)) =>
      val taken = chosen.map(_.toLowerCase(Locale.ROOT)).toSet
      val fallbacks = Iterator.iterate(s"_c$position")(_ + "_")
      chosen :+ (Iterator(name) ++ fallbacks)
        .filter { candidate =>
          !taken(candidate.toLowerCase(Locale.ROOT)) && !candidate.exists("(),;{}=\n\t".contains(_))
        }
        .next()
    }

  /**
   * Without ANSI mode a decimal sum that overflows is NULL. Stored, it would look like a sum of no
   * values, and a roll-up would skip it.
   */
  def failOnDecimalOverflow(plan: LogicalPlan): LogicalPlan =
    plan.transformUpWithSubqueries { case aggregate: Aggregate =>
      aggregate.transformExpressionsUp { case call: AggregateExpression =>
        call.aggregateFunction match {
          case sum: Sum if sum.dataType.isInstanceOf[DecimalType] => guard(call, sum.child)
          case _ => call
        }
      }
    }

  private def guard(sum: AggregateExpression, summed: Expression): Expression = {
    val values = Count(summed).toAggregateExpression(sum.isDistinct, sum.filter)
    val fail = Failure.raise(s"a sum overflows ${sum.dataType.simpleString}", sum.dataType)
    If(And(IsNull(sum), GreaterThan(values, Literal(0L))), fail, sum)
  }
}
