package io.precast.rewrite

import java.sql.{Date, Timestamp}
import java.time.Instant

import org.apache.spark.sql.Row

/** Tiny tables with NULLs and duplicates, and random expressions over them. */
object RandomShop {

  /** @param literals SQL for the values that its rows hold */
  final case class Column(sql: String, dataType: String, literals: Seq[String]) {
    def table: String = sql.take(1)
    def isNumber: Boolean = Seq("int", "bigint", "decimal", "double").exists(dataType.startsWith)
  }

  private val small = (0 to 4).map(_.toString)
  private val prices = Seq("0.00", "0.07", "1.10", "2.50", "-3.33", "99999.99")
  private val words = Seq("'web'", "'Web'", "'store'", "''")
  private val days = Seq("01-29", "01-31", "02-01", "02-05", "04-01").map(d => s"DATE '2024-$d'")
  private val times = Seq("01-31 23:30", "02-01 00:00", "02-01 12:00", "03-01 00:00")
    .map(t => s"TIMESTAMP '2024-$t:00'")

  val tables: Seq[(String, Seq[Column])] = Seq(
    "sales" -> Seq(
      Column("s.id", "int", (0 to 7).map(_.toString)),
      Column("s.item", "int", small),
      Column("s.store", "int", small),
      Column("s.qty", "int", small),
      Column("s.serial", "bigint", Seq("1L", "2L", "4000000000000000000L")),
      Column("s.price", "decimal(7,2)", prices),
      Column("s.cost", "decimal(11,2)", prices),
      Column("s.weight", "double", Seq("0.0D", "-0.0D", "1.5D", "-2.25D")),
      Column("s.channel", "string", words),
      Column("s.day", "date", days),
      Column("s.ts", "timestamp", times)
    ),
    "items" -> Seq(
      Column("i.item", "int", small),
      Column("i.brand", "string", words),
      Column("i.list", "decimal(7,2)", prices)),
    "stores" -> Seq(
      Column("t.store", "int", small),
      Column("t.region", "string", words),
      Column("t.flagship", "int", small)),
    "returns" -> Seq(
      Column("r.sale", "int", (0 to 7).map(_.toString)),
      Column("r.qty", "int", small),
      Column("r.reason", "string", words))
  )

  /** The columns of a table by its alias. `b` is a second copy of sales. */
  def columnsOf(alias: String): Seq[Column] =
    if (alias == "b") columnsOf("s").take(4).map(c => c.copy(sql = "b" + c.sql.tail))
    else tables.flatMap(_._2).filter(_.table == alias)

  /** Expressions that a view may store and a query may ask for. */
  val derived: Seq[Column] = Seq(
    Column("date_trunc('day', s.ts)", "timestamp", times),
    Column("date_trunc('month', s.ts)", "timestamp", times),
    Column("to_date(s.ts)", "date", days),
    Column("trunc(s.day, 'month')", "date", days),
    Column("trunc(s.day, 'week')", "date", days),
    Column("month(s.day)", "int", small),
    Column("(s.qty % 2)", "int", small),
    Column("(s.qty * s.price)", "decimal(18,2)", prices),
    Column("upper(s.channel)", "string", Seq("'WEB'", "'STORE'"))
  )

  def rows(columns: Seq[Column], dice: Dice): Seq[Row] = {
    def value(column: Column): Any = {
      val literal = dice.pick(column.literals)
      def quoted = literal.dropWhile(_ != '\'').drop(1).dropRight(1)
      column.dataType match {
        case _ if dice.chance(12) => null
        case "int" => literal.toInt
        case "bigint" => literal.init.toLong
        case "double" => literal.init.toDouble
        case "string" => quoted
        case "date" => Date.valueOf(quoted)
        case "timestamp" => Timestamp.from(Instant.parse(quoted.replace(' ', 'T') + "Z"))
        case _ => new java.math.BigDecimal(literal)
      }
    }
    val count = if (dice.chance(5)) 0 else 4 + 3 * columns.size
    val made = Seq.fill(count)(Row.fromSeq(columns.map(value)))
    made ++ made.take(3)
  }

  def predicate(columns: Seq[Column], dice: Dice): String = {
    val column = dice.pick(columns)
    val c = column.sql
    def literal = dice.pick(column.literals)
    def operator = dice.oneOf("=", "<", "<=", ">", ">=", "<>", "<=>")
    def other = dice.pick(columns.filter(_.dataType == column.dataType)).sql
    dice.below(14) match {
      case 0 => s"$c IS NULL"
      case 1 => s"$c IS NOT NULL"
      case 2 => s"$c IN ($literal, $literal, ${if (dice.chance(20)) "NULL" else literal})"
      case 3 => s"$c NOT IN ($literal, $literal)"
      case 4 => s"$c BETWEEN ${column.literals.head} AND $literal"
      case 5 | 6 => s"(${predicate(columns, dice)} OR ${predicate(columns, dice)})"
      case 7 => s"NOT (${predicate(columns, dice)} AND ${predicate(columns, dice)})"
      case 8 => s"$c $operator $other"
      case 9 if column.dataType == "int" =>
        dice.oneOf(
          s"$c IN (SELECT flagship FROM stores)",
          s"$c NOT IN (SELECT qty FROM returns WHERE qty > 2)",
          s"$c < (SELECT ${dice.oneOf("max", "avg")}(item) FROM items)",
          s"6 / $c > $other"
        )
      case _ => s"$c $operator $literal"
    }
  }
}
