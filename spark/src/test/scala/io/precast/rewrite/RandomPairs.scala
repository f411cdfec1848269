package io.precast.rewrite

import io.precast.rewrite.RandomShop.{Column, columnsOf, derived, predicate}

/**
 * A random view, and random queries that resemble it. Most queries stay within what the view
 * holds; the others differ from it in one small way, as the faults lie there.
 */
final class RandomPairs(dice: Dice) {
  import RandomPairs._

  private val joins = dice.some(Seq("i", "t", "r", "b"), 0, 2).map(randomJoin)
  private val filters = Seq.fill(dice.oneOf(0, 0, 1, 1, 2))(predicate(columns(joins), dice))
  private val kind = dice.oneOf(Rows, Rows, Groups, Groups, Groups, Groups, Nested, Nested)

  /** The columns that the view keeps, or groups by. */
  private val kept: Seq[Column] = {
    val joinKeys = dice.some(columnsOf("s").take(3), 1, 3)
    val others = dice.some(columns(joins), 1, if (kind == Rows) 7 else 3)
    if (kind == Groups && dice.chance(4)) Nil
    else (joinKeys ++ others ++ dice.some(derived, 0, 1)).distinct
  }

  private val measured = dice.some((columns(joins) ++ derived).filter(_.isNumber), 1, 2)

  private val nesting = dice.below(7)

  val view: String = kind match {
    case Rows => select(kept.map(_.sql), joins, filters)
    case Groups =>
      val functions = Seq("sum", "count", "min", "max") ++ dice.some(Seq("avg", "stddev"), 0, 1)
      val measures = "count(*)" +: measured.flatMap(c => functions.map(f => s"$f(${c.sql})"))
      val chosen = measures.filter(_ => kept.isEmpty || dice.chance(90))
      grouped(kept.map(_.sql), chosen, joins, filters)
    case Nested => nested(joins, filters, kept)
  }

  def query(): String = {
    val same = joins.map(join => if (dice.chance(7)) randomJoin(join.alias) else join)
    val free = Seq("i", "t", "r").filterNot(alias => joins.exists(_.alias == alias))
    val added = if (kind == Nested) Nil else dice.some(free, 0, 2).map(randomJoin)
    val all = dice.shuffled(same.filter(_ => dice.chance(97)) ++ added)
    val visible = columns(all)
    val held = kept.filter(c => derived.contains(c) || visible.contains(c))
    val easy = (held ++ columns(added).filter(_.table != "s")).padTo(1, visible.head)
    val usable = if (dice.chance(85)) easy else easy ++ dice.some(visible ++ derived, 1, 3)
    val inherited = filters.filter(isOver(visible)).flatMap { filter =>
      if (dice.chance(85)) Some(filter) else Some(altered(filter)).filter(_ => dice.chance(70))
    }
    val where = dice.shuffled(inherited ++ Seq.fill(dice.below(3))(predicate(usable, dice)))
    val numbers = (measured.filter(c => derived.contains(c) || visible.contains(c)) ++
      dice.some(usable.filter(_.isNumber), 0, 1)).padTo(1, visible.head)
    if (kind == Nested && held == kept) overNested(all, where)
    else if (kind == Rows && dice.chance(50)) select(dice.some(usable, 1, 3).map(_.sql), all, where)
    else
      aggregate(
        all,
        where,
        usable,
        if (kind == Rows) usable.filter(_.isNumber) ++ numbers.take(1) else numbers)
  }

  private def isOver(visible: Seq[Column])(filter: String): Boolean =
    "\\b([a-z])\\.[a-z]".r.findAllMatchIn(filter).forall(m => visible.exists(_.table == m.group(1)))

  private def altered(filter: String): String = {
    val swaps = Seq(
      " < " -> " <= ",
      " <= " -> " < ",
      " > " -> " >= ",
      " >= " -> " > ",
      " = " -> " <=> ",
      " OR " -> " AND ",
      " <> " -> " < ",
      " 2" -> " 3",
      " 1" -> " 2",
      "NOT " -> "")
    val (from, to) =
      dice.shuffled(swaps).find(swap => filter.contains(swap._1)).getOrElse(swaps.head)
    if (filter.contains("TIMESTAMP") && from == " 2") filter else filter.replace(from, to)
  }

