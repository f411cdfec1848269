package io.precast.view

import org.apache.hadoop.conf.Configuration
import org.apache.spark.sql.{AnalysisException, DataFrame, SparkSession}
import org.apache.spark.sql.catalyst.TableIdentifier
import org.apache.spark.sql.catalyst.expressions.{Alias, SubqueryExpression}
import org.apache.spark.sql.catalyst.optimizer.InlineCTE
import org.apache.spark.sql.catalyst.parser.ParseException
import org.apache.spark.sql.catalyst.plans.logical.{
  Command,
  CTERelationRef,
  LeafNode,
  LocalRelation,
  LogicalPlan,
  OneRowRelation,
  Project,
  Range,
  View
}
import org.apache.spark.sql.execution.CommandExecutionMode
import org.apache.spark.sql.precast.{Internals, Sessions}

import io.precast.access.Policies
import io.precast.common.{Digest, PrecastException}
import io.precast.functions.OwnAggregate
import io.precast.rewrite.model.ViewDefinition
import io.precast.source.{ColumnUses, Ledgers, Slice, SourceTable, Traits}
import io.precast.store.{ColumnUse, Rolling, ViewData}

/** A view's analyzed query, known to depend on nothing but its sources and the settings. */
private[precast] final class Definition private (val spark: SparkSession, val plan: LogicalPlan) {
  private val nodes = Definition.nodes(plan)

  /** One for each leaf that reads a table, so a table may come more than once. */
  val sources: Seq[SourceTable] = nodes.flatMap {
    case _: CTERelationRef | _: OneRowRelation | _: LocalRelation | _: Range => None
    case leaf: LeafNode if leaf.nodeName != "ResolvedInlineTable" =>
      Some(SourceTable.of(leaf).fold(Definition.refuse, identity))
    case _ => None
  }

  /** A digest of the ordinary views that the query reads through. */
  val sqlViews: String = Digest.of(nodes.collect { case view: View =>
    val stored = view.desc
    Seq(stored.qualifiedName, stored.viewText.mkString, stored.schema.json) ++
      stored.properties.filter(_._1.startsWith("view.")).map(_.toString).toVector.sorted
  }.flatten)

  lazy val digest: String = MeaningDigest.of(inlined)

  /** Why the text may no longer mean what it meant when `data` was built. */
  def driftFrom(data: ViewData, conf: => Configuration): Option[String] = {
    def otherLayouts = for {
      now <- sources
      built <- data.sources if built.table == now.id
      if !data.sources.exists(source => source.table == now.id && source.shape == now.shape)
    } yield new Ledgers(data.location).otherLayout(built, now, conf)
    if (data.definition.isEmpty) {
      Some("an earlier release of Precast built it, and recorded too little to prove it fresh")
    } else if (sqlViews != data.sqlViews) {
      Some("an ordinary view that it reads was redefined")
    } else if (sources.map(_.id).toSet != data.sources.map(_.table).toSet) {
      Some("the names in its definition now mean other tables")
    } else {
      otherLayouts.headOption.orElse {
        Some("a view that it reads was redefined").filterNot(_ => data.definition.contains(digest))
      }
    }
  }

  /** Some columns of one of its tables, in all its rows unless some are given. */
  def columnsOf(table: String, names: Seq[String], rows: Option[Slice] = None): Option[DataFrame] =
    for {
      leaf <- nodes.find(node =>
        node.children.isEmpty && SourceTable.of(node).exists(_.id == table))
      columns = names.flatMap(name => leaf.output.find(_.name.equalsIgnoreCase(name)))
      if columns.size == names.size
    } yield Sessions.dataFrame(spark, Project(columns, rows.fold(leaf)(_.of(leaf))))

  def forMatching: Either[String, ViewDefinition] = Internals.withActive(spark) {
    ViewDefinition.of(spark, plan, SourceTable.of(_).map(_.id))
  }

  private lazy val optimized =
    Internals.withActive(spark)(spark.sessionState.optimizer.execute(plan.clone()))

  def columnUses: Map[String, ColumnUse] = Internals.withActive(spark)(ColumnUses.ofView(optimized))

  def ignoresZone: Boolean = Traits.ignoresZone(optimized)

  def traits: Seq[String] = Internals.withActive(spark)(Traits.of(optimized, sources))

  /** The query without WITH, so that each scan has one path to the output. */
  lazy val inlined: LogicalPlan = Internals.withActive(spark)(InlineCTE(alwaysInline = true)(plan))

  /** The query as a build stores it, with its [[HiddenStates]]. */
  def withStates: Definition = withHidden(OwnAggregate.canRun(_))

  /** The query as `data` holds it. An earlier release stored no states. */
  def withStatesOf(data: ViewData): Definition = {
    val stored = ViewFiles.statesOf(data)
    val found = withHidden(state => stored.fieldNames.contains(state.name))
    val hidden = found.plan.output.drop(plan.output.size)
    val agree = hidden.corresponds(stored) { (state, field) =>
      state.name == field.name && state.dataType.catalogString == field.dataType.catalogString
    }
    if (agree) found else this
  }

  private def withHidden(isWanted: Alias => Boolean): Definition = Internals.withActive(spark) {
    val extended = HiddenStates.added(inlined, sources.exists(_.keepsOldFiles), isWanted)
    if (extended eq inlined) this else new Definition(spark, extended)
  }

  /** The query as far as a rolling view holds it. */
  def within(rolling: Option[Rolling], bound: Option[String]): Definition =
    new Definition(spark, RollingWindow(rolling, bound).restrict(plan))

  /** The same query over leaves that no cached plan can replace. */
  def pinned: Definition = Internals.withActive(spark) {
    val held = plan.transformUpWithSubqueries { case leaf: LeafNode =>
      SourceTable.of(leaf).fold(_ => leaf, _.pinned())
    }
    new Definition(spark, held)
  }
}

