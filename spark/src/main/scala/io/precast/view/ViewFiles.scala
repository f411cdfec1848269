package io.precast.view

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.{FileStatus, Path}
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.catalog.{
  CatalogColumnStat,
  CatalogStatistics,
  ExternalCatalogUtils
}
import org.apache.spark.sql.catalyst.expressions.{Alias, Attribute, KnownNullable, NamedExpression}
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}
import org.apache.spark.sql.execution.datasources.{
  HadoopFsRelation,
  LogicalRelation,
  PartitionDirectory
}
import org.apache.spark.sql.execution.datasources.orc.OrcFileFormat
import org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat
import org.apache.spark.sql.types._

import io.precast.common.Digest
import io.precast.source.{FixedFiles, Listing, PartitionValues, ReadAccess, SourceTable}
import io.precast.store.{ViewData, ViewRecord}

/**
 * @param location
 *   the folder of the build that wrote it
 * @param name
 *   its path in that folder, which is empty for a view without partitions
 */
private[precast] final case class ViewPartition(
    location: String,
    name: String,
    files: Seq[FileStatus]) {
  def bytes: Long = files.map(_.getLen).sum

  /** Its values as the catalog holds them. */
  def texts: Seq[String] = name.split('/').toVector.filter(_.nonEmpty).map { step =>
    ExternalCatalogUtils.unescapePathName(step.substring(step.indexOf('=') + 1))
  }
}

/**
 * The files of a view, listed once: the same listing checks them and serves the scan.
 *
 * A partition column is stored twice, in folder names and in a copy inside the files, because a
 * folder name does not give every value back: an empty string returns as NULL.
 */
private[precast] final class ViewFiles private (
    view: ViewRecord,
    data: ViewData,
    val partitions: Seq[ViewPartition]) {
  private val schema = ViewFiles.storedSchemaOf(data)

  val partitionSchema: StructType = StructType(view.partitionBy.map(schema(_)))

  lazy val bytes: Long = partitions.map(_.bytes).sum

  lazy val digest: String = Digest.of(
    (if (view.format == "orc") SourceTable.jvmZoneFor(schema) else "") +:
      partitions.flatMap(_.files).map(Listing.identity).sorted)

  def damage: Option[String] =
    if (digest == data.files) None else Some(s"its files in ${data.location} are gone or changed")

  def areMany: Boolean = partitions.size > Listing.FewFolders

  private lazy val storage = new FolderWatch(partitions.flatMap(_.files))

  def areInPlace(conf: Configuration): Boolean = storage.holds(conf)

  /** Throws if the current user may list its files, but not read them. */
  def demandAccess(conf: Configuration): Unit =
    ReadAccess.demandFiles(partitions.flatMap(_.files), roots.head.getFileSystem(conf))

  def only(wanted: ViewPartition => Boolean): ViewFiles =
    new ViewFiles(view.copy(rows = None), data, partitions.filter(wanted))

  def valuesOf(partition: ViewPartition): InternalRow =
    InternalRow.fromSeq(partition.texts.zip(partitionSchema).map {
      case (ExternalCatalogUtils.DEFAULT_PARTITION_NAME, _) => null
      case (text, column) => PartitionValues.parse(text, column.dataType)
    })

  /** The definition's columns in their order and then the hidden ones, with new expression ids. */
  def scan(spark: SparkSession): LogicalPlan = {
    val rows = columns(spark)
    // Spark pushes no filter through this identity, down to the format's own comparisons.
    def shielded(column: Attribute): NamedExpression =
      if (isMisfiltered(column.dataType)) Alias(KnownNullable(column), column.name)() else column
    if (rows.output.exists(c => isMisfiltered(c.dataType))) Project(rows.output.map(shielded), rows)
    else rows
  }

  /** Parquet and ORC tell -0.0 from 0.0 and misplace NaN, and ORC's indexes round timestamps. */
  private def isMisfiltered(dataType: DataType): Boolean = dataType match {
    case FloatType | DoubleType => true
    case TimestampType | TimestampNTZType => view.format == "orc"
    case struct: StructType => struct.exists(field => isMisfiltered(field.dataType))
    case _ => false
  }

  private def columns(spark: SparkSession): LogicalPlan =
    if (data.exactPartitions) {
      val relation = relationOf(spark, schema, byFolder)
      if (view.partitionBy.isEmpty) relation
      else Project(schema.map(field => relation.output.find(_.name == field.name).get), relation)
    } else {
      val stored = StructType(schema.map { field =>
        val position = view.partitionBy.indexOf(field.name)
        if (position < 0) field else field.copy(name = ViewFiles.copyName(position))
      })
      val all = PartitionDirectory(InternalRow.empty, partitions.flatMap(_.files).toArray)
      val relation = relationOf(spark, stored, new FixedFiles(roots, new StructType, Seq(all)))
      Project(relation.output.zip(schema).map { case (a, f) => Alias(a, f.name)() }, relation)
    }

  /** Each partition column as its folder's name gives it, and its copy. */
  def partitionsAndCopies(spark: SparkSession): LogicalPlan = {
    val copies = partitionSchema.zipWithIndex.map { case (field, position) =>
      field.copy(name = ViewFiles.copyName(position))
    }
    relationOf(spark, StructType(copies ++ partitionSchema), byFolder)
  }

  private def roots: Seq[Path] = Seq(new Path(data.location))

  private lazy val byFolder = new FixedFiles(
    roots,
    partitionSchema,
    partitions.map(partition => PartitionDirectory(valuesOf(partition), partition.files.toArray)))

  private def relationOf(spark: SparkSession, columns: StructType, index: FixedFiles) = {
    val relation = HadoopFsRelation(
      index,
      index.partitionSchema,
      StructType(columns.filterNot(field => index.partitionSchema.exists(_.name == field.name))),
      bucketSpec = None,
      if (view.format == "orc") new OrcFileFormat else new ParquetFileFormat,
      ViewFiles.ReadOptions ++ ViewFiles.pageSkipping(columns)
    )(spark)
    LogicalRelation(relation, ViewTables.describe(view, data).copy(stats = Some(statistics)))
  }

  /**
   * Its size in memory, by which Spark decides to broadcast: sorted, a view can be a thousand times
   * smaller on disk. Spark shares that size among columns by their types' usual widths, so it is
   * scaled for the column that exceeds its own the most.
   */
  private def statistics: CatalogStatistics = {
    val excess =
      schema.map(f => data.widths.getOrElse(f.name, 0L).toDouble / f.dataType.defaultSize.max(1))
    val width = (ViewFiles.RowOverhead + schema.defaultSize) * (excess :+ 1.0).max
    val inMemory = BigDecimal(view.rows.getOrElse(0L) * width).toBigInt
    val widths = data.widths.map { case (column, mean) =>
      column -> CatalogColumnStat(avgLen = Some(mean))
    }
    CatalogStatistics(inMemory.max(BigInt(bytes.max(1L))), view.rows.map(BigInt(_)), widths)
  }
}

