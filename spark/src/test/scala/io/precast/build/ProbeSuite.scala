package io.precast.build

import java.util.concurrent.ConcurrentLinkedQueue

import org.apache.spark.SparkConf
import org.apache.spark.scheduler.{SparkListener, SparkListenerJobStart}
import org.apache.spark.sql.precast.Internals

import io.precast.common.Settings
import io.precast.store.{Builds, ProbeRecord, Store}
import io.precast.testing.{ProbeFileSystem, ViewSuite}

class ProbeSuite extends ViewSuite {
  override protected def configure(conf: SparkConf): SparkConf =
    conf.set("spark.sql.codegen.wholeStage", "true")

  private def grouped(keys: String, from: String = "visits") =
    s"SELECT $keys, count(*) AS n, sum(ms) AS ms FROM $from GROUP BY $keys"

  private val ByUser = grouped("user_id, day")
  private val ByDay = grouped("day")

  private lazy val files = {
    val path = root.resolve("visits")
    spark
      .sql("""SELECT cast(pmod(hash(id), 20000) AS int) AS user_id, cast(id DIV 5000 AS int) AS day,
                concat('/page/', pmod(hash(id, 1), 3000)) AS url, pmod(hash(id, 2), 90000) AS ms
              FROM range(200000)""")
      .write
      .parquet(path.toString)
    path
  }

  private def createVisits(): Unit = run(
    s"CREATE TABLE visits USING parquet LOCATION 'probe:$files'")

  private def createDays(): Unit =
    run(
      "CREATE TABLE days USING parquet AS SELECT cast(id AS int) AS d, id % 7 AS weekday FROM range(40)")

  private def probe(id: String): ProbeRecord = builds.probes.find(_.id == id).get

  private def dataFolders: Seq[String] = folder.resolve("store/data").toFile.list().toList

  /** The descriptions of the jobs that it starts. */
  private def jobsOf(body: => Any): Set[String] = {
    val seen = new ConcurrentLinkedQueue[String]
    val listener = new SparkListener {
      override def onJobStart(job: SparkListenerJobStart): Unit =
        Option(job.properties.getProperty("spark.job.description")).foreach(seen.add)
    }
    spark.sparkContext.addSparkListener(listener)
    try {
      body
      Internals.awaitListeners(spark.sparkContext, 60000)
    } finally spark.sparkContext.removeSparkListener(listener)
    seen.toArray(Array.empty[String]).toSet
  }

  test("a view that its probe rules out is never built, and one that may fit is") {
    createVisits()
    val views =
      Seq(wanted("mv_large", ByUser, "estimated_bytes" -> 44000), wanted("mv_small", ByDay))
    publish(views, "budget_bytes" -> 100000)
    val jobs = jobsOf(assert(sync() == Map("mv_large" -> "over_budget", "mv_small" -> "built")))
    assert(jobs("Precast build probe mv_large"))
    assert(
      jobs.filter(_.startsWith("Precast build:")) == Set(
        s"Precast build: ${database}_views.mv_small"))
    val large = view("mv_large")
    assert(
      large.error.get.startsWith("it was probed at") && large.bytes.contains(
        probe("mv_large").bytes))
    assert(large.cost.probeMs > 0 && large.cost.totalMs == probe("mv_large").cpuMs)
    assert(view("mv_small").cost.probeMs > 0 && dataFolders.size == 1)
    assert(jobsOf(sync()).isEmpty)

    publish(views, "budget_bytes" -> 2 * large.bytes.get)
    assert(jobsOf(sync()) == Set(s"Precast build: ${database}_views.mv_large"))
    assert(view("mv_large").cost.probeMs == large.cost.probeMs)
    check(ByUser, "mv_large")
  }

  test("a join of two large tables is built without a probe, which would cost as much") {
    createVisits()
    val pairs = "visits a JOIN visits b ON a.ms = b.ms AND a.url = b.url"
    val sql = s"SELECT a.day, count(*) AS n FROM $pairs GROUP BY a.day"
    def isProbed(id: String, broadcast: String) = {
      spark.conf.set("spark.sql.autoBroadcastJoinThreshold", broadcast)
      publish(Seq(wanted(id, sql, "estimated_bytes" -> 44000)), "budget_bytes" -> 100000)
      jobsOf(sync()).contains(s"Precast build probe $id")
    }
    assert(isProbed("mv_broadcast", "100MB") && !isProbed("mv_shuffled", "1k"))
  }

  test("a view that cannot fail to fit is built without a probe") {
    createVisits()
    publish(Seq(wanted("mv_a", ByDay)))
    assert(!jobsOf(assert(sync() == Map("mv_a" -> "built"))).exists(_.contains("probe")))
  }

