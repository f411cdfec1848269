package io.precast.build

import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.Files

import io.precast.listener.ExecutionListener
import io.precast.store.{ClosedAccounts, Store, Usage, ViewUsage}
import io.precast.testing.{ViewSuite, Warnings}

class WitnessSuite extends ViewSuite {
  private val Web = "SELECT sum(qty) FROM sales WHERE channel = 'web'"
  private val Secret = "SELECT sum(qty) FROM sales WHERE concat(id, 'planted') = '7planted'"

  private def records: String = folder
    .resolve("store/builds")
    .toFile
    .listFiles()
    .map(file => new String(Files.readAllBytes(file.toPath), UTF_8))
    .mkString

  test("a view that answers none of its witnesses is not built, and the reason holds no literal") {
    createSales()
    val measure = "SELECT max(CASE WHEN channel = 'planted' THEN qty END) FROM sales"
    publishWitnesses("mv_a" -> Seq(Secret, "SELECT planted FROM sales"), "mv_b" -> Seq(measure))
    publish(Seq(wanted("mv_a", ByChannel), wanted("mv_b", ByChannel)))
    assert(sync() == Map("mv_a" -> "unmatched", "mv_b" -> "unmatched"))
    val refused = view("mv_a")
    assert(refused.error.get.contains("the view has no column for id"))
    assert(refused.witnesses.map(_.matched) == Seq(false) && refused.cost.totalMs == 0)
    assert(view("mv_b").error.get.startsWith("max(") && !records.contains("planted"))
    assert(!Files.exists(folder.resolve("store/data")))
    assert(sync()("mv_a") == "unmatched" && view("mv_a") == refused)

    publishWitnesses("mv_a" -> Seq(Secret, Web), "mv_b" -> Seq(measure))
    assert(sync() == Map("mv_a" -> "built", "mv_b" -> "unmatched"))
    assert(view("mv_a").witnesses.map(_.matched) == Seq(false, true))
  }

  test("witnesses that cannot be analyzed or read prove nothing, and run nothing") {
    createSales()
    publishWitnesses("mv_a" -> Seq("SELECT missing FROM sales", "DROP TABLE sales"))
    publish(Seq(wanted("mv_a", ByChannel)))
    assert(sync() == Map("mv_a" -> "built") && view("mv_a").witnesses.isEmpty)

    Files.write(folder.resolve(f"store/witnesses/${2}%020d.json"), "planted".getBytes(UTF_8))
    publish(Seq(wanted("mv_b", ByChannel), wanted("mv_c", ByChannel)))
    val warnings = Warnings.during(assert(sync().values.count(_ == "built") == 2))
    assert(warnings.size == 1 && warnings.head.contains("without witnesses"))
    assert(!warnings.head.contains("planted"))
  }

  test("each matching witness is timed once, within the cap, and is no use of the view") {
    createSales()
    publishWitnesses("mv_a" -> Seq(Web))
    publish(Seq(wanted("mv_a", ByChannel)))
    set("sync.witnessTimeLimit" -> "0")
    sync()
    assert(view("mv_a").witnesses.map(_.awaitsTiming) == Seq(true))
    set("sync.witnessTimeLimit" -> "10min")
    sync()
    val timed = view("mv_a")
    val timing = timed.witnesses.head.timing.get
    assert(timing.plainMs > 0 && timed.cost.witnessMs >= timing.plainMs + timing.viewMs)
    ExecutionListener.flushUsage(spark)
    assert(Store.of(spark).currentUsage().views.isEmpty)

    run("INSERT INTO sales VALUES (1, 1, 1, 'post')")
    assert(sync() == Map("mv_a" -> "refreshed") && view("mv_a").witnesses == timed.witnesses)
    assert(view("mv_a").cost.witnessMs == timed.cost.witnessMs)
  }

  test("a witness runs on the tables only if the view does not halve its time in the logs") {
    createSales()
    val hour = 3600000L
    publishLogged(Map(Web -> hour, ByChannel -> 0L), "mv_a" -> Seq(Web), "mv_b" -> Seq(ByChannel))
    publish(Seq(wanted("mv_a", ByChannel), wanted("mv_b", ByChannel)))
    sync()
    val (clear, doubtful) =
      (view("mv_a").witnesses.head.timing.get, view("mv_b").witnesses.head.timing.get)
    assert(clear.plainMs == hour && view("mv_a").cost.witnessMs == clear.viewMs)
    assert(doubtful.plainMs > 0 && view("mv_b").cost.witnessMs > doubtful.viewMs)
  }

  test("a witness that fails when it runs leaves the view live, and its literals unsaid") {
    createSales()
    spark.conf.set("spark.sql.ansi.enabled", "true")
    publishWitnesses(
      "mv_a" -> Seq(
        "SELECT cast(concat(channel, 'planted') AS int), sum(qty) FROM sales GROUP BY channel"))
    publish(Seq(wanted("mv_a", ByChannel)))
    val warnings = Warnings.during(assert(sync() == Map("mv_a" -> "built")))
    assert(
      view("mv_a").witnesses.map(witness => witness.matched -> witness.failed) == Seq(true -> true))
    assert(warnings.size == 1 && !(warnings.head + records).contains("planted"))
  }

  test("a view keeps its costs and estimate when it is refreshed, retired and built again") {
    createSales()
    val views = Seq(wanted("mv_a", ByChannel, "estimated_saving_ms" -> 900))
    publish(views)
    sync()
    val first = view("mv_a").cost
    assert(first.buildMs > 0 && first.totalMs == first.buildMs)
    run("INSERT INTO sales VALUES (1, 1, 1, 'post')")
    sync()
    val second = view("mv_a").cost
    run(s"ALTER MATERIALIZED VIEW ${database}_views.mv_a REBUILD")
    val third = view("mv_a").cost
    assert(
      0 < second.refreshMs && second.refreshMs < third.refreshMs && third.buildMs == first.buildMs)
    publish(Nil)
    sync()
    assert(view("mv_a").cost == third && view("mv_a").estimatedSavingMs.contains(900L))
    publish(views)
    sync()
    val last = view("mv_a").cost
    assert(last.buildMs > first.buildMs && last.refreshMs == third.refreshMs)
    assert(rows("SHOW MATERIALIZED VIEWS").head.getAs[Long]("cost_ms") == last.totalMs)
  }

  test("the ledger meters storage, and keeps the figures of a view whose record is dropped") {
    createSales()
    publish(Seq(wanted("mv_a", ByChannel)))
    sync()
    val (first, bytes) = (builds.storage.get, view("mv_a").bytes.get)
    assert(first.bytes == bytes && first.byteHours == 0)
    publish(Nil)
    sync()
    assert(builds.storage.contains(first), "retired files take room until they are deleted")
    val (store, cost) = (Store.of(spark), view("mv_a").cost)
    store.updateUsage(_.plus(Usage(Map("mv_a" -> ViewUsage(3, None, 0, savedMs = 700)))))
    store.updateBuilds(all => all.copy(views = all.views.map(_.copy(updatedMs = 1))))
    set("gracePeriod" -> "0s")
    sync()
    val last = builds.storage.get
    assert(last.bytes == 0 && last.untilMs > first.sinceMs)
    assert(last.byteHours == bytes * ((last.untilMs - first.sinceMs) / 3600000.0))
    assert(builds.views.isEmpty && builds.closed == ClosedAccounts(3, 700, cost))
    assert(store.currentUsage().views.isEmpty)
  }
}