  private def randomJoin(alias: String): Join = {
    val (table, key) = alias match {
      case "i" => ("items", "s.item = i.item")
      case "t" => ("stores", "s.store = t.store")
      case "r" => ("returns", "s.id = r.sale")
      case _ => ("sales", "s.item = b.item")
    }
    val own = columnsOf(alias)
    val on = dice.below(12) match {
      case 0 => key.replace("=", "<=>")
      case 1 => s"$key AND ${own.head.sql} ${dice.oneOf("<", "<>", "=")} s.qty"
      case 2 => s"$key AND ${own(1).sql} <> ${dice.pick(own(1).literals)}"
      case _ => key
    }
    val kinds =
      Seq("INNER", "INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
    Join(dice.pick(kinds), table, alias, on)
  }

  private def select(list: Seq[String], from: Seq[Join], where: Seq[String]): String = {
    val (subqueries, plain) = from.partition(join => !join.addsColumns && dice.chance(50))
    val conditions = where ++ subqueries.map { join =>
      val exists = if (join.kind == "ANTI") "NOT EXISTS" else "EXISTS"
      s"$exists (SELECT * FROM ${join.table} ${join.alias} WHERE ${join.on})"
    }
    list.zipWithIndex
      .map { case (e, i) => s"$e AS c$i" }
      .mkString("SELECT ", ", ", " FROM sales s") +
      plain.map(j => s" ${j.kind} JOIN ${j.table} ${j.alias} ON ${j.on}").mkString +
      (if (conditions.isEmpty) "" else conditions.mkString(" WHERE ", " AND ", ""))
  }

  private def grouped(
      keys: Seq[String],
      measures: Seq[String],
      from: Seq[Join],
      where: Seq[String],
      sets: String = ""): String =
    select(keys ++ measures, from, where) +
      (if (keys.isEmpty) "" else keys.mkString(" GROUP BY ", ", ", sets))

  private def measure(usable: Seq[Column], numbers: Seq[Column]): String = {
    val x = dice.pick(numbers).sql
    val key = dice.pick(usable)
    def condition = s"${key.sql} ${dice.oneOf("=", ">", "<>")} ${dice.pick(key.literals)}"
    def function = dice.oneOf("sum", "sum", "count", "min", "max", "avg")
    // Which zero is the least, or the first of its group, is Spark's free choice.
    def anyOrder(sql: String) = if (sql.contains("weight")) s"($sql + 0D)" else sql
    anyOrder(dice.below(14) match {
      case 0 => "count(*)"
      case 1 => s"count(DISTINCT ${key.sql})"
      case 2 => s"$function(CASE WHEN $condition THEN $x ${dice.oneOf("", "ELSE 0", "ELSE 1")} END)"
      case 3 => s"$function($x) FILTER (WHERE $condition)"
      case 4 => s"count_if($condition)"
      case 5 => s"$function(coalesce($x, ${dice.below(2)}))"
      case 6 => s"$function($x * ${dice.pick(usable.filter(_.isNumber) ++ numbers.take(1)).sql})"
      case 7 => s"$function(cast($x AS ${dice.oneOf("decimal(24, 2)", "double", "bigint")}))"
      case 8 => dice.oneOf(s"stddev($x)", s"sum(DISTINCT $x)", s"try_sum($x)", s"max(${key.sql})")
      case _ => s"$function($x)"
    })
  }

  private def aggregate(
      from: Seq[Join],
      where: Seq[String],
      usable: Seq[Column],
      numbers: Seq[Column]): String = {
    val keys = (if (dice.chance(20)) usable else dice.some(usable, 0, 2)).map(_.sql).distinct
    val measures = Seq.fill(1 + dice.below(2))(measure(usable, numbers))
    val key = dice.pick(usable.filter(_.dataType == "int").padTo(1, columnsOf("s").head)).sql
    def keyOnly = select(Seq(key), from, where)
    dice.below(16) match {
      case 0 | 1 if keys.nonEmpty && keys.size < 4 =>
        grouped(keys, measures, from, where, dice.oneOf(" WITH ROLLUP", " WITH CUBE"))
      case 2 =>
        val operator = dice.oneOf("INTERSECT", "EXCEPT", "UNION", "INTERSECT ALL", "EXCEPT ALL")
        dice.shuffled(Seq(keyOnly, "SELECT flagship FROM stores")).mkString(s" $operator ")
      case 3 =>
        val test = dice.oneOf(
          s"o.item IN ($keyOnly)",
          s"o.item NOT IN ($keyOnly)",
          s"EXISTS (SELECT * FROM ($keyOnly) WHERE c0 = o.item)",
          s"NOT EXISTS (SELECT * FROM ($keyOnly) WHERE c0 > o.item)",
          s"o.item < (SELECT count(*) FROM ($keyOnly) WHERE c0 = o.item)"
        )
        s"SELECT o.item, o.brand FROM items o WHERE ${dice.oneOf("", "o.brand = 'web' OR ")}$test"
      case 4 | 5 =>
        val branch = select(Seq(key, dice.pick(numbers).sql), from, where)
        val other =
          dice.oneOf("SELECT sale, qty FROM returns", "SELECT store, 0 FROM stores", branch)
        val join = s" ${dice.oneOf("INNER", "LEFT", "RIGHT")} JOIN items o ON u.k = o.item"
        val outer =
          if (dice.chance(50)) Nil else columnsOf("i").map(c => c.copy(sql = "o" + c.sql.tail))
        val above = Column("u.k", "int", Seq("1", "2")) +: outer
        val by = dice.some(above, 0, 1).map(_.sql)
        val name = if (branch.contains("weight")) "weight" else "x"
        val union = dice.shuffled(Seq(branch, other)).mkString("(", " UNION ALL ", s") u(k, $name)")
        val summed = Seq(Column(s"u.$name", "int", Nil))
        val result = Seq.fill(2)(measure(above, summed)).mkString(", ")
        s"SELECT ${(by :+ result).mkString(", ")} FROM $union${if (outer.isEmpty) "" else join}" +
          by.map(c => s" GROUP BY $c${dice.oneOf("", "", " WITH ROLLUP")}").mkString
      case 6 => s"SELECT store, (${grouped(Nil, measures.take(1), from, where)}) FROM stores"
      case 7 =>
        s"SELECT DISTINCT * FROM (${select(dice.some(usable, 1, 2).map(_.sql), from, where)})"
      case 8 | 9 =>
        val x = dice.pick(numbers).sql
        val name = if (x.contains("weight")) "weight" else "x"
        val above = columnsOf("t").map(c => c.copy(sql = "o" + c.sql.tail))
        val result = Seq.fill(2)(measure(above, Seq(Column(s"u.$name", "int", Nil))))
        s"SELECT o.region, ${result.mkString(", ")} FROM stores o ${dice.oneOf("LEFT", "LEFT", "FULL")} " +
          s"JOIN (${select(Seq(key, x), from, where)}) u(k, $name) ON u.k = o.store GROUP BY o.region"
      case 10 =>
        val pinned = usable.take(4).map(c => s"${c.sql} = ${dice.pick(c.literals)}")
        grouped(Nil, measures, from, where ++ pinned.filter(_ => dice.chance(90)))
      case _ => grouped(keys, measures, from, where)
    }
  }

  /** A subplan whose first column is an integer key and whose last is a number. */
  private def nested(from: Seq[Join], where: Seq[String], by: Seq[Column]): String = {
    val keys = by.map(_.sql)
    val x = measured.head.sql
    val inner = grouped(keys, Seq(s"count($x)"), from, where)
    val (first, last) = ("c0", s"c${keys.size}")
    val others = keys.indices.tail.map(i => s"c$i")
    val all = (first +: others).mkString(", ")
    val partition = (first +: others.drop(1)).mkString(", ")
    nesting match {
      case 0 => s"SELECT $all, $last AS n FROM ($inner) WHERE $last > 1"
      case 1 => s"SELECT $all, sum($last) OVER (PARTITION BY $partition) AS n FROM ($inner)"
      case 2 =>
        s"SELECT $all, rank() OVER (PARTITION BY $partition ORDER BY $last) AS n FROM ($inner)"
      case 3 => s"SELECT $partition, max($last) AS n FROM ($inner) GROUP BY $partition"
      case 4 =>
        s"SELECT $first, $last AS n FROM ($inner) UNION ALL " +
          "SELECT sale, count(*) FROM returns GROUP BY sale"
      case 5 =>
        s"SELECT $first, $last AS n FROM ($inner) INTERSECT SELECT store, flagship FROM stores"
      case _ =>
        s"SELECT $first, sum($last) AS n FROM ($inner) JOIN stores o ON $first = o.store " +
          s"GROUP BY $first, o.region WITH ROLLUP"
    }
  }

  private def overNested(from: Seq[Join], where: Seq[String]): String = {
    val by = if (kept.size > 2 && dice.chance(15)) kept.init else kept
    val pinned = kept.diff(by).map(c => s"${c.sql} = ${dice.pick(c.literals)}")
    val subplan = nested(from, where ++ pinned.filter(_ => dice.chance(80)), by)
    val columns = Seq(Column("c0", "int", Seq("1", "2", "3")), Column("n", "bigint", Seq("1", "2")))
    val filter = if (dice.chance(60)) s" WHERE ${predicate(columns, dice)}" else ""
    dice.oneOf(
      s"SELECT c0, n FROM ($subplan)$filter",
      s"SELECT c0, sum(n) FROM ($subplan)$filter GROUP BY c0",
      s"SELECT p.brand, n FROM ($subplan) JOIN items p ON c0 = p.item$filter"
    )
  }
}

private object RandomPairs {
  private sealed trait Kind
  private case object Rows extends Kind
  private case object Groups extends Kind
  private case object Nested extends Kind

  private final case class Join(kind: String, table: String, alias: String, on: String) {
    def addsColumns: Boolean = kind != "SEMI" && kind != "ANTI"
  }

  private def columns(joins: Seq[Join]): Seq[Column] =
    ("s" +: joins.filter(_.addsColumns).map(_.alias)).flatMap(columnsOf)
}
