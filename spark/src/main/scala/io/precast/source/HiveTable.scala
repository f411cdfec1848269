package io.precast.source

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.catalog.{CatalogStorageFormat, CatalogTable, HiveTableRelation}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

/** A table that Spark reads through a Hive SerDe, listing its folders anew for every scan. */
private[source] final class HiveTable(leaf: HiveTableRelation) extends SourceTable {
  private val table = leaf.tableMeta

  override val id: String = SourceTable.idOf(table)

  override def format: String = "hive"

  override def partitionColumns: Seq[String] = table.partitionColumnNames

  override def catalogTable: Option[CatalogTable] = Some(table)

  override lazy val shape: String = Digest.of(
    Seq(
      table.dataSchema.json,
      table.partitionSchema.json,
      SourceTable.jvmZoneFor(table.schema),
      HiveTable.describe(table.storage)
    ) ++ SourceTable.sorted(table.properties.filterNot(entry => HiveTable.isNeutral(entry._1))))

  override def list(spark: SparkSession, conf: Configuration): Listing = {
    val folders =
      if (!leaf.isPartitioned) {
        Seq("" -> new Path(table.location))
      } else {
        spark.sessionState.catalog.listPartitions(table.identifier).map { partition =>
          val parts = SourceTable.sorted(partition.spec) :+ HiveTable.describe(partition.storage)
          Digest.of(parts) -> new Path(partition.location)
        }
      }
    val located = folders.map { case (key, folder) => (key, folder.getFileSystem(conf), folder) }
    new Listing(Listing.each(located.toVector) { case (key, fs, folder) =>
      key -> Listing.beneath(fs, folder)
    })
  }

  override def listsFromCache: Boolean = false

  override def mayBePruned: Boolean = false

  override def pinned(): LogicalPlan =
    leaf.copy(tableMeta = table.copy(properties = table.properties + SourceTable.newPin()))
}

private[source] object HiveTable {

  /** Other input formats, such as the one for symlinks, read files outside the table's folder. */
  private val InputFormats = Set(
    "org.apache.hadoop.mapred.TextInputFormat",
    "org.apache.hadoop.mapred.SequenceFileInputFormat",
    "org.apache.hadoop.hive.ql.io.RCFileInputFormat",
    "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
    "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
    "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat"
  )

  private val HiddenState = Seq("storage_handler", "avro.schema.url")

  private val NeutralPrefixes = Seq(
    "precast.",
    "spark.sql.",
    "transient_lastDdlTime",
    "last_modified_",
    "comment",
    "numFiles",
    "numRows",
    "totalSize",
    "rawDataSize",
    "COLUMN_STATS_")

  def of(leaf: HiveTableRelation): Either[String, SourceTable] = {
    val table = leaf.tableMeta
    val properties = table.properties ++ table.storage.properties
    val source = new HiveTable(leaf)
    if (!table.storage.inputFormat.exists(InputFormats)) {
      Left(s"${source.id} has the input format ${table.storage.inputFormat.getOrElse("none")}")
    } else if (properties.get("transactional").exists(_.equalsIgnoreCase("true"))) {
      Left(s"${source.id} is transactional")
    } else {
      HiddenState.find(properties.contains).map(key => s"${source.id} sets $key").toLeft(source)
    }
  }

  private def isNeutral(property: String): Boolean = NeutralPrefixes.exists(property.startsWith)

  private def describe(storage: CatalogStorageFormat): String = Digest.of(
    Seq(storage.inputFormat, storage.serde).map(_.getOrElse("")) ++
      SourceTable.sorted(storage.properties))
}
