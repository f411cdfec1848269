package io.precast.build

import io.precast.testing.{ProbeFileSystem, ViewSuite}

/** SYNC builds a view from another that the manifest names. */
class ParentSuite extends ViewSuite {
  private val Measures = "sum(qty) AS qty, avg(qty) AS mean, sum(price) AS price"
  private val Fine = s"SELECT channel, item, $Measures FROM sales GROUP BY channel, item"
  private val Coarse = s"SELECT channel, $Measures FROM sales WHERE item > 0 GROUP BY channel"

  private def createTable(price: String = "cast(id / 4 AS decimal(7, 2))"): Unit = run(
    s"""CREATE TABLE sales USING parquet LOCATION 'probe:$folder/sales' AS
        SELECT id % 3 AS channel, id % 5 AS item, int(id) AS qty, $price AS price FROM range(60)""")

  private def family(parent: String = Fine) =
    Seq(wanted("mv_child", Coarse, "build_from" -> "mv_parent"), wanted("mv_parent", parent))

  private def origin: Option[String] = view("mv_child").data.get.builtFrom

  private def checkChild(): Unit = {
    val stored = rows(s"SELECT channel, qty, mean, price FROM ${view("mv_child").name}")
    assert(stored.sortBy(_.toString) == compared(spark.sql(Coarse))._2)
  }

  test("the parent is built first, and the child then reads no table") {
    createTable()
    def opens(views: Seq[Map[String, Any]]) = {
      publish(views)
      ProbeFileSystem.callsDuring(sync()).count(_.startsWith("open"))
    }
    val alone = opens(Seq(wanted("mv_alone", Fine)))
    assert(opens(family()) == alone && origin.contains("mv_parent"))
    checkChild()

    run("INSERT OVERWRITE sales SELECT 1, id, 2, 3 FROM range(4)")
    val steps = rows("SYNC MATERIALIZED VIEWS").map(row => row.getString(0) -> row.getString(5))
    assert(steps.map(_._1) == Seq("mv_child", "mv_parent"))
    assert(steps.head._2.endsWith("read from mv_parent"))
    checkChild()
  }

  test("a parent that is stale, disabled or switched off is not read") {
    createTable()
    def buildChild(change: String) = {
      publish(family().tail)
      sync()
      run(change)
      // A reserve is not brought forward.
      publish(family().take(1), "reserves" -> family().tail)
      assert(sync()("mv_child") == "built")
      checkChild()
      origin
    }
    val parent = s"${database}_views.mv_parent"
    assert(buildChild("SELECT 1").contains("mv_parent"))
    assert(buildChild("INSERT INTO sales VALUES (1, 1, 1000, 1)").isEmpty)
    assert(buildChild(s"ALTER MATERIALIZED VIEW $parent DISABLE REWRITE").isEmpty)
    run(s"ALTER MATERIALIZED VIEW $parent ENABLE REWRITE")
    assert(buildChild("ALTER MATERIALIZED VIEWS DISABLE REWRITE").isEmpty)
  }

  test("the manifest's word proves nothing") {
    createTable()
    publish(family(Fine.replace("GROUP", "WHERE qty > 9 GROUP")))
    assert(sync().values.toSet == Set("built") && origin.isEmpty)
    checkChild()
  }

  test("a sum that overflows only once its parts are merged fails the build, as from the tables") {
    spark.conf.set("spark.sql.ansi.enabled", "false")
    createTable(s"cast('2${"0" * 37}' AS decimal(38, 0))")
    publish(family())
    assert(sync() == Map("mv_child" -> "failed", "mv_parent" -> "built"))
    assert(view("mv_child").error.get.contains("overflows"))
  }
}
