package io.precast.planning

import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.Files

import org.apache.spark.sql.Row

import io.precast.common.BuiltFor
import io.precast.testing.ViewSuite

/** Values that a view, or the way that it is read, could change. */
class ValuesSuite extends ViewSuite {
  override protected def beforeEach(): Unit = {
    super.beforeEach()
    spark.conf.set("spark.sql.ansi.enabled", "false")
  }

  private def create(table: String, view: String): Unit =
    run(s"CREATE TABLE t USING parquet AS $table", s"CREATE MATERIALIZED VIEW mv $view")

  test("a view's files do not filter out negative zero or NaN") {
    create(
      "SELECT IF(id = 9, double('NaN'), double(id % 4)) AS price, -1 AS qty FROM range(400)",
      "AS SELECT price * qty AS amount FROM t")
    run("CREATE MATERIALIZED VIEW prices USING orc AS SELECT price FROM t")
    Seq("= 0" -> 100L, ">= 0" -> 101L, "> 5" -> 1L).foreach { case (test, n) =>
      assert(check(s"SELECT count(*) FROM t WHERE price * qty $test", "mv") == Seq(Row(n)))
    }
    assert(check("SELECT count(*) FROM t WHERE price + 0 > 5", "prices") == Seq(Row(1L)))
  }

  test("a view in ORC, whose reader can drop the sign of zero, serves no query if it has one") {
    create(
      "SELECT named_struct('z', (0.5D - id) * 0D) AS box FROM range(3)",
      "USING orc AS SELECT box FROM t")
    assert(check("SELECT box FROM t").map(_.toString).count(_.contains("-0.0")) == 2)
    assert(reason("SELECT box FROM t").contains("store it as Parquet"))
  }

  test("a list with a NULL does not reach ORC's reader, which would fail on it") {
    create(
      "SELECT id AS qty, CAST(id AS decimal(7, 2)) AS price FROM range(30)",
      "USING orc AS SELECT qty, price FROM t")
    val many = (1 to 20).mkString(", ")
    Seq(
      "qty IN (1, 2, NULL)" -> 2L,
      "price IN (1.00, 2.00, NULL) OR qty = 9" -> 3L,
      s"qty IN ($many, NULL)" -> 20L,
      "(qty IN (1, 2, NULL)) IS NULL" -> 28L).foreach { case (filter, n) =>
      assert(check(s"SELECT count(*) FROM t WHERE $filter", "mv") == Seq(Row(n)))
    }
  }

  test("try_add and try_multiply are neither plain nor associative") {
    create(
      "SELECT 2147483647 AS a, 2 AS b, -5 AS c",
      """AS SELECT max(a + b + c) AS s, max(a * b * c) AS p, max(try_add(a, b)) AS t FROM t
         GROUP BY b"""
    )
    check("SELECT max(c + b + a) FROM t", "mv")
    check("SELECT max(try_add(a, b)) FROM t", "mv")
    Seq("try_add(a, b) + c", "try_add(a + c, b)", "try_multiply(a, b) * c").foreach { e =>
      check(s"SELECT max($e) FROM t")
    }
  }

  test("a decimal sum is widened only to a type that holds it") {
    create(
      "SELECT id % 2 AS k, cast(9e18 AS decimal(19, 0)) AS v FROM range(99)",
      "AS SELECT k, sum(v) AS s FROM t GROUP BY k")
    assert(check("SELECT sum(cast(v AS decimal(38, 18))) FROM t") == Seq(Row(null)))
    check("SELECT sum(cast(v AS decimal(38, 9))) FROM t", "mv")
  }

  test("the variance of decimals rolls up from the states that the advisor reads off a plan") {
    create(
      "SELECT id % 2 AS k, cast(id / 4 AS decimal(7, 2)) AS p FROM range(9)",
      """AS SELECT k, count(double(p)) AS n, sum(double(p)) AS s, var_pop(double(p)) AS v
         FROM t GROUP BY k"""
    )
    check("SELECT round(variance(p), 9) FROM t", "mv")
  }

  test("a variance whose sums overflow is Spark's own: NaN, or 0 where Spark has mended that") {
    create(
      "SELECT id % 2 AS k, double(id) AS x FROM range(5)",
      "AS SELECT k, count(x) AS n, sum(x) AS s, var_pop(x) AS v FROM t GROUP BY k")
    check("SELECT round(variance(x), 9) FROM t", "mv")
    run("INSERT OVERWRITE t SELECT id % 2, 1e308D FROM range(3)", "REFRESH MATERIALIZED VIEW mv")
    val isMended = BuiltFor.SparkLine >= "4.3"
    assert(check("SELECT isnan(variance(x)) FROM t", "mv") == Seq(Row(!isMended)))
  }