private[precast] object ViewFiles {
  private val RowOverhead = 8

  /** Whatever the session says: a skipped file, or a column read by position, is a wrong answer. */
  private val ReadOptions =
    Seq(
      "ignoreMissingFiles",
      "ignoreCorruptFiles",
      "orc.force.positional.evolution",
      "orc.skip.corrupt.data")
      .map(_ -> "false")
      .toMap

  /**
   * Texts and long decimals may be stored as deltas, and skipping within those has given wrong values
   * in readers that derive from Spark's. Whole row groups are still skipped.
   */
  private def pageSkipping(columns: StructType): Map[String, String] = {
    val hasBytes = columns.map(_.dataType).exists {
      case decimal: DecimalType => decimal.precision > Decimal.MAX_LONG_DIGITS
      case other => other.isInstanceOf[StringType] || other == BinaryType
    }
    if (hasBytes) Map("parquet.filter.columnindex.enabled" -> "false") else Map.empty
  }

  def apply(view: ViewRecord, data: ViewData, conf: Configuration): ViewFiles = {
    val folders = (data.location -> Nil) +: data.kept.map(kept => kept.location -> kept.except)
    val partitions = folders.flatMap { case (location, except) =>
      val root = new Path(location)
      val unused = except.toSet
      Listing
        .beneath(root.getFileSystem(conf), root)
        .groupBy(file => nameOf(file.getPath.getParent, view.partitionBy.size))
        .collect { case (name, files) if !unused(name) => ViewPartition(location, name, files) }
    }
    new ViewFiles(view, data, partitions.sortBy(_.name).toVector)
  }

  def copyName(position: Int): String = s"precast_partition_$position"

  def schemaOf(data: ViewData): StructType = parse(data.schema)

  def statesOf(data: ViewData): StructType = data.states.fold(new StructType)(parse)

  def storedSchemaOf(data: ViewData): StructType = StructType(schemaOf(data) ++ statesOf(data))

  private def parse(json: String): StructType = DataType.fromJson(json).asInstanceOf[StructType]

  private def nameOf(folder: Path, depth: Int): String =
    folder.toUri.getPath.split('/').takeRight(depth).mkString("/")
}
