package io.precast.build

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.{Attribute, AttributeSet}
import org.apache.spark.sql.catalyst.plans.logical.Join
import org.apache.spark.sql.types.{DateType, NumericType}

import io.precast.source.{SourceTable, TableState}
import io.precast.store.ViewRecord
import io.precast.view.{Definition, MeaningDigest, RollingWindow}

/** A view that may be probed. Throws if its text cannot be a view's. */
private[build] final class Candidate(
    spark: SparkSession,
    val view: ViewRecord,
    stateOf: SourceTable => TableState) {
  private val definition = Definition.analyze(spark, view.sql, trusted = false)
  private val grouping = new Sampling(definition.inlined).grouping

  def isOneRow: Boolean = grouping.exists(_.groupingExpressions.isEmpty)

  lazy val tableBytes: Long = definition.sources.map(stateOf(_).bytes).sum

  /** Whether it shuffles two tables to join them. A sample is taken after that, and costs as much. */
  def joinsLargeTables: Boolean = {
    val broadcast = spark.sessionState.conf.autoBroadcastJoinThreshold
    val sizes = definition.sources.map(stateOf(_).bytes)
    definition.inlined.exists(_.isInstanceOf[Join]) &&
    sizes.count(bytes => bytes > broadcast && bytes > sizes.max / Candidate.LargeRatio) > 1
  }

  /** Equal for candidates that group the same rows. A rolling view reads only some partitions. */
  lazy val source: Option[String] =
    grouping
      .filter(_ => view.rolling.isEmpty && !isOneRow)
      .map(group => MeaningDigest.of(group.child))

  def hasJoin: Boolean = grouping.exists(_.exists(_.isInstanceOf[Join]))

  /**
   * Whether logs say little about its rows. They count the rows of joins, and so the values of the
   * numbers and dates that tables are joined on, but not those of a large table's texts and times.
   */
  def isHardToEstimate: Boolean = grouping.exists { group =>
    val tables = for {
      leaf <- group.collectLeaves()
      table <- SourceTable.of(leaf).toSeq
    } yield leaf.output -> stateOf(table).bytes
    val ofSmallTables = AttributeSet(tables.filter(_._2 * 2 < tables.map(_._2).max).flatMap(_._1))
    !hasJoin || group.groupingExpressions.exists {
      case key: Attribute if key.dataType.isInstanceOf[NumericType] || key.dataType == DateType =>
        false
      case key => !key.references.subsetOf(ofSmallTables)
    }
  }

  lazy val sampling: Sampling = {
    val window = RollingWindow.of(view.rolling, definition, stateOf)
    new Sampling(definition.pinned.withStates.within(window.rolling, window.bound).inlined)
  }
}

private object Candidate {
  private val LargeRatio = 10
}
