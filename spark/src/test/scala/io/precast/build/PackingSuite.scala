package io.precast.build

import org.apache.spark.sql.functions.{col, input_file_name, max, min}

import io.precast.testing.ViewSuite

/** The order and encodings of a view's files. */
class PackingSuite extends ViewSuite {
  private val ByCustomer = """SELECT year, customer, max(note) AS note, sum(price * qty) AS total
    FROM sales GROUP BY year, customer"""

  private def createTable(): Unit = run(
    """CREATE TABLE sales USING parquet AS SELECT id % 2 AS year, id * 3 AS customer,
         nullif(concat('note ', id div 2), 'note 7') AS note, id % 3 AS qty,
         cast(id % 11 AS decimal(7, 2)) AS price
       FROM range(90000)""")

  private def sorted(id: String, sql: String, more: (String, Any)*) =
    wanted(id, sql, ("sort_by" -> Seq("year", "customer")) +: more: _*)

  test("a rising key is stored as deltas, which read back right wherever a filter starts") {
    createTable()
    val keys = "SELECT year, customer FROM sales GROUP BY year, customer"
    publish(Seq(sorted("mv_keys", keys), wanted("mv_plain", keys)))
    sync()
    assert(view("mv_keys").bytes.get * 10 < view("mv_plain").bytes.get)

    publish(Seq(sorted("mv_wide", ByCustomer)))
    sync()
    Seq("customer BETWEEN 130001 AND 130100", "year = 1 AND customer > 269000").foreach { filter =>
      val expected = check(s"SELECT * FROM ($ByCustomer) WHERE $filter", "mv_wide")
      val byName = rows(s"SELECT * FROM ${view("mv_wide").name} WHERE $filter")
      assert(expected.nonEmpty && byName.sortBy(_.toString) == expected)
    }
  }

  test("a view is sorted by a long text first if that makes it far smaller, and stays so") {
    run("""CREATE TABLE sales USING parquet AS
           SELECT id div 20000 AS year, sha2(string(id % 20000), 512) AS customer FROM range(80000)""")
    val keys = "SELECT year, customer FROM sales GROUP BY year, customer"
    publish(Seq(sorted("mv_texts", keys)))
    assert(sync() == Map("mv_texts" -> "built"))
    val built = view("mv_texts")
    assert(built.sortBy == Seq("customer", "year") && built.refresh.isEmpty)
    assert(built.bytes.get < 20000 * 128 && dataOf("mv_texts").getParent.toFile.list().length == 1)
    check(s"SELECT count(*), max(customer) FROM ($keys) WHERE year = 2", "mv_texts")
    run("INSERT INTO sales VALUES (9, 'new')")
    sync()
    assert(view("mv_texts").sortBy == built.sortBy)
  }

  test("the files of a large view each hold a range of its order") {
    createTable()
    spark.conf.set("spark.sql.shuffle.partitions", "4")
    spark.conf.set("spark.sql.adaptive.advisoryPartitionSizeInBytes", "64k")
    spark.conf.set("spark.sql.adaptive.coalescePartitions.minPartitionSize", "1k")
    publish(Seq(sorted("mv_large", ByCustomer, "estimated_bytes" -> (8L << 20))))
    sync()
    val place = col("year") * 1000000 + col("customer")
    val files = spark.table(view("mv_large").name).groupBy(input_file_name())
    val ranges = files.agg(min(place), max(place)).collect().sortBy(_.getLong(1)).toList
    assert(ranges.size > 1)
    assert(ranges.zip(ranges.tail).forall { case (a, b) => a.getLong(2) < b.getLong(1) })
  }
}
