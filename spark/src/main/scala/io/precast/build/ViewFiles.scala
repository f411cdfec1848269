package io.precast.build

import scala.collection.mutable

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileStatus, Path}
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.catalog.CatalogStatistics
import org.apache.spark.sql.catalyst.expressions.Alias
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.execution.datasources.{
  HadoopFsRelation,
  LogicalRelation,
  PartitioningAwareFileIndex,
  PartitionSpec
}
import org.apache.spark.sql.execution.datasources.orc.OrcFileFormat
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.types.{DataType, StructType}

import io.precast.source.{Digest, Listing, SourceTable}
import io.precast.store.{ViewData, ViewRecord}

/**
 * The files of a view, listed once: the same listing checks them and serves the scan.
 *
 * A partition column is stored twice, in folder names and in a copy inside the files, because a
 * folder name does not give every value back: an empty string returns as NULL.
 */
private[precast] final class ViewFiles(view: ViewRecord, data: ViewData, conf: Configuration) {
  private val folder = new Path(data.location)
  private val files = Listing.beneath(folder.getFileSystem(conf), folder)
  private val schema = ViewFiles.schemaOf(data)

  def bytes: Long = files.map(_.getLen).sum

  def digest: String = Digest.of(
    Seq(
      new Listing(Seq("" -> files)).digest,
      if (view.format == "orc") SourceTable.jvmZoneFor(schema) else ""))

  def damage: Option[String] =
    if (digest == data.files) None else Some(s"its files in ${data.location} are gone or changed")

  /** The definition's columns in their order, with new expression ids. */
  def scan(spark: SparkSession): LogicalPlan =
    if (data.exactPartitions) {
      val relation = relationOf(spark, schema, view.partitionBy)
      if (view.partitionBy.isEmpty) relation
      else Project(schema.map(field => relation.output.find(_.name == field.name).get), relation)
    } else {
      val stored = StructType(schema.map { field =>
        val position = view.partitionBy.indexOf(field.name)
        if (position < 0) field else field.copy(name = ViewFiles.copyName(position))
      })
      val relation = relationOf(spark, stored, Nil)
      Project(relation.output.zip(schema).map { case (a, f) => Alias(a, f.name)() }, relation)
    }

  /** Each partition column as its folder's name gives it, and its copy. */
  def partitionsAndCopies(spark: SparkSession): LogicalPlan = {
    val columns = view.partitionBy.map(schema(_).copy(nullable = true))
    val copies = columns.zipWithIndex.map { case (f, i) => f.copy(name = ViewFiles.copyName(i)) }
    relationOf(spark, StructType(copies ++ columns), view.partitionBy)
  }

  private def relationOf(spark: SparkSession, columns: StructType, partitionBy: Seq[String]) = {
    val partitionSchema = StructType(partitionBy.map(columns(_)))
    val relation = HadoopFsRelation(
      new ListedFiles(spark, folder, files, partitionSchema),
      partitionSchema,
      StructType(columns.filterNot(field => partitionBy.contains(field.name))),
      bucketSpec = None,
      if (view.format == "orc") new OrcFileFormat else new ParquetFileFormat,
      // Skipping a file would turn an error into a wrong answer.
      Map("ignoreMissingFiles" -> "false", "ignoreCorruptFiles" -> "false")
    )(spark)
    val statistics = CatalogStatistics(BigInt(bytes.max(1L)), view.rows.map(BigInt(_)))
    LogicalRelation(relation, ViewTables.describe(view, data).copy(stats = Some(statistics)))
  }
}

private[precast] object ViewFiles {
  def copyName(position: Int): String = s"precast_partition_$position"

  def schemaOf(data: ViewData): StructType = DataType.fromJson(data.schema).asInstanceOf[StructType]
}

/** A file index over a listing that was already made. */
private[build] final class ListedFiles(
    spark: SparkSession,
    folder: Path,
    files: Seq[FileStatus],
    partitionColumns: StructType)
    extends PartitioningAwareFileIndex(spark, Map.empty, Some(partitionColumns)) {

  private lazy val spec =
    if (partitionColumns.isEmpty) PartitionSpec.emptySpec else inferPartitioning()

  override def rootPaths: Seq[Path] = Seq(folder)

  override def partitionSpec(): PartitionSpec = spec

  override def allFiles(): Seq[FileStatus] = files

  override def refresh(): Unit = ()

  override protected lazy val leafFiles: mutable.LinkedHashMap[Path, FileStatus] =
    mutable.LinkedHashMap(files.map(file => file.getPath -> file): _*)

  override protected lazy val leafDirToChildrenFiles: Map[Path, Array[FileStatus]] =
    files.toArray.groupBy(_.getPath.getParent)

  /** A view's folder never changes. Equal scans let Spark reuse exchanges and subqueries. */
  override def equals(other: Any): Boolean = other match {
    case listed: ListedFiles => listed.rootPaths == rootPaths
    case _ => false
  }

  override def hashCode(): Int = folder.hashCode
}
