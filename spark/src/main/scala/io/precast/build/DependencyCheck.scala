package io.precast.build

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions._

import io.precast.common.{Log, Problem}
import io.precast.functions.Types
import io.precast.rewrite.model.{Conjectures, ViewDefinition}
import io.precast.store.{Dependency, SourceRecord}
import io.precast.view.Definition

/**
 * Finds which of a view's keys decide others, in the small tables that they come from.
 * {{{
 *   view   SELECT date, year, count(*) n FROM sales JOIN days … GROUP BY date, year HAVING n > 4
 *   query  SELECT date, count(*) n FROM sales JOIN days … WHERE year > 2020 GROUP BY date HAVING n > 4
 * }}}
 * The view answers the query only if no date has two years in `days`.
 */
private[build] object DependencyCheck {

  /** Each column costs one pass over the table. */
  private val MaxColumns = 8

  def of(
      definition: Definition,
      matching: ViewDefinition,
      scanned: => Seq[SourceRecord],
      facts: TableFacts#Draft,
      isWanted: String => Boolean = _ => true): Seq[Dependency] = (for {
    (table, keys) <- new Conjectures(matching).keysByTable if isWanted(table)
    source <- TableFacts.small(table, definition, scanned).toList
    all <- definition.columnsOf(table, keys).toList
    usable = keys.indices.filter(i => Types.isPlain(all.schema(i).dataType)).take(MaxColumns)
    if usable.size > 1
    names = usable.map(keys)
    rows = all.toDF(keys.indices.map(i => s"c$i"): _*).select(usable.map(i => col(s"c$i")): _*)
    dependency <- facts.about(source, "dependencies" -> names)(among(table, names, rows))
  } yield dependency).distinct

  private def among(table: String, names: Seq[String], rows: DataFrame): Seq[Dependency] = {
    val columns = rows.columns.toVector.map(col)
    val varies = columns.zipWithIndex.map { case (value, i) =>
      (!(min(value) <=> max(value)) || (count(value) > 0 && count(value) < count(lit(1))))
        .as(s"varies$i")
    }
    val verdicts = columns.zipWithIndex.map { case (key, position) =>
      rows
        .groupBy(key)
        .agg(varies.head, varies.tail: _*)
        .select(lit(position) +: columns.indices.map(i =>
          coalesce(max(s"varies$i"), lit(false))): _*)
    }
    try {
      for {
        row <- verdicts.reduce(_ union _).collect().toVector.sortBy(_.getInt(0))
        to <- names.indices if to != row.getInt(0) && !row.getBoolean(to + 1)
      } yield Dependency(table, names(row.getInt(0)), names(to))
    } catch {
      // The view itself may skip the partition that cannot be read.
      case Problem(cause) =>
        Log.info(s"No dependency among the columns of $table: ${Problem.describe(cause)}")
        Nil
    }
  }
}
