package io.precast.scenario

import java.util.SplittableRandom

import io.precast.rewrite.Dice
import io.precast.scenario.Step.{Build, InBoth, Maintain, Probe, Scenario}

/**
 * Makes one script from a seed: a shop, and rounds in each of which a view is built, its tables
 * change and it may be refreshed. Scenarios come between all of these, and share their cost.
 */
final class World(seed: Long) {
  // Neighbouring seeds would start with the same choices.
  private val dice = new Dice(new SplittableRandom(seed).nextLong())

  private val platform = Platform.of(seed)
  private val shop = new Shop(platform, dice.pick(Values.Zones), dice)
  private val expressions = new Expressions(shop.values, dice)
  private val places = new Places(shop, expressions, dice)
  private val changes = new Changes(shop, dice)

  private val Broadcasts = "spark.sql.autoBroadcastJoinThreshold" -> "10m"

  def script(rounds: Int, scenariosPerState: Int): Script = {
    val settings = Seq(
      InBoth(s"SET spark.sql.session.timeZone=${shop.zone}"),
      InBoth(s"SET spark.sql.ansi.enabled=${dice.chance(40)}"),
      InBoth("SET spark.sql.sources.partitionOverwriteMode=dynamic")
    )
    val steps = settings ++ shop.setUp() ++ (1 to rounds).flatMap(round(_, scenariosPerState))
    Script(platform, steps)
  }

  private def round(number: Int, count: Int): Seq[Step] = {
    val view = s"mv$number"
    val pair =
      if (dice.chance(35)) new EverydayPairs(shop, expressions, dice)
      else new RandomPairs(shop, expressions, dice)
    def scenarios(count: Int) = Seq.fill(count)(scenario(view, pair))
    def change() =
      if (dice.chance(8)) Seq(changes.ofSettings())
      else Seq.fill(dice.oneOf(1, 1, 1, 2))(changes.to(tableOf(pair))).flatten
    def refresh = Maintain(view, s"REFRESH MATERIALIZED VIEW $view")
    // A race ends a state, as it leaves the view behind its tables.
    def race() = {
      val last = scenario(view, pair)
      val table = if (dice.chance(50)) tableOf(pair) else dice.pick(shop.dimensions)
      dice.below(6) match {
        case 0 | 1 =>
          val meanwhile = change() ++ Seq(refresh).filter(_ => dice.chance(25))
          val first = dice.oneOf(None, Some("explain"), Some("explain"), Some("collect"))
          // What a second run reads again depends on the stages, so these are Spark's usual ones.
          val settings = last.settings.filter(_ != Broadcasts) :+ Broadcasts
          Seq(last.copy(settings = settings, first = first, meanwhile = meanwhile))
        case 2 | 3 if !table.isLake => unannouncedChange(last, table)
        case _ => change()
      }
    }
    val start = Build(view, options(pair), pair.view.sql) +: scenarios(count)
    // After a load, a query is split between the view and the new rows.
    val loaded = if (dice.chance(60)) changes.load(shop.sales) +: scenarios(count) else Nil
    val changed = race() ++ scenarios(count / 2)
    val refreshed =
      if (dice.chance(50)) (refresh +: scenarios(count)) ++ race() ++ scenarios(count / 4) else Nil
    // Where tables keep their old files, queries and refreshes go by the files that differ.
    val merged = (1 to 2).filter(_ => shop.sales.isLake).flatMap { _ =>
      val tables = dice.some(pair.tables.filter(_.isLake) :+ shop.sales, 1, 2)
      (refresh +: tables.map(changes.inLake)) ++ scenarios(count / 4) :+ refresh
    }
    val end = Seq(Maintain(view, s"DROP MATERIALIZED VIEW $view")).filter(_ => dice.chance(50))
    start ++ loaded ++ changed ++ refreshed ++ merged ++ end
  }

  private def tableOf(pair: Pairs): Table =
    if (dice.chance(60)) shop.sales else dice.pick(pair.tables)

  /** Shows what a query has left in Spark's caches. */
  private def unannouncedChange(first: Scenario, table: Table): Seq[Step] = {
    val probe = Probe(
      s"SELECT day, count(*), sum(hash(${table.columns.head.name})) FROM ${table.identifier} GROUP BY day")
    val costCheck = "spark.precast.rewrite.costCheck" -> dice.chance(50).toString
    val afterwards = Seq(changes.tamper(table), probe, Probe(first.sql), changes.relist(table))
    Seq(changes.relist(table), first.copy(settings = Seq(costCheck), afterwards = afterwards))
  }

  private def options(pair: Pairs): String = {
    val partitions = pair.partitionColumn.filter(_ => dice.chance(30))
    partitions.map(column => s"PARTITIONED BY ($column) ").mkString +
      (if (dice.chance(20)) "USING orc " else "") +
      partitions
        .filter(pair.isPartitionOfSales(_) && dice.chance(25))
        .map(column => s"KEEP LAST 2 OF $column ")
        .mkString
  }

  private def scenario(view: String, pair: Pairs): Scenario = {
    val block = pair.query()
    val isStored = dice.chance(2) && block.columns.forall(_.isScalar)
    Scenario(
      view,
      if (isStored) block.sql else places.around(block),
      settings().toMap.toVector.sorted,
      dropsNulls = !isStored && dice.chance(2),
      storedAs = Some(dice.pick(platform.formats)).filter(_ => isStored)
    )
  }

  private def settings(): Seq[(String, String)] = Seq(
    3 -> Seq(changes.resultSetting()),
    3 -> Seq("spark.precast.rewrite.costCheck" -> "true"),
    2 -> Seq("spark.precast.rewrite.partial" -> "false"),
    4 -> Seq("spark.sql.adaptive.enabled" -> "true"),
    2 -> Seq(
      "spark.sql.codegen.wholeStage" -> "true",
      "spark.sql.codegen.factoryMode" -> "FALLBACK"),
    8 -> Seq(Broadcasts),
    5 -> Seq("spark.sql.constraintPropagation.enabled" -> "false"),
    5 -> Seq("spark.sql.planChangeValidation" -> "true")
  ).flatMap { case (percent, settings) => if (dice.chance(percent)) settings else Nil }
}
