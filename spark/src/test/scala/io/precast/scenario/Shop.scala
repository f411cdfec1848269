package io.precast.scenario

import io.precast.rewrite.Dice
import io.precast.scenario.Step.{Alter, Create, Insert}

final case class Column(name: String, dataType: String, kind: String, values: Values)

/**
 * @param format
 *   a data source, or `hive` and a file format
 * @param isGlob
 *   whether its location is a pattern for the folders of another table, which takes the writes
 */
final case class Table(
    name: String,
    format: String,
    columns: Seq[Column],
    partitionBy: Seq[String],
    isGlob: Boolean) {
  def isLake: Boolean = format == "iceberg" || format == "delta"
  def isText: Boolean = Seq("csv", "json", "textfile").exists(format.endsWith)
  def identifier: String = if (format == "iceberg") s"lake.@db.$name" else name
  def written: String = if (isGlob) s"${name}_files" else identifier

  def storage: String =
    if (format.startsWith("hive ")) s"STORED AS ${format.stripPrefix("hive ")}"
    else s"USING $format"
}

/**
 * Four tiny tables in random formats, with NULLs and duplicates. The rows of day 0 are dirty: they
 * hold the values on which functions fail. In some shops, so do a few of the other rows.
 */
final class Shop(val platform: Platform, val zone: String, dice: Dice) {
  val values: Map[String, Values] = Values.byKind(zone, dice)

  private val dirtPercent = dice.oneOf(0, 0, 5, 20)
  private val hasUniqueKeys = dice.chance(50)
  private val keys = Values.of("0; 1; 2; 3")

  private def column(name: String, dataType: String, kind: String) =
    Column(name, dataType, kind, values(kind))
  private def key(name: String) = Column(name, "int", "int", keys)
  private def word(name: String) =
    column(name, dice.oneOf("string", "string", "string", "varchar(8)", "char(6)"), "string")
  private val day = key("day")

  val sales: Table = table(
    "sales",
    dice.pick(platform.formats),
    Seq(
      key("id"),
      key("item"),
      key("store"),
      column("qty", "int", "int"),
      column("serial", "bigint", "long"),
      column("price", "decimal(7,2)", "dec"),
      dice.oneOf((11, 2), (19, 0), (38, 10)) match {
        case (digits, scale) =>
          val most = "9" * (digits - scale)
          val costs = Values.of("1BD; 25BD; 700BD", s"0BD; ${most}BD; ${most.tail}BD")
          Column("cost", s"decimal($digits,$scale)", "dec", costs)
      },
      column("weight", dice.oneOf("double", "double", "float"), "double"),
      word("channel"),
      Column(
        "note",
        "string",
        "string",
        Values.of(
          dice.oneOf("'1'; '2'; '30'", "'2024-01-05'; '2024-02-29'"),
          """'n/a'; '2024-1-5'; '10:15:00'; '{"a":1}'; ' 1'""")
      ),
      column("paid", "boolean", "bool"),
      column("ts", "timestamp", "time"),
      column("attrs", "map<string,int>", "map"),
      column("tags", "array<int>", "array"),
      column("box", "struct<n:int,x:double>", "struct"),
      column("parts", "array<struct<n:int>>", "structs"),
      column("sold", "date", "date"),
      Column("dt", "string", "string", Values(keys.calm.map(dateOf))),
      day
    ),
    dice.oneOf("", "", "day", "day", "day", "dt", "dt day", "sold")
  )

  val dimensions: Seq[Table] = Seq(
    "items" -> Seq(
      key("item"),
      word("brand"),
      column("list", "decimal(7,2)", "dec"),
      column("labels", "map<string,int>", "map")),
    "stores" -> Seq(key("store"), word("region"), key("flagship")),
    "returns" -> Seq(key("sale"), column("qty", "int", "int"), word("reason"))
  ).map { case (name, columns) =>
    val isAlike = dice.chance(if (sales.isLake) 60 else 25)
    val format = if (isAlike) dice.pick(platform.formats) else dice.oneOf("parquet", "json")
    val made = table(name, format, columns :+ day, if (dice.chance(30)) "day" else "")
    made.copy(isGlob = made.partitionBy.nonEmpty && !made.isLake && dice.chance(30))
  }

  /** Whether queries name an ordinary view of the sales, and not the table. */
  val hasSqlView: Boolean = dice.chance(10)

  /** The declared keys are false unless the shop happens to keep them. */
  val declaresKeys: Boolean = platform != Platform.Iceberg && dice.chance(30)

  private val aliases = Seq("s", "b", "i", "t", "r").zip(sales +: sales +: dimensions).toMap

  def tableOf(alias: String): Table = aliases(alias)