  test("a day's start is not taken from its date in a zone that has had two midnights") {
    def days(zone: String, views: String*) = {
      spark.conf.set("spark.sql.session.timeZone", zone)
      run("REFRESH MATERIALIZED VIEW mv")
      check(
        "SELECT unix_seconds(date_trunc('DAY', ts)), count(*) FROM t GROUP BY date_trunc('DAY', ts)",
        views: _*)
      // Since Spark 4.3 a month's start may be either midnight too.
      val forMonths = if (BuiltFor.SparkLine >= "4.3") views else Seq("mv")
      check("SELECT date_trunc('MONTH', ts), count(*) FROM t GROUP BY 1", forMonths: _*)
    }
    create(
      "SELECT timestamp_seconds(1729987200 + id * 600) AS ts FROM range(200)",
      "AS SELECT to_date(ts) AS d, count(*) AS n FROM t GROUP BY 1")
    days("Atlantic/Azores")
    days("America/New_York", "mv")
  }

  test("a view that gave today's date to a time of day serves no query") {
    val query = "SELECT to_timestamp(s) AS at, count(*) AS n FROM t GROUP BY 1"
    create("SELECT '2026-01-02 10:15:00' AS s UNION ALL SELECT 'Tuesday'", s"AS $query")
    check(query, "mv")
    run("INSERT INTO t VALUES ('10:15:00')", "REFRESH MATERIALIZED VIEW mv")
    check(query)
    assert(reason(query).contains("a time of day without a date") && rows("TABLE mv").size == 3)
    publish(Seq(wanted("mv_a", query)))
    assert(sync() == Map("mv_a" -> "failed"))
  }

  test("the same holds for the timestamps of a CSV or JSON file") {
    Seq("csv" -> "10:15:00", "json" -> """{"at": "10:15:00"}""").foreach { case (format, line) =>
      Files.write(Files.createDirectory(folder.resolve(format)).resolve("a"), line.getBytes(UTF_8))
      val query = s"SELECT max(at) AS at FROM t_$format GROUP BY at"
      run(
        s"CREATE TABLE t_$format (at timestamp) USING $format LOCATION '$folder/$format'",
        s"CREATE MATERIALIZED VIEW mv_$format AS $query")
      assert(reason(query, s"mv_$format").contains("a time of day without a date"))
    }
  }

  test("a constant time of day is refused") {
    createSales()
    Seq("TIMESTAMP '10:15:00'", "timestamp('T10:15')", "to_timestamp('10:15')").foreach { time =>
      assert(
        refusal(s"CREATE MATERIALIZED VIEW mv AS SELECT id, $time AS at FROM sales").contains(
          "has no date"))
    }
    run("CREATE MATERIALIZED VIEW mv AS SELECT id, to_timestamp('10:15', 'HH:mm') AS at FROM sales")
  }

  test("grouping sets over a view do not group by a map or a float") {
    create(
      "SELECT id % 5 AS k, id % 2 AS g FROM range(99)",
      "AS SELECT k, g, count(*) AS n FROM t GROUP BY k, g")
    run("""CREATE TABLE d USING parquet AS
           SELECT id AS k, map('color', id % 2) AS attrs, (id - 2) * 0D AS zero FROM range(5)""")
    Seq("attrs['color']", "string(zero)").foreach { value =>
      check(s"SELECT g, count(DISTINCT $value) FROM t JOIN d USING (k) GROUP BY ROLLUP (g)", "mv")
    }
  }

  test("merged states of no rows give what Spark gives, also beside several DISTINCTs") {
    val states = "approx_count_distinct(x), collect_set(x), stddev(x), percentile_approx(x, 0.5)"
    create(
      "SELECT id % 5 AS k, id % 2 AS g, 7 AS x FROM range(99)",
      s"AS SELECT k, g, $states FROM t GROUP BY k, g")
    val query = s"SELECT count(DISTINCT k), count(DISTINCT g), $states FROM t WHERE k > 9"
    assert(check(query, "mv") == Seq(Row(0L, 0L, 0L, Nil, null, null)))
    val columns = spark.sql(query).queryExecution.optimizedPlan.output
    assert(columns.map(_.nullable) == Seq(false, false, false, false, true, true))
  }

  test("functions that see the order of rows do not get a view's") {
    create("SELECT 9 - id AS x, id % 3 AS k FROM range(9)", "AS SELECT k, x FROM t ORDER BY x")
    check("SELECT x FROM t", "mv")
    check("SELECT k, max_by(x, x), percentile_approx(x, 0.5) FROM t GROUP BY k", "mv")
    Seq("first(x)", "last(x)", "collect_list(x)", "any_value(x)").foreach { function =>
      check(s"SELECT k, $function FROM t GROUP BY k")
      check(s"SELECT k, $function OVER (PARTITION BY k) FROM t WHERE x > 1")
    }
    assert(reason("SELECT first(x) FROM t").contains("depends on the order of the rows"))
    checkFrame(spark.table("t").dropDuplicates("k"))
    check("SELECT first(s) FROM (SELECT k, sum(x) AS s FROM t WHERE k = 1 GROUP BY k)", "mv")
  }
}
