package io.precast.build

import io.precast.store.Dependency
import io.precast.testing.{ProbeFileSystem, ViewSuite}

/** What a build finds to be true of its tables' rows, with nothing declared. */
class ProofSuite extends ViewSuite {
  private val BusyDays = """SELECT date, year, count(*) AS n FROM sales JOIN days USING (day)
    GROUP BY date, year HAVING n > 4"""
  private val InSomeYears = """SELECT date, count(*) AS n FROM sales JOIN days USING (day)
    WHERE year IN (2023, 2024) GROUP BY date HAVING n > 4"""
  private val ByYear = "SELECT year, sum(qty) AS qty FROM sales JOIN days USING (day) GROUP BY year"
  private val Total = "SELECT sum(qty) FROM sales"

  private def createTables(moreDays: String = ""): Unit = run(
    """CREATE TABLE sales USING parquet
       AS SELECT int(pow(id, 0.5)) AS day, int(id) AS qty FROM range(36)""",
    s"""CREATE TABLE days USING parquet LOCATION 'probe:$folder/days' AS SELECT * FROM VALUES
        (0, 'a', 2023), (1, 'b', 2023), (2, 'c', 2023), (3, 'd', 2024), (4, 'e', 2025), (5, 'f', 2024)
        $moreDays AS days(day, date, year)"""
  )

  private def dependencies(name: String = "mv") = view(name).data.get.dependencies

  test("a view with one more key answers a query under HAVING, as its other keys decide that one") {
    createTables()
    run(s"CREATE MATERIALIZED VIEW mv AS $BusyDays")
    assert(dependencies() == Seq(Dependency(s"$database.days", "date", "year")))
    assert(check(InSomeYears, "mv").size == 3)
    check(InSomeYears.replace("date", "year"))
  }

  Seq("(1, 'a', 2024)", "(2, 'a', NULL)", "(0, NULL, 2023), (1, NULL, 2024), (1, NULL, 2023)")
    .foreach { days =>
      test(s"a refresh finds that the dependency no longer holds: $days") {
        createTables()
        run(s"CREATE MATERIALIZED VIEW mv AS $BusyDays", s"INSERT INTO days VALUES $days")
        checkStale(spark.sql(InSomeYears))
        refresh()
        assert(dependencies().isEmpty)
        check(InSomeYears)
      }
    }

  test("padded rows are none of the table's, so nothing follows across an outer join") {
    createTables(", (1, NULL, 2023)")
    run("INSERT INTO sales VALUES (9, 1), (9, 1)")
    val from = "FROM sales LEFT JOIN days USING (day)"
    run(s"""CREATE MATERIALIZED VIEW mv AS
            SELECT date, year, count(*) AS n $from GROUP BY date, year HAVING n > 4""")
    assert(
      check(s"SELECT date, count(*) AS n $from GROUP BY date HAVING n > 4").exists(_.isNullAt(0)))
  }

  test("SYNC builds a view that rests on a dependency only if that holds") {
    createTables(", (1, 'a', 2024)")
    publishWitnesses("mv_a" -> Seq(InSomeYears))
    publish(Seq(wanted("mv_a", BusyDays)))
    assert(sync() == Map("mv_a" -> "unmatched"))
    run("INSERT OVERWRITE days SELECT int(id), string(id), 2023 FROM range(6)")
    assert(sync() == Map("mv_a" -> "built"))
    assert(view("mv_a").witnesses.map(_.timing.isDefined) == Seq(true))
    check(InSomeYears, "mv_a")
  }

  test("one SYNC reads a small table once for all that its builds ask of it") {
    createTables()
    def opens(names: String*) = {
      publish(names.map(wanted(_, BusyDays)))
      ProbeFileSystem.callsDuring(sync()).count(_.startsWith("open"))
    }
    val (one, two) = (opens("mv_a"), opens("mv_b", "mv_c"))
    assert(two < 2 * one && dependencies("mv_c") == dependencies("mv_b"))
  }

  test("a join that gives each row one partner is left out, with no key declared") {
    createTables()
    run(s"CREATE MATERIALIZED VIEW mv AS $ByYear")
    check(Total, "mv")
    run("INSERT INTO sales VALUES (1, 100)")
    assert(refresh() == "merge")
    check(Total, "mv")
  }

  Seq(
    "INSERT INTO sales VALUES (9, 100)",
    "INSERT INTO sales VALUES (NULL, 100)",
    "INSERT INTO days VALUES (1, 'z', 2030)",
    "INSERT OVERWRITE days VALUES (1, 'z', 2030)"
  ).foreach { change =>
    test(s"a key that was found is checked at each refresh: $change") {
      createTables()
      run(s"CREATE MATERIALIZED VIEW mv AS $ByYear", change)
      compared(spark.sql(Total))
      refresh()
      assert(view("mv").data.get.keys.isEmpty)
      check(Total)
    }
  }

  test("a join under a filter drops rows, whatever its key") {
    createTables()
    run(s"CREATE MATERIALIZED VIEW mv AS ${ByYear.replace("GROUP", "WHERE date < 'c' GROUP")}")
    check(Total)
  }
}
