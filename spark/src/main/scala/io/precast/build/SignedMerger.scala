package io.precast.build

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Left => _, Right => _, _}
import org.apache.spark.sql.catalyst.plans.{JoinType, LeftAnti, LeftSemi}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.precast.Sessions
import org.apache.spark.sql.types._

import io.precast.common.Renamed
import io.precast.functions.Types
import io.precast.view.Crown

/**
 * Combines a view's old rows with those that its definition gives for the added rows alone, and
 * for the removed ones. Groups that this leaves in doubt are computed again from the tables.
 */
private[build] final class SignedMerger(spark: SparkSession, merger: Merger) {
  import SignedMerger._
  import merger.{crown, merge, query}

  /** Known before any row is read. */
  val obstacle: Option[String] = crown match {
    case Some(groups: Crown.Groups) => unlikeIn(Merger.keysOf(groups, query.output).map(_._2))
    case Some(_) => Some("the rows that would take the place of removed ones are not stored")
    case None => unlikeIn(query.output)
  }

  /** Reads the changed files now if they may leave groups in doubt. */
  def apply(
      old: LogicalPlan,
      added: LogicalPlan,
      removed: LogicalPlan,
      maxInDoubt: Int): Either[String, LogicalPlan] = crown match {
    case Some(groups: Crown.Groups) =>
      val keys = Merger.keysOf(groups, query.output)
      val merged = merge(LocalRelation(query.output)).asInstanceOf[Aggregate].aggregateExpressions
      val changes = new GroupChanges(groups, query.output, keys.map(_._2).distinct, merged)
      val parts = changes.parts(old, added, removed)
      val flagged = if (parts.mayBeFlagged) planned(parts.rows) else parts.rows
      def finished(rows: LogicalPlan) = {
        val columns = query.output.zip(flagged.output)
        if (parts.areWhole) Project(columns.map(pair => Alias(pair._2, pair._1.name)()), rows)
        else
          merge(
            Project(columns.map { case (own, part) => Alias(part, own.name)(own.exprId) }, rows))
      }
      val positions = keys.map(key => query.output.indexOf(key._2))
      val inDoubt =
        if (!parts.mayBeFlagged) Nil
        else keysInDoubt(positions.map(flagged.output), flagged, maxInDoubt + 1)
      if (inDoubt.isEmpty) Right(finished(flagged))
      else if (keys.isEmpty || inDoubt.size > maxInDoubt) {
        Left("too many of its groups would have to be computed again")
      } else {
        val sure = joined(flagged, positions.map(flagged.output), inDoubt, LeftAnti)
        Right(Union(finished(sure), only(keys.map(_._1), inDoubt)))
      }
    case _ => Right(Except(Union(old, Renamed(added)), Renamed(removed), isAll = true))
  }

  /** Runs the plan's shuffles now, so that each later use starts from their files. */
  private def planned(plan: LogicalPlan): LogicalPlan = {
    val frame = Sessions.dataFrame(spark, BuildPlan.failOnDecimalOverflow(plan))
    val execution = frame.queryExecution
    val rows = SQLExecution.withNewExecutionId(execution)(execution.toRdd)
    val columns = frame.schema.zipWithIndex.map { case (c, i) => StructField(s"c$i", c.dataType) }
    Sessions.ofRows(spark, rows, StructType(columns)).queryExecution.analyzed
  }

  private def keysInDoubt(
      keys: Seq[Attribute],
      flagged: LogicalPlan,
      most: Int): Seq[InternalRow] = {
    val rows = Project(keys.map(Alias(_, "key")()), Filter(flagged.output.last, flagged))
    val execution = Sessions.dataFrame(spark, Limit(Literal(most), rows)).queryExecution
    SQLExecution.withNewExecutionId(execution)(execution.executedPlan.executeCollect()).toVector
  }

  /** The definition, for these groups alone. */
  private def only(keys: Seq[Expression], rows: Seq[InternalRow]) = {
    val lists = keys.zipWithIndex.flatMap { case (key, position) =>
      among(key, rows.map(_.get(position, key.dataType)).distinct)
    }
    merger.over(Some(joined(lists.foldRight(merger.input)(Filter(_, _)), keys, rows, LeftSemi)))
  }
}

private object SignedMerger {
  private val MaxListed = 1000

  /** Grouping takes 0.0 and -0.0 for one value, and so two texts under a collation. */
  private def unlikeIn(columns: Seq[Attribute]): Option[String] = columns
    .find { column =>
      !RowOrdering.isOrderable(column.dataType) || Types.isInexact(column.dataType) ||
      Types.contains(column.dataType)(t => t.isInstanceOf[StringType] && t != StringType)
    }
    .map(column => s"removed rows cannot be told by the values of ${column.name}")

  private def joined(
      left: LogicalPlan,
      keys: Seq[Expression],
      rows: Seq[InternalRow],
      how: JoinType): LogicalPlan = {
    val listed = LocalRelation(keys.map(key => AttributeReference("key", key.dataType)()), rows)
    val equal: Seq[Expression] = keys.zip(listed.output).map { case (a, b) => EqualNullSafe(a, b) }
    Join(
      left,
      listed,
      how,
      equal.reduceOption(And),
      JoinHint(None, Some(HintInfo(Some(BROADCAST)))))
  }

  /** Lets Spark skip files. Readers' filters can lose rows of early dates, which they convert. */
  private def among(key: Expression, values: Seq[Any]): Option[Expression] = {
    val known = values.filter(_ != null)
    val isSafe = key.dataType match {
      case DateType => known.forall(_.asInstanceOf[Number].longValue > 0)
      case other => other == StringType || Types.isIntegral(other)
    }
    val listed = In(key, known.map(Literal(_, key.dataType)))
    Some(if (known.size < values.size) Or(IsNull(key), listed) else listed)
      .filter(_ => isSafe && known.nonEmpty && known.size <= MaxListed)
  }
}
