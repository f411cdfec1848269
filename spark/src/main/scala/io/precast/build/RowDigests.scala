package io.precast.build

import java.security.MessageDigest

import scala.collection.mutable

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.precast.Sessions
import org.apache.spark.sql.types.StructType

import io.precast.common.{Digest, Log, Problem}
import io.precast.functions.{OwnAggregate, RowOrder, Types}
import io.precast.source.{DeclaredKeys, SourceTable}
import io.precast.store.{RowDigest, SourceRecord}
import io.precast.view.{Definition, Lineage, UsedColumns}

/**
 * Digests of what a view reads of its small tables, which tell whether a reload changed any of it,
 * and for which of the view's keys. The order of the rows does not count.
 */
private[build] final class RowDigests(
    definition: Definition,
    scanned: Seq[SourceRecord],
    facts: TableFacts#Draft) {
  import RowDigests._

  private val largest = scanned.flatMap(_.bytes).foldLeft(0L)(_ max _)

  private lazy val seesOrder = RowOrder.breaksTiesAnywhere(definition.inlined)

  private lazy val used = UsedColumns.of(definition.inlined)

  private lazy val lineages = Lineage.of(definition.inlined)

  /** Absent where it would cost too much, or prove too little. */
  def of(table: String): Option[RowDigest] = TableFacts
    .small(table, definition, scanned)
    .filter(source =>
      source.bytes.exists(_ < largest) && !seesOrder && OwnAggregate.executorsHaveJar)
    .flatMap(read)

  private def read(source: SourceRecord): Option[RowDigest] = {
    val table = source.table
    def isOwn(leaf: LogicalPlan) = SourceTable.of(leaf).exists(_.id == table)
    val scans = used.filter(scan => isOwn(scan._1))
    val keys = DeclaredKeys.among(definition.sources).flatMap { key =>
      (if (key.table == table) key.columns else Nil) ++
        (if (key.parent == table) key.parentColumns else Nil)
    }
    val names = scans.flatMap(_._2).map(_.name) ++ keys
    // Through a second scan, a row would reach other groups than its own.
    val carried = lineages.filter(lineage => isOwn(lineage.leaf)) match {
      case Seq(only) => only.positions.keySet
      case _ => Set.empty[String]
    }
    scans.headOption.flatMap { case (leaf, _) =>
      val columns = leaf.output.filter(column => names.exists(_.equalsIgnoreCase(column.name)))
      val by = columns.filter(column => carried(column.name) && Types.isPlain(column.dataType))
      facts.about(source, ("digest", columns.map(_.name), by.map(_.name))) {
        val plan = Project(Alias(bucketOf(by), "bucket")() +: columns, leaf)
        digests(table, plan).map(RowDigest(by.map(_.name), _))
      }
    }
  }

  private def digests(table: String, plan: LogicalPlan): Option[Map[String, String]] = {
    val rows = Sessions.dataFrame(definition.spark, plan)
    val (schema, execution) = (rows.schema, rows.queryExecution)
    try {
      val sums = SQLExecution.withNewExecutionId(execution) {
        execution.toRdd.mapPartitions(sumsOfHashes(schema)).collect()
      }
      Some(sums.groupBy(_._1).map { case (bucket, parts) =>
        bucket.toString -> Digest.of(Seq(schema.catalogString, parts.map(_._2).sum.toString))
      })
    } catch {
      // The view itself may skip the partition that cannot be read.
      case Problem(cause) =>
        Log.info(s"No digest of the rows of $table: ${Problem.describe(cause)}")
        None
    }
  }
}

private[build] object RowDigests {

  /** Stored digests depend on it. */
  private val Buckets = 256L

  def bucketOf(keys: Seq[Expression]): Expression =
    if (keys.isEmpty) Literal(0L) else BitwiseAnd(new XxHash64(keys), Literal(Buckets - 1))

  /** Rows that differ have other bytes. Equal ones that do so too only cost a refresh. */
  private def sumsOfHashes(
      schema: StructType): Iterator[InternalRow] => Iterator[(Long, BigInt)] = { rows =>
    val (encode, sha) = (UnsafeProjection.create(schema), MessageDigest.getInstance("SHA-256"))
    val sums = mutable.Map.empty[Long, BigInt].withDefaultValue(BigInt(0))
    rows.foreach(row => sums(row.getLong(0)) += BigInt(1, sha.digest(encode(row).getBytes)))
    sums.iterator
  }
}
