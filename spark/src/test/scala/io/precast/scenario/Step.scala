package io.precast.scenario

/**
 * One step of a script, which is played in two sessions: one that rewrites and one that does not.
 * In any text, `@db` and `@dir` stand for the database and the folder of the play, and
 * `@parent(t)` for the id of the snapshot before an Iceberg table's current one.
 */
sealed trait Step {

  /** As a person would type it. */
  def lines: Seq[String]
}

object Step {

  /** The rewriting session runs it, and the other one is then told that `table` has changed. */
  sealed trait Write extends Step {
    def table: String
    def sql: String
    override def lines: Seq[String] = Seq(s"$sql;")
  }

  final case class Create(table: String, columns: Seq[(String, String)], storage: String)
      extends Write {
    override def sql: String =
      s"CREATE TABLE $table (${columns.map(c => s"${c._1} ${c._2}").mkString(", ")}) $storage"
  }

  final case class Insert(mode: String, table: String, columns: Seq[String], rows: Seq[Seq[String]])
      extends Write {
    override def sql: String =
      s"INSERT $mode $table VALUES ${rows.map(_.mkString("(", ", ", ")")).mkString(",\n  ")}"
  }

  final case class Alter(table: String, sql: String) extends Write

  final case class Build(view: String, options: String, query: String) extends Step {
    def sql: String = s"CREATE MATERIALIZED VIEW $view ${options}AS $query"
    override def lines: Seq[String] = Seq(s"$sql;")
  }

  /** One of Precast's commands, such as REFRESH. */
  final case class Maintain(view: String, sql: String) extends Step {
    override def lines: Seq[String] = Seq(s"$sql;")
  }

  /** A statement that only changes its session, and so runs in both. */
  final case class InBoth(sql: String) extends Step {
    override def lines: Seq[String] = Seq(s"$sql;")
  }

  final case class HadoopSetting(key: String, value: String) extends Step {
    override def lines: Seq[String] = Seq(s"""-- sc.hadoopConfiguration.set("$key", "$value")""")
  }

  /** What another program does to the oldest data file of a folder. */
  final case class Tamper(action: FileAction, folder: String) extends Step {
    override def lines: Seq[String] =
      Seq(s"-- Outside Spark, take the oldest file in $folder and ${action.description}.")
  }

  /**
   * A query on which both sessions must agree.
   *
   * @param view
   *   the view that it resembles
   * @param dropsNulls
   *   whether `na.drop()` is called on its DataFrame
   * @param first
   *   `explain` or `collect`, if that is called as soon as the DataFrame is made
   * @param meanwhile
   *   what happens next, before the DataFrame's rows are collected and compared
   * @param storedAs
   *   the format of a new table, with the query's types and nullability, that it is inserted into
   * @param afterwards
   *   what follows, with queries that no view resembles
   */
  final case class Scenario(
      view: String,
      sql: String,
      settings: Seq[(String, String)] = Nil,
      dropsNulls: Boolean = false,
      first: Option[String] = None,
      meanwhile: Seq[Step] = Nil,
      storedAs: Option[String] = None,
      afterwards: Seq[Step] = Nil)
      extends Step {

    override def lines: Seq[String] = {
      val frame = if (dropsNulls) "sql(...).na.drop()" else "sql(...)"
      val query =
        if (meanwhile.isEmpty && !dropsNulls) Seq(s"$sql;")
        else {
          val call = first.map(action => s"; frame.$action()").mkString
          Seq(s"-- val frame = $frame$call, with this query:", s"$sql;") ++
            meanwhile.flatMap(_.lines) :+ "-- frame.collect()"
        }
      settings.map { case (key, value) => s"SET $key=$value;" } ++ query ++
        storedAs.map(format => s"-- INSERT that into a new $format table with its schema.") ++
        afterwards.flatMap(_.lines) ++ settings.map(setting => s"RESET ${setting._1};")
    }
  }

  /** A query that both sessions run, whatever its plan. */
  final case class Probe(sql: String) extends Step {
    override def lines: Seq[String] = Seq(s"$sql;")
  }
}

/** @param platform the catalog and extensions that it needs */
final case class Script(platform: Platform, steps: Seq[Step]) {
  def text: String = {
    val start = Seq(
      s"-- ${platform.description}",
      "CREATE DATABASE @db LOCATION '@dir';",
      "USE @db;",
      "SET spark.precast.refresh.signedShare=1000;",
      "SET spark.precast.rewrite.costCheck=false;"
    )
    (start ++ steps.flatMap(_.lines))
      .mkString("\n")
      .replace("@db", "shop")
      .replace("@dir", "/tmp/shop")
  }
}
