package io.precast.sql

import io.precast.Settings
import io.precast.store.{Store, Usage, ViewUsage}
import io.precast.testing.ViewSuite

class WashOutSuite extends ViewSuite {

  /** Makes views that grow in the order given. */
  private def createViews(names: String*): Unit = names.zipWithIndex.foreach { case (name, i) =>
    run(s"CREATE MATERIALIZED VIEW $name AS SELECT hash(id) AS h FROM range(${1 + i * 500})")
  }

  private def lastUsed(daysAgo: (String, Int)*): Unit = Store.of(spark).usage.update(Usage()) { _ =>
    Usage(daysAgo.map { case (id, days) =>
      val time = System.currentTimeMillis() - days * Settings.DayMs
      id -> ViewUsage(1, Some(time), time)
    }.toMap)
  }

  private def washOut(clause: String): Set[String] =
    rows(s"WASH OUT $clause").map(_.getString(0).stripPrefix(s"$database.")).toSet

  test("drops views that were unused for 30 days, or for as many as are given") {
    createViews("old", "idle", "busy")
    assert(washOut("MATERIALIZED VIEW").isEmpty)
    lastUsed(s"$database.old" -> 31, s"$database.idle" -> 29, s"$database.busy" -> 40)
    run("SELECT * FROM busy")
    assert(washOut("MATERIALIZED VIEW") == Set("old"))
    assert(washOut("MATERIALIZED VIEW USING UNUSED_DAYS 7") == Set("idle"))
    assert(rows("SHOW TABLES").map(_.getString(1)) == Seq("busy"))
  }

  test("keeps the most used, drops the largest, and applies several rules in turn") {
    createViews("a", "b", "c", "d")
    run("SELECT * FROM b", "SELECT * FROM b", "SELECT * FROM c", "SELECT * FROM d")
    assert(washOut("MATERIALIZED VIEW USING RESERVE_QUANTITY_BY_VIEW_COUNT 3") == Set("a"))
    val rules = "DROP_QUANTITY_BY_SPACE_CONSUMED 1, RESERVE_QUANTITY_BY_VIEW_COUNT 1"
    val dropped = rows(s"WASH OUT MATERIALIZED VIEW USING $rules").map(_.mkString(": "))
    assert(
      dropped == Seq(
        s"$database.c: not among the 1 most used",
        s"$database.d: among the 1 largest"))
  }

  test("leaves views that are pinned, managed or of unknown use") {
    createSales()
    createViews("plain", "pinned", "unknown")
    publish(Seq(wanted("managed", ByChannel)))
    sync()
    run("ALTER MATERIALIZED VIEW pinned PIN")
    lastUsed(s"$database.plain" -> 0, s"$database.pinned" -> 99, "managed" -> 99)
    assert(washOut("ALL MATERIALIZED VIEW") == Set("plain"))
    run("ALTER MATERIALIZED VIEW pinned UNPIN")
    assert(washOut("MATERIALIZED VIEW") == Set("pinned"))
  }

  test("use reaches the store in the background, without a command") {
    createSalesAndView()
    run(ByChannel)
    val use = waitFor("the record of use") {
      Store.of(spark).currentUsage().views.get(s"$database.mv").filter(_.uses > 0)
    }
    assert(use.uses == 1)
  }
}
