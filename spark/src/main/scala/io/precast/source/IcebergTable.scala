package io.precast.source

import java.util.TreeMap

import scala.collection.mutable

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.iceberg.BaseTable
import org.apache.iceberg.TableProperties.DEFAULT_NAME_MAPPING
import org.apache.iceberg.spark.source.SparkTable
import org.apache.iceberg.types.TypeUtil
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** The main branch of an Iceberg table in a catalog. */
private[source] final class IcebergTable(
    leaf: DataSourceV2Relation,
    table: SparkTable,
    name: Seq[String])
    extends SourceTable {

  override val id: String = SourceTable.idOf(name)

  override def nameParts: Option[Seq[String]] = Some(name)

  override def format: String = "iceberg"

  override def keepsOldFiles: Boolean = true

  override def roots: Seq[Path] = Seq(new Path(table.table.location))

  override def partitionColumns: Seq[String] = IcebergPartitions.columns(table.table)

  override def catalogTable: Option[CatalogTable] = None

  /** Field ids tell a column that was dropped and added again from the one before. */
  override lazy val layout: Map[String, String] = Layout.columns(table.schema) ++ Map(
    "UUID" -> String.valueOf(table.table.uuid),
    "set of field ids" -> new TreeMap[String, Integer](
      TypeUtil.indexByName(table.table.schema.asStruct)).toString,
    // It says which columns of files without field ids are read.
    s"property $DEFAULT_NAME_MAPPING" ->
      table.table.properties
        .getOrDefault(DEFAULT_NAME_MAPPING, "absent")
        .replaceAll("\\s*\n\\s*", "")
  )

  override def state(spark: SparkSession, conf: Configuration, reading: Reading): TableState =
    new IcebergState(table.table, table.schema, IcebergSnapshots.toScan(leaf), reading.filters)

  override def pinned(): LogicalPlan = {
    val held = IcebergSnapshots.hold(leaf, IcebergSnapshots.toScan(leaf))
    IcebergTable.withOptions(held, SourceTable.newPin())
  }
}

private[source] object IcebergTable {
  def withOptions(leaf: DataSourceV2Relation, more: (String, String)*): DataSourceV2Relation = {
    val options = new java.util.HashMap[String, String](leaf.options.asCaseSensitiveMap)
    more.foreach { case (key, value) => options.put(key, value) }
    leaf.copy(options = new CaseInsensitiveStringMap(options))
  }

  def of(leaf: DataSourceV2Relation): Either[String, SourceTable] = {
    val table = leaf.table.asInstanceOf[SparkTable]
    val isPinned = leaf.options.containsKey(SourceTable.PinOption)
    val options = mutable.Buffer.empty[String]
    if (!isPinned) leaf.options.keySet.forEach(key => options += key)
    val name =
      for (catalog <- leaf.catalog; identifier <- leaf.identifier)
        yield (catalog.name +: identifier.namespace.toList) :+ identifier.name
    // A suffix such as `tag_x` or `snapshot_id_1` is part of the identifier and not of the name.
    val plainName = name.filter(parts => parts.size > 2 && table.name.endsWith(s".${parts.last}"))

    val obstacle =
      if (table.table.getClass != classOf[BaseTable]) Some("is a metadata table")
      else if (!isPinned && IcebergSnapshots.travels(leaf)) Some("is read as of another time")
      else if (table.branch != null || SQLConf.get.contains("spark.wap.branch"))
        Some("is read on a branch")
      else options.headOption.map(option => s"is read with the option $option")
    obstacle
      .map(reason => s"${table.name} $reason")
      .toLeft(())
      .flatMap(_ => plainName.toRight(s"${table.name} is not read by its name in a catalog"))
      .map(new IcebergTable(leaf, table, _))
  }
}
