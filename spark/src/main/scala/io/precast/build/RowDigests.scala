package io.precast.build

import java.security.MessageDigest

import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.execution.SQLExecution
import org.apache.spark.sql.precast.Sessions
import org.apache.spark.sql.types.StructType

import io.precast.common.{Digest, Log, Problem}
import io.precast.functions.RowOrder
import io.precast.source.{DeclaredKeys, SourceTable}
import io.precast.store.SourceRecord
import io.precast.view.{Definition, UsedColumns}

/**
 * Digests of what a view reads of its small tables, by which a reload that changed none of it is
 * known. The order of the rows does not count.
 */
private[build] final class RowDigests(
    definition: Definition,
    scanned: Seq[SourceRecord],
    facts: TableFacts#Draft) {
  import RowDigests._

  private val largest = scanned.flatMap(_.bytes).foldLeft(0L)(_ max _)

  private lazy val seesOrder = RowOrder.breaksTiesAnywhere(definition.inlined)

  private lazy val used = UsedColumns.of(definition.inlined)

  /** Absent where it would cost too much, or prove too little. */
  def of(table: String): Option[String] = TableFacts
    .small(table, definition, scanned)
    .filter(source => source.bytes.exists(_ < largest) && !seesOrder)
    .flatMap(read)

  private def read(source: SourceRecord): Option[String] = {
    val table = source.table
    val scans = used.filter(scan => SourceTable.of(scan._1).exists(_.id == table))
    val keys = DeclaredKeys.among(definition.sources).flatMap { key =>
      (if (key.table == table) key.columns else Nil) ++
        (if (key.parent == table) key.parentColumns else Nil)
    }
    val names = scans.flatMap(_._2).map(_.name) ++ keys
    scans.headOption.flatMap { case (leaf, _) =>
      val columns = leaf.output.filter(column => names.exists(_.equalsIgnoreCase(column.name)))
      facts.about(source, "digest" -> columns.map(_.name))(digest(table, Project(columns, leaf)))
    }
  }

  private def digest(table: String, plan: LogicalPlan): Option[String] = {
    val rows = Sessions.dataFrame(definition.spark, plan)
    val (schema, execution) = (rows.schema, rows.queryExecution)
    try {
      val total = SQLExecution.withNewExecutionId(execution) {
        execution.toRdd.mapPartitions(sumOfHashes(schema)).collect().sum
      }
      Some(Digest.of(Seq(schema.catalogString, total.toString)))
    } catch {
      // The view itself may skip the partition that cannot be read.
      case Problem(cause) =>
        Log.info(s"No digest of the rows of $table: ${Problem.describe(cause)}")
        None
    }
  }
}

private object RowDigests {

  /** Rows that differ have other bytes. Equal ones that do so too only cost a refresh. */
  private def sumOfHashes(schema: StructType): Iterator[InternalRow] => Iterator[BigInt] = { rows =>
    val (encode, sha) = (UnsafeProjection.create(schema), MessageDigest.getInstance("SHA-256"))
    Iterator(rows.map(row => BigInt(1, sha.digest(encode(row).getBytes))).sum)
  }
}
