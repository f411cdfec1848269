package io.precast.scenario

import io.precast.rewrite.Dice
import io.precast.scenario.Step.{Alter, HadoopSetting, InBoth, Tamper}

/** Random changes to a shop's tables, and to the settings under which they are read. */
final class Changes(shop: Shop, dice: Dice) {

  /** A change of which both sessions know. */
  def to(table: Table): Seq[Step] = {
    val steps = dice.below(20) match {
      case n if table.isLake && n >= 14 => Seq(inLake(table))
      case 0 | 1 | 2 => Seq(overwrite(table))
      case 3 | 4 | 5 | 6 =>
        if (table.isLake) Seq(inLake(table)) else Seq(tamper(table), relist(table))
      case 7 | 8 if table.partitionBy.nonEmpty => Seq(dropPartition(table))
      case 9 if shop.hasSqlView => Seq(shop.defineSqlView())
      case 10 if !table.isGlob && dice.chance(50) =>
        Alter(table.written, s"DROP TABLE ${table.written}") +: shop.create(table)
      case _ => Seq(append(table))
    }
    steps ++ Seq(relist(table)).filter(_ => table.isGlob)
  }

  /** New rows in a partition or two, and no other change. */
  def load(table: Table): Step = {
    val days = dice.some(Seq("0", "1", "2", "3"), 1, 2)
    shop.insert("INTO", table, shop.rowsOf(table, days.flatMap(Seq.fill(4)(_))))
  }

  def relist(table: Table): Step = InBoth(s"REFRESH TABLE ${table.identifier}")

  def tamper(table: Table): Step = {
    import FileAction._
    val edits = if (table.isText) Seq(Edit(true), Edit(true), Edit(false)) else Nil
    val folder = partition(table).map { case (name, value) =>
      s"/$name=${value.stripPrefix("DATE ").replace("'", "")}"
    }
    val action = dice.pick(Seq[FileAction](Duplicate, Duplicate, Delete, Replace) ++ edits)
    Tamper(action, s"@dir/${table.written}${folder.mkString}")
  }

  def ofSettings(): Step =
    if (dice.chance(25)) {
      dice.oneOf(
        HadoopSetting("orc.force.positional.evolution", "true"),
        HadoopSetting("textinputformat.record.delimiter", "1"),
        HadoopSetting("mapreduce.input.fileinputformat.input.dir.recursive", "true"),
        HadoopSetting("parquet.filter.stats.enabled", "false")
      )
    } else {
      val (key, value) = resultSetting()
      InBoth(s"SET $key=$value")
    }

  /** A setting that can change what a query returns. */
  def resultSetting(): (String, String) = dice.oneOf(
    "spark.sql.ansi.enabled" -> dice.chance(50).toString,
    "spark.sql.session.timeZone" -> dice.pick(Values.Zones),
    "spark.sql.session.timeZone" -> dice.pick(Values.Zones),
    "spark.sql.legacy.timeParserPolicy" -> dice.oneOf("LEGACY", "CORRECTED", "EXCEPTION"),
    dice.oneOf(
      "spark.sql.decimalOperations.allowPrecisionLoss" -> "false",
      "spark.sql.legacy.sizeOfNull" -> "false",
      "spark.sql.legacy.statisticalAggregate" -> "true",
      "spark.sql.legacy.castComplexTypesToString.enabled" -> "true",
      "spark.sql.readSideCharPadding" -> "false",
      "spark.sql.hive.convertMetastoreParquet" -> "false",
      "spark.sql.hive.convertMetastoreOrc" -> "false"
    )
  )

  private def day(): String = dice.oneOf("0", "1", "1", "2", "2", "3", "4", "NULL")

  private def rows(table: Table) =
    shop.rowsOf(table, Seq.fill(1 + dice.below(2))(day()).flatMap(Seq.fill(2)(_)))

  private def append(table: Table): Step = shop.insert("INTO", table, rows(table))

  /** Sessions overwrite only the partitions that get rows. */
  private def overwrite(table: Table): Step = shop.insert(
    "OVERWRITE",
    table,
    if (table.partitionBy.nonEmpty) rows(table) else Seq.fill(3)(rows(table)).flatten)

  private def partition(table: Table): Seq[(String, String)] = {
    val day = dice.below(3).toString
    table.partitionBy.map {
      case "day" => "day" -> day
      case "dt" => "dt" -> shop.dateOf(day)
      case other => other -> dice.pick(shop.values("date").calm)
    }
  }

  private def dropPartition(table: Table): Step = {
    val spec = partition(table).map { case (name, value) => s"$name = $value" }
    Alter(
      table.written,
      if (table.isLake) s"DELETE FROM ${table.written} WHERE ${spec.mkString(" AND ")}"
      else s"ALTER TABLE ${table.written} DROP IF EXISTS PARTITION (${spec.mkString(", ")})"
    )
  }

  def inLake(table: Table): Step = {
    val name = table.written
    val first = table.columns.head.name
    val other = dice.pick(table.columns.take(6).filterNot(c => table.partitionBy.contains(c.name)))
    val condition = s"day = ${dice.below(3)} AND $first < ${1 + dice.below(3)}"
    val upkeep =
      if (table.format == "delta") {
        Seq(
          s"OPTIMIZE $name",
          s"RESTORE TABLE $name TO VERSION AS OF 1",
          s"VACUUM $name RETAIN 0 HOURS")
      } else {
        Seq(
          s"rewrite_data_files(table => '$name', options => map('rewrite-all', 'true'))",
          s"rollback_to_snapshot('$name', @parent($name))",
          s"expire_snapshots('$name', TIMESTAMP '2999-01-01', 1)"
        ).map("CALL lake.system." + _)
      }
    val edits = Seq(
      s"DELETE FROM $name WHERE $condition",
      s"DELETE FROM $name WHERE $first = ${dice.below(4)}",
      s"UPDATE $name SET $first = 3 WHERE $condition",
      s"UPDATE $name SET ${other.name} = ${dice.pick(other.values.calm :+ "NULL")} WHERE $condition",
      s"""MERGE INTO $name USING (SELECT 1 AS other) ON $condition AND other = 1
          WHEN MATCHED AND $first = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET $first = 0"""
    )
    Alter(name, dice.pick(if (dice.chance(70)) edits else upkeep))
  }
}
