package io.precast.build

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.catalog.{
  CatalogDatabase,
  CatalogStorageFormat,
  CatalogTable,
  CatalogTableType
}
import org.apache.spark.sql.execution.command.RepairTableCommand
import org.apache.spark.sql.types.StructType

import io.precast.PrecastException
import io.precast.store.{ViewData, ViewRecord}

/**
 * Shows views in the session's catalog as external tables, which any client can read. The store
 * stays the authority: the rewriter never looks here.
 */
private[precast] final class ViewTables(spark: SparkSession) {
  import ViewTables._

  private val catalog = spark.sessionState.catalog

  def exists(view: ViewRecord): Boolean = lookUp(identifier(view)).isDefined

  def createDatabase(name: String): Unit = if (!catalog.databaseExists(name)) {
    val location = new Path(spark.sessionState.conf.warehousePath, s"$name.db").toUri
    catalog.createDatabase(
      CatalogDatabase(name, "Materialized views kept by Precast", location, Map.empty),
      ignoreIfExists = true)
  }

  /** Fails unless the view could be given its name. */
  def checkName(view: ViewRecord): Unit = {
    if (!view.table.matches("\\w{1,128}")) {
      throw new PrecastException(s"'${view.table}' is not a valid name for a table")
    }
    if (!catalog.databaseExists(view.database)) {
      throw new PrecastException(s"The database ${view.database} does not exist")
    }
    if (lookUp(identifier(view)).exists(table => !viewId(table).contains(view.id))) {
      throw new PrecastException(s"Another table or view named ${view.name} already exists")
    }
  }

  /** Creates the view's table, or points it at the view's current data. */
  def show(view: ViewRecord): Unit = view.data.foreach { data =>
    val wanted = describe(view, data)
    val current = lookUp(wanted.identifier)
    if (!current.exists(isCurrent(_, view, data))) {
      checkName(view)
      if (view.partitionBy.isEmpty && current.exists(sameLayout(_, wanted))) {
        // One step, so that readers never miss the table.
        catalog.alterTable(
          current.get
            .withNewStorage(locationUri = wanted.storage.locationUri)
            .copy(stats = None, comment = wanted.comment))
      } else {
        hide(view.database, view.table)
        catalog.createTable(wanted, ignoreIfExists = true, validateLocation = false)
      }
      if (view.partitionBy.nonEmpty) {
        RepairTableCommand(
          wanted.identifier,
          enableAddPartitions = true,
          enableDropPartitions = false)
          .run(spark)
      }
      spark.catalog.refreshTable(wanted.identifier.quotedString)
    }
  }

  /** Drops the table if it is a view's, and says whether it was. */
  def hide(database: String, table: String): Boolean = {
    val name = TableIdentifier(table, Some(database))
    val isView = lookUp(name).exists(viewId(_).isDefined)
    if (isView) {
      catalog.refreshTable(name)
      catalog.dropTable(name, ignoreIfNotExists = true, purge = false)
    }
    isView
  }

  def namesIn(database: String): Set[String] =
    if (catalog.databaseExists(database)) catalog.externalCatalog.listTables(database).toSet
    else Set.empty

  private def lookUp(name: TableIdentifier): Option[CatalogTable] =
    if (name.table.matches("\\w+") && catalog.tableExists(name)) {
      Some(catalog.getTableRawMetadata(name))
    } else {
      None
    }

  private def isCurrent(table: CatalogTable, view: ViewRecord, data: ViewData): Boolean =
    table.storage.locationUri.map(new Path(_)).contains(new Path(data.location)) &&
      table.tracksPartitionsInCatalog == view.partitionBy.nonEmpty

  private def sameLayout(table: CatalogTable, wanted: CatalogTable): Boolean =
    table.schema.catalogString == wanted.schema.catalogString && table.provider == wanted.provider &&
      table.partitionColumnNames.isEmpty &&
      table.properties.filter(_._1.startsWith(DefinitionProperty)) == wanted.properties - IdProperty
}

private[precast] object ViewTables {
  private val IdProperty = "precast.view"
  private val DefinitionProperty = "precast.definition"

  /** Older metastores hold 4,000 bytes in a property. */
  private val CharactersPerProperty = 3000

  def viewId(table: CatalogTable): Option[String] = table.properties.get(IdProperty)

  def describe(view: ViewRecord, data: ViewData): CatalogTable = {
    val schema = ViewFiles.schemaOf(data)
    val ordered = schema.filterNot(field => view.partitionBy.contains(field.name)) ++
      view.partitionBy.map(schema(_))
    val definition = view.sql.grouped(CharactersPerProperty).zipWithIndex.map {
      case (text, 0) => DefinitionProperty -> text
      case (text, index) => s"$DefinitionProperty.${index + 1}" -> text
    }
    CatalogTable(
      identifier(view),
      CatalogTableType.EXTERNAL,
      CatalogStorageFormat.empty.copy(locationUri = Some(new Path(data.location).toUri)),
      StructType(ordered.map(_.copy(nullable = true))),
      provider = Some(view.format),
      partitionColumnNames = view.partitionBy,
      properties = definition.toMap + (IdProperty -> view.id),
      comment = view.comment
    )
  }

  private def identifier(view: ViewRecord): TableIdentifier =
    TableIdentifier(view.table, Some(view.database), Some("spark_catalog"))
}