  /** How a query names the table. `b` is a second copy of the sales. */
  def nameOf(alias: String): String =
    if (hasSqlView && aliases(alias) == sales) "all_sales" else aliases(alias).identifier

  def columnsOf(alias: String): Seq[Term] = {
    val all = aliases(alias).columns.map(c => Term(s"$alias.${c.name}", c.kind, c.values.all))
    if (alias == "b") all.take(4) else all
  }

  def setUp(): Seq[Step] = (sales +: dimensions).flatMap(create) ++
    Seq(defineSqlView()).filter(_ => hasSqlView) ++
    Seq("item" -> "items", "store" -> "stores").filter(_ => declaresKeys).map { case (key, to) =>
      val promise = s"($key) REFERENCES $to ($key)${dice.oneOf("", " NOT NULL")}"
      Alter(
        "sales",
        s"ALTER TABLE sales SET TBLPROPERTIES ('precast.foreignKey.$key' = '$promise')")
    }

  def defineSqlView(): Step = {
    val filter = dice.oneOf("", " WHERE day > 0", " WHERE item <> 1")
    Alter(
      "all_sales",
      s"CREATE OR REPLACE VIEW all_sales AS SELECT * FROM ${sales.identifier}$filter")
  }

  def create(table: Table): Seq[Step] = {
    val columns = table.columns.map(c => c.name -> c.dataType)
    val partitions =
      if (table.partitionBy.isEmpty) ""
      else if (table.format == "iceberg" && table == sales && dice.chance(30))
        dice.oneOf(" PARTITIONED BY (months(ts))", " PARTITIONED BY (day, bucket(2, item))")
      else table.partitionBy.mkString(" PARTITIONED BY (", ", ", ")")
    val days =
      if (table == sales) Seq.tabulate(30)(n => (n % 3).toString) else Seq("0", "1", "1", "1", "1")
    val rows = rowsOf(table, days)
    val keyed =
      if (table == sales || !hasUniqueKeys) rows ++ rows.take(2)
      else rows.zip(keys.calm).map { case (row, key) => key +: row.tail }
    Seq(Create(table.written, columns, table.storage + partitions + mergeOnRead(table))) ++
      Seq(insert("INTO", table, keyed)).filter(_ => dice.chance(98)) ++
      Seq(Create(table.name, columns, s"${table.storage} LOCATION '@dir/${table.written}/*'"))
        .filter(_ => table.isGlob)
  }

  private def mergeOnRead(table: Table): String =
    if (!table.isLake || dice.chance(50)) ""
    else if (table.format == "delta") " TBLPROPERTIES (delta.enableDeletionVectors = true)"
    else {
      Seq("delete", "update", "merge")
        .map(write => s"'write.$write.mode' = 'merge-on-read'")
        .mkString(" TBLPROPERTIES (", ", ", ")")
    }

  def insert(mode: String, table: Table, rows: Seq[Seq[String]]): Step =
    Insert(mode, table.written, table.columns.map(_.name), rows)

  def rowsOf(table: Table, days: Seq[String]): Seq[Seq[String]] = days.map { day =>
    table.columns.map { column =>
      val isDirty = if (day == "0") dice.chance(60) else dice.chance(dirtPercent)
      val isKey = hasUniqueKeys && column.values == keys
      column.name match {
        case "day" => day
        case "dt" => dateOf(day)
        case name if table.partitionBy.contains(name) => dice.pick(column.values.calm)
        case _ if !isKey && dice.chance(10) => "NULL"
        case _ if isDirty && column.values.wild.nonEmpty => dice.pick(column.values.wild)
        case _ => dice.pick(column.values.calm)
      }
    }
  }

  /** A filter on the sales that leaves out the dirty rows. */
  def cleanDays(over: Seq[Term]): Option[String] = dice
    .shuffled(
      Seq(
        "s.day >= 1",
        "s.day = 1",
        "s.day IN (1, 2, 4)",
        "s.day % 3 <> 0",
        "6 div (s.day + 1) < 6",
        "s.dt > '20240101'",
        "cast(s.dt AS int) > 20240101",
        "to_date(s.dt, 'yyyyMMdd') > DATE '2024-01-01'"
      ))
    .find(Term.isOver(_, over))

  def dateOf(day: String): String = if (day == "NULL") day else s"'2024010${day.toInt + 1}'"

  private def table(name: String, format: String, columns: Seq[Column], partitionBy: String) = {
    val by = partitionBy.split(' ').toVector.filter(_.nonEmpty)
    val storable = columns.filter(c => format != "csv" || Term.Scalars.contains(c.kind))
    Table(name, format, storable.sortBy(c => by.indexOf(c.name)), by, isGlob = false)
  }
}