  test(
    "of views that are estimated to fit well, those with keys that logs do not count are probed") {
    createVisits()
    createDays()
    val views = Seq("user_id", "string(weekday)", "url").zipWithIndex.map { case (key, i) =>
      wanted(s"mv_$i", grouped(key, "visits JOIN days ON day = d"), "estimated_bytes" -> 5000)
    }
    publish(views, "budget_bytes" -> 2000000)
    assert(jobsOf(sync()).filter(_.contains("probe")) == Set("Precast build probe mv_2"))
  }

  test("probed sizes are close to built ones, and small views are measured whole") {
    createVisits()
    val candidates = Seq(
      wanted("mv_users", ByUser, "sort_by" -> Seq("day", "user_id")),
      wanted("mv_urls", grouped("url"), "sort_by" -> Seq("url")),
      wanted("mv_days", ByDay),
      wanted("mv_total", "SELECT max(ms) AS ms FROM visits"),
      wanted("mv_rows", "SELECT day, ms FROM visits WHERE day < 30"),
      wanted("mv_pairs", "SELECT DISTINCT url, user_id FROM visits", "sort_by" -> Seq("url")),
      wanted(
        "mv_parts",
        grouped("user_id, day", "visits WHERE day < 8"),
        "partition_by" -> Seq("day"))
    )
    publish(Nil, "probes" -> candidates)
    assert(sync().values.toList == candidates.map(_ => "probed"))
    assert(builds.views.isEmpty && dataFolders.isEmpty)
    assert(
      builds.probes.filter(_.share == 1).map(_.id).toSet == Set("mv_urls", "mv_days", "mv_total"))

    publish(candidates)
    sync()
    def factor(a: Long, b: Long) = a.max(b).toDouble / a.min(b)
    val errors = builds.probes.map { probe =>
      val built = view(probe.id)
      assert(factor(probe.rows, built.rows.get) < 1.2, probe.id)
      probe.id -> factor(probe.bytes, built.bytes.get)
    }
    val sampled = errors.filter(error => probe(error._1).share < 1).map(_._2).sorted
    assert(sampled.last < 1.5 && sampled(sampled.size / 2) < 1.15, errors)
    assert(errors.toMap.apply("mv_days") < 1.01)
  }

  test("candidates over the same join share one scan, which changes no figure") {
    createVisits()
    createDays()
    val candidates = Seq("user_id", "url, weekday").zipWithIndex.map { case (keys, i) =>
      wanted(s"mv_$i", grouped(keys, "visits JOIN days ON day = d"))
    }
    def probed(some: Seq[Map[String, Any]]): (Int, Seq[Long]) = {
      Store.of(spark).builds.update(Builds())(_.copy(probes = Nil))
      publish(Nil, "probes" -> some)
      val opened = ProbeFileSystem.callsDuring(sync()).count(_.startsWith(s"open $files"))
      (opened, builds.probes.map(_.rows))
    }
    val alone = candidates.map(one => probed(Seq(one)))
    assert(alone.head._1 > 0 && probed(candidates) == ((alone.head._1, alone.flatMap(_._2))))
    assert(spark.sparkContext.getPersistentRDDs.isEmpty)
  }

  test("a probe is reused while it is recent and its SQL the same, and dropped when it is old") {
    createSales()
    def age(days: Int): Unit = Store.of(spark).builds.update(Builds()) { all =>
      all.copy(probes =
        all.probes.map(p => p.copy(updatedMs = p.updatedMs - days * Settings.DayMs)))
    }
    def ask(sql: String) = {
      publish(Nil, "probes" -> Seq(wanted("../mv", sql)))
      sync().values.toList
    }
    val total = "SELECT sum(qty) AS qty FROM sales"
    assert(ask(ByChannel) == Seq("probed") && ask(ByChannel).isEmpty)
    assert(ask(total) == Seq("probed") && builds.probes.map(_.rows) == Seq(1))
    age(8)
    assert(ask(total) == Seq("probed") && dataFolders.isEmpty)
    age(31)
    assert(ask("SELECT reflect('java.lang.System', 'gc') AS x FROM sales") == Seq("failed"))
    assert(builds.probes.isEmpty)
  }

  test("when probes have used their time, candidates wait, and a build is cancelled for its size") {
    createVisits()
    set("sync.probeTimeLimit" -> "0")
    publish(
      Seq(wanted("mv_large", ByUser)),
      "budget_bytes" -> 100000,
      "probes" -> Seq(wanted("mv_b", ByDay)))
    assert(
      sync() == Map("mv_large" -> "over_budget", "mv_b" -> "deferred") && builds.probes.isEmpty)
    val cost = view("mv_large").cost
    assert(cost.discardedMs > 0 && cost.totalMs == cost.discardedMs)
  }
}
