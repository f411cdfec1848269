package io.precast.planning

import java.util.concurrent.TimeUnit

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.precast.access.Users
import io.precast.common.{Log, PrecastException, Problem, Rates, Setting, Settings}
import io.precast.rewrite.model.{
  Estimate,
  ForeignKey,
  Patch,
  ReplacedRows,
  Scan,
  View,
  ViewDefinition,
  ViewSource
}
import io.precast.source.{ResultSettings, SourceTable}
import io.precast.view.{IsolatedSessions, ViewFiles}

/** Offers the store's views to the rewriter for one planning. Every read obeys the deadline. */
private[planning] final class StoredViews(
    spark: SparkSession,
    index: ViewIndex,
    shortlist: Shortlist,
    deadline: Deadline,
    plan: LogicalPlan,
    occasion: Occasion)
    extends ViewSource {
  private lazy val conf = spark.sessionState.newHadoopConf()
  private lazy val settings = ResultSettings.of(spark)
  private val explain = occasion.isExplanation
  private val options = new Settings(spark)
  private val sessions = new IsolatedSessions(spark)
  private val freshness = new Freshness(spark, index, plan, occasion.moment, deadline, () => conf)
  private val admission = new Admission(spark, deadline, () => conf)
  private lazy val user = Users.current(spark)
  private var hasWarned = false
  private lazy val template = Template.of(plan)
  private val history = RunHistory.of(options.store)
  private var refusals = Vector.empty[(KnownView, String)]

  if (options(Setting.CostCheck)) history.follow(spark)

  /** The views that the guard has held back, each with a block that it would have answered. */
  def heldBack: Seq[(KnownView, String)] = refusals

  override def rates: Rates = index.rates

  override def tableOf(leaf: LogicalPlan): Either[String, String] =
    SourceTable
      .of(leaf)
      .map(table => index.known(table.id))
      .filterOrElse(shortlist.tables, "a table is read in a transaction")

  override def partitionColumns(leaf: LogicalPlan): Seq[String] =
    SourceTable.of(leaf).fold(_ => Nil, _.partitionColumns)

  /** For an explanation the matcher sees every view, as it gives the better reasons. */
  override def viewsOver(tables: Set[String]): Seq[View] =
    (if (explain) index.over(tables) else shortlist.views)
      .filter(view => options.verified.forall(_ == view.name))
      .map(new StoredView(_))

  def asPlanned(plain: LogicalPlan): LogicalPlan = freshness.asPlanned(plain)

  override def bytesRead(scan: Scan): Option[Long] = freshness.bytesRead(scan)

  override def recordedBytes(table: String): Option[Long] = index.recordedBytes(table)

  /** One line a query: when the store hangs, every view fails for the same reason. */
  private def warned(view: KnownView, reason: String): String = {
    if (!hasWarned) Log.warn(s"Not using the materialized view ${view.name}: $reason")
    hasWarned = true
    reason
  }

  final class StoredView(val known: KnownView) extends View {
    import known.{data, memo, record}

    private var tolerated = Option.empty[String]

    override def name: String = known.name

    override def tables: Set[String] = known.tables

    override def optionalTables: Set[String] = known.optionalTables

    override def bytes: Long = record.bytes.getOrElse(0L)

    override def rows: Long = record.rows.getOrElse(0L)

    override def definition: Either[String, ViewDefinition] =
      if (!record.rewriteEnabled && options.verified.isEmpty) {
        Left(s"rewriting is disabled for it: run ALTER MATERIALIZED VIEW $name ENABLE REWRITE")
      } else {
        otherSettings.orElse(memo.definition).orElse(recentFailure).getOrElse {
          deadline.read(s"the definition of $name")(analyze()).left.map(warned(known, _)).joinRight
        }
      }

    override def foreignKeysOf(table: String): Seq[ForeignKey] =
      KnownView.foreignKeys(known.keys, table)

    override def dependenciesIn(table: String): Seq[(String, String)] =
      KnownView.dependencies(data.dependencies, table)

    override def brokenKey: Option[String] = data.keys.flatMap { key =>
      key.broken.map(how => s"the key from ${key.table} to ${key.parent} is false, as $how")
    }.headOption

    override def scan(): LogicalPlan =
      files.fold(reason => throw new PrecastException(s"$name: $reason"), _.scan(spark))

    override def unusable(replaced: Seq[Scan]): Option[String] =
      data.flaw
        .orElse(Some(StoredViews.RuledOut).filter(_ => explain && !shortlist.views.contains(known)))
        .orElse(replaced.flatMap(scan => admission.refusalOfTable(scan.leaf)).headOption)
        .orElse(staleness(replaced).fold(reason => Some(warned(known, reason)), _.map(stale)))
        .orElse(files.left.toOption)
        .orElse(admission.refusalOfView(name, scan()))

    override def admit(estimate: Estimate): Either[String, String] = {
      val runs = history.of(known, template)
      val verdict = new Guard(record.witnesses, runs, System.currentTimeMillis()).judge(estimate)
      if (verdict.isLeft) refusals :+= known -> estimate.block
      verdict
    }

    override def patches(scan: Scan): Seq[Patch] =
      if (options(Setting.Partial)) freshness.patches(known, scan) else Nil

    override def replacedRows(scan: Scan): Option[ReplacedRows] =
      if (options(Setting.Partial)) freshness.replacedRows(known, scan) else None

    override def caveat: Option[String] = tolerated

    /** Why a query that was planned with it must not run so now, if there is a reason. */
    def objectionAtRun(now: Deadline, readsTables: Boolean, ranBefore: Boolean): Option[String] = {
      def changed = ResultSettings
        .difference(data, record.context.settings, ResultSettings.of(spark))
        .orElse(Some("its tolerance has run out").filter(_ =>
          tolerance.isDefined && toleranceNow.isEmpty))
        .orElse(freshness.objectionAtRun(known, now, ranBefore))
      val objection = (if (readsTables) changed else None).orElse(list(now).left.toOption)
      objection.map(reason => s"$name cannot be used any more: $reason")
    }

    private def staleness(replaced: Seq[Scan]): Either[String, Option[String]] = {
      val scans = if (options(Setting.Partial)) replaced else replaced.map(_.copy(filters = Nil))
      val pairs = freshness.pair(known, scans)
      def changed = pairs.iterator
        .map { case (built, scan) =>
          freshness.changes(known, built, scan).map { changes =>
            Some(s"the files of ${built.table} are not those that it was built from")
              .filterNot(_ => changes.isEmpty)
          }
        }
        .find(_ != Right(None))
        .getOrElse(Right(None))
      val other = pairs.flatMap { case (built, scan) => freshness.otherTable(known, built, scan) }
      (other.headOption, tolerance) match {
        case (None, Some(applied)) =>
          // Only an explanation needs to know whether the tolerance made a difference.
          if (explain && changed != Right(None)) tolerated = Some(applied)
          Right(None)
        case (None, None) => changed
        case (reason, _) => Right(reason)
      }
    }

    private lazy val tolerance: Option[String] = toleranceNow

    /** A view's own tolerance is for reading: a write would store the old data for good. */
    private def toleranceNow: Option[String] = {
      val age = (System.currentTimeMillis() - data.checkedMs).max(0L)
      options
        .optional(Setting.Tolerance)
        .orElse(record.toleranceMs.filterNot(_ => occasion.isStored))
        .filter(age < _)
        .map(limit => s"its data is ${age / 1000} s old, within the tolerance of ${limit / 1000} s")
    }

    private lazy val listed = list(deadline)

    private def files: Either[String, ViewFiles] = listed.left.map(warned(known, _))

    private def list(within: Deadline): Either[String, ViewFiles] = {
      // Named by the parent folder, as storage that hangs for one view hangs for all.
      val read =
        within.read(s"the views in ${data.location.take(data.location.lastIndexOf('/'))}") {
          val found = memo.files.filter(_.areInPlace(conf)).getOrElse(ViewFiles(record, data, conf))
          found.demandAccess(conf)
          memo.files = Some(found).filter(files => files.areMany && files.damage.isEmpty)
          found
        }
      read.flatMap(found => found.damage.map(_ + s": $remedy").toLeft(found))
    }

    /** Keeps its own outcome, so that work which outlasts the deadline is not lost. */
    private def analyze(): Either[String, ViewDefinition] = {
      val analyzed =
        try {
          val query = sessions.relations(record.context).analyze(record.sql, !record.managed)
          query
            .driftFrom(data, conf)
            .map(stale)
            .toLeft(query.withStatesOf(data).within(record.rolling, data.bound).forMatching)
        } catch {
          case Problem(cause) => Left(s"its definition no longer runs: ${Problem.describe(cause)}")
        }
      memo.definition = analyzed.toOption
      memo.failure = analyzed.left.toOption.map((_, System.nanoTime(), user))
      analyzed.joinRight
    }

    /** Said before matching, which would fail on the expressions that such a setting changes. */
    private lazy val otherSettings =
      ResultSettings.difference(data, record.context.settings, settings).map(Left(_))

    private def recentFailure: Option[Either[String, ViewDefinition]] = memo.failure.collect {
      case (reason, at, `user`) if System.nanoTime() - at < StoredViews.RetryNanos => Left(reason)
    }

    private def stale(reason: String): String =
      s"it is stale, as $reason: $remedy, and REFRESH TABLE if the table was changed from outside"

    private def remedy: String =
      if (record.managed) "run SYNC MATERIALIZED VIEWS" else s"run REFRESH MATERIALIZED VIEW $name"
  }
}

private[planning] object StoredViews {
  private val RuledOut =
    "it lacks a column that the query reads, or filters out rows that it needs"
  private val RetryNanos = TimeUnit.MINUTES.toNanos(1)
}
