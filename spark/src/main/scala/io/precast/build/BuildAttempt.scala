package io.precast.build

import scala.collection.mutable

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.catalyst.trees.TreePattern
import org.apache.spark.sql.precast.Sessions

import io.precast.access.Audience
import io.precast.common.{PrecastException, Rates, Settings, Threads}
import io.precast.planning.ViewRegistry
import io.precast.source.{Changes, FileDifference, Ledgers, ResultSettings, SourceTable, TableState}
import io.precast.store._
import io.precast.view.{ClockWatch, Definition, RollingWindow, ViewFiles}

/**
 * Writes one state of a view's tables into one folder. Its session must be the active one.
 *
 * @param flaw
 *   why the data must not stand in for the definition, if that is known already
 */
private[build] final class BuildAttempt(
    spark: SparkSession,
    wanted: ViewRecord,
    folder: Path,
    limits: Limits,
    flaw: Option[String],
    facts: TableFacts#Draft,
    shared: SharedChanges) {
  private val startedMs = System.currentTimeMillis()
  private val conf = spark.sessionState.newHadoopConf()
  private val audience = Some(new Audience(conf)).filter(_ => new Settings(spark).guardsData)
  private val unbounded = Definition.analyze(spark, wanted.sql, trusted = !wanted.managed).pinned
  private val states = mutable.Map.empty[SourceTable, TableState]
  private val scanned = unbounded.sources.map(table => table.record(stateOf(table))).distinct
  private val window = RollingWindow.of(wanted.rolling, unbounded, stateOf)
  private val definition = unbounded.within(window.rolling, window.bound)
  private val withStates = unbounded.withStates
  private val stored = withStates.within(window.rolling, window.bound)
  private val hidden = stored.plan.output.size - definition.plan.output.size
  private val whole = new BuildPlan(stored.plan, wanted, hidden)
  private val view = wanted.copy(partitionBy = whole.partitionBy, rolling = window.rolling)

  private lazy val matching = stored.forMatching

  private val rowDigests = new RowDigests(unbounded, scanned, facts)
  private val keyCheck = new KeyCheck(unbounded)
  private val digests = mutable.Map.empty[String, Option[RowDigest]]

  if (wanted.managed) {
    matching.fold(
      reason => Definition.refuse(s"no query could be rewritten to use it, as $reason"),
      ViewRegistry.of(new Settings(spark).store).remember(folder.toString, _)
    )
  }

  /** How to reuse an earlier build, or why it cannot be. */
  def incrementFrom(old: ViewRecord, data: ViewData, rates: Rates): Either[String, Increment] = {
    lazy val files = ViewFiles(old, data, conf)
    val sameLayout =
      old.format == view.format && old.partitionBy == view.partitionBy &&
        data.schema == whole.namedSchema.json
    ResultSettings
      .difference(data, old.context.settings, view.context.settings)
      .orElse(unbounded.driftFrom(data, conf))
      .orElse(Some("its columns, format or partitioning changed").filterNot(_ => sameLayout))
      .orElse(Some("its hidden states changed").filter(_ =>
        data.states != whole.states.map(_.json)))
      .orElse(data.flaw)
      .orElse(files.damage)
      .toLeft(Staleness.changesSince(data, unbounded, stateOf, conf))
      .flatMap(cheapest(old, files, new Ledgers(data.location), _, rates))
  }

  /** @param ofFiles the changes of those tables whose files changed */
  private def cheapest(
      old: ViewRecord,
      files: ViewFiles,
      ledgers: Ledgers,
      ofFiles: Map[String, Changes],
      rates: Rates): Either[String, Increment] = {
    val before = ledgers.digests(conf)
    digests ++= (before -- ofFiles.keys).map { case (table, digest) => table -> Some(digest) }
    val compared = before.flatMap { case (table, was) =>
      digestOf(table).map(is => (table, (was, is)))
    }
    val changes = ofFiles -- compared.collect { case (table, (was, is)) if was == is => table }
    val sizes = scanned.map(source => source.table -> source.bytes.getOrElse(0L)).toMap
    def asBuilt(table: SourceTable) = old.data.flatMap(_.sources.find(_.table == table.id))
    def differenceOf(table: SourceTable) =
      asBuilt(table).flatMap(built => stateOf(table).differenceFrom(built, ledgers.of(built, conf)))
    def netOf(table: SourceTable, files: FileDifference, leaf: LogicalPlan, used: Seq[Attribute]) =
      asBuilt(table).flatMap(
        shared.between(_, table.record(stateOf(table)), files)(spark, leaf, used))
    def beside(groups: Option[ChangedGroups]) = {
      val found = FoundTables(changes -- groups.toList.flatMap(_.ids), sizes, differenceOf, netOf)
      new Increments(old, files, withStates, window, found, groups, rates).best
    }
    val newRows =
      for (table <- unbounded.sources; how <- changes.get(table.id).toList)
        yield table.id -> (() => how.appended.getOrElse(stateOf(table).slice(how.region, how)))
    val best = beside(None).left.flatMap { whyNot =>
      val groups = ChangedGroups.of(withStates.inlined, compared)
      groups.flatMap(_ => beside(groups).toOption).toRight(whyNot)
    }
    best.map { step =>
      val method = if (changes.isEmpty && ofFiles.nonEmpty) Refresh.Copy else step.method
      val reloaded = ofFiles.keySet -- changes.keySet
      step.copy(method = method, newRows = newRows.toMap ++ step.newRows, reloaded = reloaded)
    }
  }

  def writeAll(): ViewRecord = write(whole, None, keyCheck.declared() ++ foundKeys())

  /** Writes nothing unless that view can stand in for some of the tables. */
  def writeFrom(parent: ViewRecord): Option[ViewRecord] =
    new ParentView(spark, parent, conf).rowsOf(stored, scanned).map { rows =>
      val built = write(planOf(rows), None, keyCheck.declared())
      built.copy(data = built.data.map(_.copy(builtFrom = Some(parent.id))))
    }

  /** The advisor counts on no such key, and each costs a scan. */
  private def foundKeys(): Seq[KeyRecord] =
    if (wanted.managed || !wanted.rewriteEnabled || wanted.rolling.isDefined) Nil
    else matching.fold(_ => Nil, keyCheck.find(_, scanned))

  def write(increment: Increment, old: ViewData): ViewRecord = {
    val plan = planOf(increment.rows)
    // A refresh is short and has few tasks, so there is room for the checks beside it.
    Threads.beside("keys", spark)(keyCheck.after(old.keys, increment.newRows)) { keys =>
      write(plan, Some(increment -> old), keys())
    }
  }

  private def planOf(reused: LogicalPlan): BuildPlan = {
    val rows = Sessions.dataFrame(spark, reused).toDF(whole.schema.fieldNames.toVector: _*)
    val (found, stored) = (rows.schema.catalogString, whole.schema.catalogString)
    if (found != stored) throw new PrecastException(s"its new rows are $found, not $stored")
    new BuildPlan(rows.queryExecution.analyzed, view, hidden)
  }

  private def write(
      plan: BuildPlan,
      reused: Option[(Increment, ViewData)],
      checkKeys: => Seq[KeyRecord]): ViewRecord = {
    val kept = reused.toList.flatMap(_._1.kept)
    val oldWidths = reused.fold(Map.empty[String, Long])(_._2.widths)
    def hasNewRows(table: String) = reused.forall(_._1.newRows.contains(table))
    ClockWatch.checkFiles(spark, plan.named, definition.columnUses)
    audience.foreach(_.createClosed(folder))
    ViewWriter.write(
      spark,
      plan.toWrite(isLarge, isGathered = reused.exists(_._1.endsInShuffle)),
      view.format,
      plan.encodings,
      view.partitionBy,
      folder)
    val keys = checkKeys
    val digested = scanned.flatMap(source => digestOf(source.table).map(source -> _))
    val dependencies =
      reused.toList.flatMap(_._2.dependencies).filterNot(known => hasNewRows(known.table)) ++
        matching.fold(_ => Nil, DependencyCheck.of(unbounded, _, scanned, facts, hasNewRows))
    val sources = settledSources()
    facts.keep(sources)
    new Ledgers(folder.toString).write(
      unbounded.sources.map(table => table -> stateOf(table)),
      digested.collect {
        case (source, digest) if sources.contains(source) => source.table -> digest
      }.toMap,
      conf)

    val draft: ViewData = ViewData(
      folder.toString,
      whole.namedSchema.json,
      files = "",
      exactPartitions = view.partitionBy.isEmpty,
      sources,
      definition.sqlViews,
      definition.columnUses,
      kept = kept,
      checkedMs = startedMs,
      bound = window.bound,
      anyZone = definition.ignoresZone,
      definition = Some(unbounded.digest),
      traits = definition.traits,
      keys = keys,
      states = whole.states.map(_.json),
      optionalTables = optionalTables,
      dependencies = dependencies
    )
    val files = ViewFiles(view, draft, conf)
    limits.oversize(files.bytes).foreach(throw _)
    val written = new ReadBack(spark, view, files.only(_.location == draft.location))
    val (newRows, widths) = written.rowsAndWidths()
    val data = draft.copy(
      files = files.digest,
      exactPartitions = written.partitionsAreExact(),
      flaw = flaw.orElse(written.flaw(plan.named)),
      widths = widths.map { case (column, bytes) =>
        column -> (if (kept.isEmpty) bytes else bytes.max(oldWidths.getOrElse(column, 0L)))
      }
    )
    if (kept.nonEmpty && !data.exactPartitions) {
      throw new PrecastException("a new partition has a value that no folder name can hold")
    }
    val rows = if (kept.isEmpty) newRows else new ReadBack(spark, view, files).rows()
    audience.foreach { guard =>
      val readers = guard.of(unbounded.sources, stateOf)
      guard.openContent(folder)
      (folder +: kept.map(old => new Path(old.location))).foreach(guard.admit(_, readers))
    }
    view.copy(rows = Some(rows), bytes = Some(files.bytes), data = Some(data))
  }

  private def isLarge: Boolean = wanted.bytes.exists(_ > ViewWriter.RowGroupBytes)

  private def optionalTables: Seq[String] =
    if (!definition.inlined.containsPattern(TreePattern.OUTER_JOIN)) Nil
    else matching.fold(_ => Nil, _.optionalTables.toVector.sorted)

  private def digestOf(table: String): Option[RowDigest] =
    digests.getOrElseUpdate(table, rowDigests.of(table))

  private def stateOf(table: SourceTable): TableState =
    states.getOrElseUpdate(table, table.state(spark, conf))

  /**
   * Hive lists a table's files while it scans, so a table that looks different afterwards was read
   * in an unknown state. That, or two states of one table, must equal no later listing.
   */
  private def settledSources(): Seq[SourceRecord] = {
    val after = unbounded.sources.map(table => table.record(table.state(spark, conf)))
    scanned.map { source =>
      if ((scanned ++ after).filter(_.table == source.table).distinct.size == 1) source
      else source.copy(files = "changed during the build", snapshot = None)
    }
  }
}
