package io.precast.source

import java.util.{TimeZone, UUID}

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.catalog.{CatalogTable, HiveTableRelation}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.columnar.InMemoryRelation
import org.apache.spark.sql.execution.datasources.{HadoopFsRelation, LogicalRelation}
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.types.StructType

import io.precast.common.Zones
import io.precast.store.SourceRecord

/** A plan leaf whose rows follow from its schema, its options and its files or snapshot. */
private[precast] trait SourceTable {

  /** `database.table`, `catalog.database.table`, or ``format.`path` ``. */
  def id: String

  def format: String

  /** Whether the rows that a change removed can still be read for a while. */
  def keepsOldFiles: Boolean = false

  /** Catalog, namespaces and table, where it is read by name. */
  def nameParts: Option[Seq[String]] =
    catalogTable.map(table => Seq("spark_catalog", table.database, table.identifier.table))

  /** The folders or files that it is read from, where SQL could name it by those. */
  def paths: Seq[String] = Nil

  /** Where its permissions are. */
  def roots: Seq[Path] = paths.map(new Path(_))

  /** The id that it has when it is read by path. */
  final def pathId: String = s"$format.`${paths.sorted.mkString(",").replace("`", "``")}`"

  def partitionColumns: Seq[String]

  def catalogTable: Option[CatalogTable]

  /** See [[Layout]]. */
  def layout: Map[String, String]

  final lazy val shape: String = Layout.digest(layout)

  /** What a scan of this very leaf would read now. */
  def state(spark: SparkSession, conf: Configuration, reading: Reading = Reading.Whole): TableState

  /** The leaf for a build: equal to no cached plan, and held to one state where it can be. */
  def pinned(): LogicalPlan

  final def record(state: TableState): SourceRecord = SourceRecord(
    id,
    shape,
    state.digest,
    Some(pathId).filter(path => paths.nonEmpty && path != id),
    state.snapshot,
    Some(state.bytes))
}

private[precast] object SourceTable {
  private[source] val PinOption = "precast.build"
  private val DeltaPackage = "org.apache.spark.sql.delta."
  private val IcebergClass = "org.apache.iceberg.spark.source.SparkTable"

  /** Does no I/O. */
  def of(leaf: LogicalPlan): Either[String, SourceTable] = leaf match {
    case _ if leaf.isStreaming => Left("a stream has no fixed content")
    case relation: LogicalRelation =>
      relation.relation match {
        case files: HadoopFsRelation if files.location.getClass.getName.startsWith(DeltaPackage) =>
          SnapshotTable.guarded("Delta Lake", leaf)(DeltaTable.of(relation, files))
        case _ => FileTable.of(relation)
      }
    case relation: DataSourceV2Relation if relation.table.getClass.getName == IcebergClass =>
      SnapshotTable.guarded("Iceberg", leaf)(IcebergTable.of(relation))
    case relation: HiveTableRelation => HiveTable.of(relation)
    case _: InMemoryRelation => Left("the query reads cached data; UNCACHE it to use views")
    case _ =>
      Left(s"${leaf.nodeName} is not a table of plain files, so changes to it would not show")
  }

  def idOf(table: CatalogTable): String =
    s"${table.database}.${table.identifier.table}"

  def idOf(name: Seq[String]): String = name
    .drop(if (name.size == 3 && name.head == "spark_catalog") 1 else 0)
    .map(part => if (part.matches("\\w+")) part else s"`${part.replace("`", "``")}`")
    .mkString(".")

  /** The name that SQL would give the table with this id. */
  def nameOf(id: String): Seq[String] = UnresolvedAttribute.parseAttributeName(id) match {
    case name @ Seq(first, _) if !id.startsWith(s"$first.`") => "spark_catalog" +: name
    case name => name
  }

  private[source] def newPin(): (String, String) = PinOption -> UUID.randomUUID().toString

  /** ORC and Hive read timestamps in the JVM's time zone, whatever the session's is. */
  def jvmZoneFor(schema: StructType): String =
    if (schema.catalogString.contains("timestamp")) Zones.canonical(TimeZone.getDefault.getID)
    else ""
}
