package io.precast.listener

import com.fasterxml.jackson.databind.JsonNode
import com.fasterxml.jackson.databind.node.ObjectNode
import org.apache.spark.sql.SaveMode
import org.apache.spark.sql.catalyst.catalog.CatalogTable
import org.apache.spark.sql.catalyst.expressions.{Expression, Literal}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.util.CaseInsensitiveMap
import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.datasources._
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.precast.Internals

import io.precast.common.Json
import io.precast.source.SourceTable
import io.precast.store.WriteKind.{Append, Partitions, Whole}

/** Says which table a command changes, and how much of it. */
private[listener] object Writes {

  /** @param executed its plan, if it succeeded */
  def of(command: LogicalPlan, executed: Option[SparkPlan]): Option[JsonNode] = command match {
    case insert: InsertIntoHadoopFsRelationCommand =>
      val some = insert.staticPartitions.nonEmpty || Internals.overwritesDynamically(insert)
      val mode = if (insert.mode == SaveMode.Append) Append else if (some) Partitions else Whole
      Some(encode(insert.catalogTable.map(SourceTable.idOf), Seq(insert.outputPath.toString), mode))
    // Spark's Hive module is optional at run time, so its class must not be named.
    case _ if command.nodeName == "InsertIntoHiveTable" =>
      val fields = command.productIterator.toList
      for {
        table <- fields.collectFirst { case table: CatalogTable => table }
        overwrites <- fields.collectFirst { case flag: Boolean => flag }
        mode = if (table.partitionColumnNames.isEmpty) Whole else Partitions
      } yield encode(Some(SourceTable.idOf(table)), Nil, if (overwrites) mode else Append)
    case append: AppendData => named(append.table, Append)
    case overwrite: OverwriteByExpression => named(overwrite.table, scopeOf(overwrite.deleteExpr))
    case replace: ReplaceData => named(replace.table, Partitions).map(keepingFiles(executed))
    case write: V2WriteCommand => named(write.table, Partitions)
    case delete: DeleteFromTable => named(delete.table, scopeOf(delete.condition))
    case save: SaveIntoDataSourceCommand =>
      val options = CaseInsensitiveMap(save.options)
      val some = options.contains("replaceWhere") ||
        options.get("partitionOverwriteMode").exists(_.equalsIgnoreCase("dynamic"))
      val mode = if (save.mode == SaveMode.Append) Append else if (some) Partitions else Whole
      options.get("path").map(path => encode(None, Seq(path), mode))
    // Delta is optional too.
    case _ if DeltaCommands(command.getClass.getName) =>
      val target = command.getClass.getMethod("target").invoke(command).asInstanceOf[LogicalPlan]
      target.collectFirst { case leaf: LogicalRelation => leaf }.map { leaf =>
        val paths = Seq(leaf.relation).collect { case files: HadoopFsRelation =>
          files.location.rootPaths
        }
        keepingFiles(executed)(
          encode(
            leaf.catalogTable.map(SourceTable.idOf),
            paths.flatten.map(_.toString),
            Partitions))
      }
    case _ => None
  }

  private val DeltaCommands = Set("DeleteCommand", "UpdateCommand", "MergeIntoCommand")
    .map("org.apache.spark.sql.delta.commands." + _)

  private def keepingFiles(executed: Option[SparkPlan])(write: ObjectNode): ObjectNode = executed
    .flatMap(ReplacedFiles.rowsIn)
    .foldLeft(write.put("keeps_files", true))(_.put("replaced_rows", _))

  private def scopeOf(condition: Expression): String =
    if (condition == Literal.TrueLiteral) Whole else Partitions

  private def named(table: LogicalPlan, mode: String): Option[ObjectNode] = for {
    relation <- table.collectFirst { case relation: DataSourceV2Relation => relation }
    catalog <- relation.catalog
    identifier <- relation.identifier
    name = (catalog.name +: identifier.namespace.toList) :+ identifier.name
  } yield encode(Some(SourceTable.idOf(name)), Nil, mode)

  private def encode(table: Option[String], paths: Seq[String], mode: String): ObjectNode = {
    val json = Json.mapper.createObjectNode().put("table", table.orNull).put("mode", mode)
    paths.foldLeft(json.putArray("paths"))(_.add(_))
    json
  }
}