private[precast] object Definition {

  /** @param trusted whether a user wrote the text; the advisor's text comes from logs */
  def analyze(spark: SparkSession, sql: String, trusted: Boolean): Definition =
    analyze(
      spark,
      sql,
      trusted,
      spark.sessionState.catalog.tableExists(_: TableIdentifier),
      identity)

  /** @param resolve may put analyzed plans in the place of tables' names */
  private[precast] def analyze(
      spark: SparkSession,
      sql: String,
      trusted: Boolean,
      exists: TableIdentifier => Boolean,
      resolve: LogicalPlan => LogicalPlan): Definition =
    Internals.withActive(spark) {
      val parser = spark.sessionState.sqlParser
      // The first refuses commands, and the second refuses text after the query.
      parser.parseQuery(sql)
      val parsed = parser.parsePlan(sql)
      if (!trusted) ManifestSql.violation(parsed, exists).foreach(refuse)
      val plan = spark.sessionState.executePlan(resolve(parsed), CommandExecutionMode.SKIP).analyzed
      if (plan.exists(_.isInstanceOf[Command])) refuse("it is a command, not a query")
      Determinism.violation(sql, nodes(plan)).foreach(refuse)
      // One user's filtered or masked rows must become neither a view's data nor its meaning.
      for {
        leaf <- nodes(plan) if leaf.children.isEmpty
        table <- SourceTable.of(leaf)
        reason <- Policies.restriction(spark, leaf)
      } refuse(s"this user may not read all of ${table.id}: $reason")
      new Definition(spark, plan)
    }

  /** Every node, those of subqueries included. */
  private def nodes(plan: LogicalPlan): Seq[LogicalPlan] = plan.flatMap { node =>
    val subqueries = node.expressions.flatMap(_.collect { case s: SubqueryExpression => s.plan })
    node +: subqueries.flatMap(nodes)
  }

  private[precast] def refuse(reason: String): Nothing =
    throw new PrecastException(s"$Refusal: $reason")

  private val Refusal = "The query cannot be materialized"

  /** Names of tables and paths are left out, as those may come back. */
  private val Mistakes =
    """PARSE_ UNRESOLVED_COLUMN UNRESOLVED_FIELD UNRESOLVED_ROUTINE UNRESOLVED_USING
    AMBIGUOUS_ DATATYPE_MISMATCH GROUP_ MISSING_AGGREGATION MISSING_GROUP_BY FIELD_NOT_FOUND
    INVALID_EXTRACT WRONG_NUM_ARGS UNSUPPORTED_""".split("\\s+")

  /** Whether a build failed for its text, so that trying again cannot help. */
  def isAtFault(failure: Throwable): Boolean = failure match {
    case own: PrecastException => own.getMessage.startsWith(Refusal)
    case _: ParseException => true
    case spark: AnalysisException => Mistakes.exists(name => spark.getMessage.startsWith(s"[$name"))
    case _ => false
  }
}
