package io.precast.build

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.precast.ProcessorTime

import io.precast.access.OtherRules
import io.precast.common.{Log, PrecastException, Problem, Setting, Settings}
import io.precast.store.{
  Builds,
  Manifest,
  Rolling,
  State,
  Store,
  ViewCost,
  ViewRecord,
  WantedSketch,
  WantedView
}
import io.precast.view.{Definition, ViewTables}

/** One pass down the ranking of one manifest. */
private[build] final class SyncRun(
    spark: SparkSession,
    store: Store,
    folders: DataFolders,
    manifest: Manifest,
    manifestNumber: Long,
    under: BuildSettings,
    progress: SyncProgress,
    resting: Set[String]) {
  import SyncRun._
  import SyncStep.Deferred

  private val settings = new Settings(spark)
  private val timeLimit =
    Limits(deadlineMs = System.currentTimeMillis() + settings(Setting.SyncTimeLimit))
  private val maxBuildBytes =
    settings.optional(Setting.MaxBuildSize).getOrElse(manifest.budgetBytes)
  private val maxRetiredBytes = settings
    .optional(Setting.MaxRetiredSize)
    .getOrElse(manifest.budgetBytes.min(Long.MaxValue / RetiredBudgets) * RetiredBudgets)
  private val format = settings(Setting.Format)
  private val context = under.context
  private val tables = new ViewTables(spark)
  private val shared =
    new SharedChanges(settings(Setting.SharedFrom), () => builds.live.filter(_.managed))
  private val builder =
    new ViewBuilder(spark, folders, manifest.rates, Some(context.settings), shared)
  private val staleness = new Staleness(spark, Some(context.settings))
  private val probes = new Probes(spark, store, folders, timeLimit, announce)
  private val hearings = new Hearings(spark, store, timeLimit, announce)
  private val firstChoices = manifest.views.map(_.id).toSet

  /** Read again before each build, as another run may have done it. */
  private var builds = store.currentBuilds()

  private var confirmed = Vector.empty[ViewRecord]
  private var viewsDone = 0

  /** The steps of views that were taken before their turn. */
  private var early = Map.empty[String, SyncStep]

  /** Adds what this run learned without building: which views are fresh, and how tables change. */
  def withFindings(current: Builds, nowMs: Long): Builds = TableHistory.update(
    confirmed.foldLeft(current)(_.confirm(_)),
    staleness.sightings.toVector,
    builder.reloads,
    nowMs,
    nowMs - Synchronizer.HistoryMs)

  def steps(): Seq[SyncStep] = {
    if (manifest.ranked.nonEmpty) tables.createDatabase(settings.syncDatabase)
    val viewSteps =
      try syncViews()
      finally shared.close()
    val fresh = viewSteps.filter(step => SyncStep.UpToDate(step.action)).map(_.view)
    hearings.time(fresh.flatMap(builds.find(_).toList))
    val candidates = manifest.probes.filterNot(probe => resting(probe.id)).map(newRecord(_, None))
    viewSteps ++ manifest.sketches.flatMap(measure) ++ probes.steps(
      candidates,
      store.currentBuilds())
  }

  private def syncViews(): Seq[SyncStep] = {
    var left = Budget.of(manifest)
    manifest.ranked.map { wanted =>
      bringForwardParent(wanted, left)
      val step = early.get(wanted.id).filter(stillStands(wanted, _)).getOrElse(sync(wanted, left))
      recordOf(wanted).filter(_.data.isDefined).foreach { view =>
        left = left.less(view.bytes.getOrElse(0L))
        Log.orWarn(s"Could not show ${view.name} in the catalog")(tables.show(view))
      }
      viewsDone += 1
      step
    }
  }

  /** It gets the room that the views between the two are expected to leave. */
  private def bringForwardParent(child: WantedView, left: Budget): Unit =
    for (id <- child.buildFrom if id != child.id && !early.contains(id)) {
      val (between, rest) = manifest.views.dropWhile(_.id != child.id).span(_.id != id)
      val room = between.foldLeft(left) { (room, view) =>
        room.less(recordOf(view).flatMap(_.bytes).getOrElse(view.estimatedBytes))
      }
      for (parent <- rest.headOption if room.fits(parent.estimatedBytes)) {
        early += id -> sync(parent, room)
      }
    }

  private def stillStands(wanted: WantedView, step: SyncStep): Boolean =
    if (SyncStep.UpToDate(step.action)) recordOf(wanted).exists(_.data.isDefined)
    else step.action == State.Failed

  private def announce(work: String): Unit = progress.begin(work, viewsDone, manifest.ranked.size)

  private def sync(wanted: WantedView, left: Budget): SyncStep = {
    val known = recordOf(wanted)
    val room = left.bytes.min(maxBuildBytes)
    val live = known.filter(_.data.isDefined)
    val standing = live.map { view =>
      staleness.check(view, rollingOf(wanted, known)).flatMap { fresh =>
        OtherRules.reasonToRebuild(spark, view).toLeft(fresh)
      }
    }
    def skip(action: String, reason: String) = stepOf(wanted.id, action, known, Some(reason))
    val objection = live.flatMap(_.data).flatMap(under.objection)

    if (objection.isDefined) {
      stepOf(wanted.id, State.Failed, known, objection)
    } else if (standing.exists(_.isRight)) {
      confirmed ++= standing.flatMap(_.toOption)
      Log.orWarn(s"Could not update who may read ${wanted.id}")(
        live.foreach(staleness.updateReaders))
      stepOf(wanted.id, "kept", known, None)
    } else if (live.isEmpty && awaitsApproval(wanted)) {
      skip(State.Pending, s"run APPROVE MATERIALIZED VIEW ${wanted.id}")
    } else if (left.views <= 0) {
      skip("skipped", s"better views fill all ${manifest.maxViews} places")
    } else if (known.exists(view =>
        view.state == State.OverBudget && view.bytes.exists(_ > room))) {
      skip(State.OverBudget, s"it was measured before, and only $room bytes are left")
    } else if (room <= 0 || (known.isEmpty && !firstChoices(
        wanted.id) && wanted.estimatedBytes > room)) {
      skip("skipped", s"only $room bytes are left")
    } else if (known.exists(wouldTimeOutAgain)) {
      skip(State.Failed, "it timed out before; raise spark.precast.sync.timeLimit")
    } else if (resting(wanted.id) && known.exists(_.state == State.Failed)) {
      stepOf(wanted.id, State.Failed, known, known.flatMap(_.error))
    } else {
      builds = store.currentBuilds()
      if (recordOf(wanted) != known) sync(wanted, left)
      else {
        val whyStale = standing.flatMap(_.left.toOption)
        def start = live.fold(buildFirst(wanted, known, room)) { old =>
          build(newRecord(wanted, known).copy(witnesses = old.witnesses), known, room, whyStale)
        }
        reasonToWait.fold(start)(skip(Deferred, _))
      }
    }
  }

  private def awaitsApproval(wanted: WantedView): Boolean =
    settings(Setting.Approval) && !builds.approved.contains(wanted.digest)

  /** Such a view would keep every run from those behind it. */
  private def wouldTimeOutAgain(view: ViewRecord): Boolean =
    view.timedOut && view.buildMs.exists(_ >= settings(Setting.SyncTimeLimit) / 2)

  private def reasonToWait: Option[String] =
    if (builds.manifest != manifestNumber) {
      Some(Superseded)
    } else if (builds.retiredData.filter(_.managed).map(_.bytes).sum > maxRetiredBytes) {
      Some("retired data in its grace period exceeds spark.precast.sync.maxRetiredSize")
    } else {
      timeLimit.overdue.map(_.getMessage)
    }

  /** Builds a view unless its witnesses show it to be useless, or its probe too large. */
  private def buildFirst(wanted: WantedView, known: Option[ViewRecord], room: Long): SyncStep = {
    def unbuilt(view: WantedView) =
      Probes.Unbuilt(newRecord(view, recordOf(view)), Some(view.estimatedBytes).filter(_ > 0))
    def later = manifest.views.dropWhile(_.id != wanted.id).drop(1).filter { view =>
      recordOf(view).forall(_.state == State.Retired) && !awaitsApproval(view)
    }
    val draft = newRecord(wanted, known).copy(updatedMs = System.currentTimeMillis())
    val (witnesses, mismatch) = hearings.prove(draft)
    val view = draft.copy(witnesses = witnesses)
    val unmatched = mismatch.map(reason => view.copy(state = State.Unmatched, error = Some(reason)))
    def tooLarge =
      probes.objection(unbuilt(wanted), room, later.map(unbuilt), builds).map { probe =>
        val reason = s"it was probed at about ${probe.bytes} bytes, and $room are allowed"
        view.copy(
          state = State.OverBudget,
          rows = Some(probe.rows),
          bytes = Some(probe.bytes),
          error = Some(reason))
      }
    unmatched.orElse(tooLarge) match {
      case Some(same) if known.exists(old => old.state == same.state && old.error == same.error) =>
        stepOf(wanted.id, same.state, known, same.error)
      case Some(refused) => publish(refused, known, None, cpuMs = 0)
      case None => build(view, known, room, None)
    }
  }

  private def build(
      view: ViewRecord,
      known: Option[ViewRecord],
      room: Long,
      whyStale: Option[String]): SyncStep = {
    announce(s"${if (whyStale.isDefined) "refreshing" else "building"} ${view.id}")
    val started = System.currentTimeMillis()
    val time = new ProcessorTime(spark.sparkContext)
    val wanted = manifest.ranked.find(_.id == view.id)
    val sized = view.copy(bytes = known.flatMap(_.bytes).orElse(wanted.map(_.estimatedBytes)))
    def parent = wanted
      .flatMap(_.buildFrom)
      .flatMap(builds.find)
      .filter(other => other.managed && other.id != view.id && !store.isRewritingOff)
    def unbuilt(state: String, cause: Throwable) =
      view.copy(state = state, error = Some(Problem.describe(cause)), updatedMs = started)

    val outcome =
      try {
        if (builds.live.exists(other => !other.managed && other.name == view.name)) {
          throw new PrecastException(s"${view.name} is the name of a view made by hand")
        }
        tables.checkName(view)
        val built =
          time.during(
            builder.build(
              sized,
              timeLimit.copy(bytes = room),
              known.filter(_.data.isDefined),
              None,
              parent))
        Some(OtherRules.marked(spark, built))
      } catch {
        case Problem(cause) if spark.sparkContext.isStopped => throw cause
        case large: TooLarge =>
          Some(unbuilt(State.OverBudget, large).copy(bytes = Some(large.bytes)))
        case late: OutOfTime =>
          val spent = Some(System.currentTimeMillis() - started)
          Some(unbuilt(State.Failed, late).copy(buildMs = spent, timedOut = true))
            .filter(wouldTimeOutAgain)
        case Problem(cause) =>
          Some(unbuilt(State.Failed, cause).copy(refused = Definition.isAtFault(cause)))
      }
    outcome.map(publish(_, known, whyStale, time.ms)).getOrElse {
      builds = Views.update(spark, store)(_.charge(view.id, ViewCost(discardedMs = time.ms)))
      stepOf(view.id, Deferred, known, timeLimit.overdue.map(_.getMessage))
    }
  }

  private def newRecord(wanted: WantedView, known: Option[ViewRecord]): ViewRecord = ViewRecord(
    id = wanted.id,
    managed = true,
    state = State.Failed,
    sql = wanted.sql,
    database = known.filter(_.data.isDefined).fold(settings.syncDatabase)(_.database),
    table = wanted.id.toLowerCase(java.util.Locale.ROOT),
    format = format,
    context = context,
    partitionBy = wanted.partitionBy,
    // Its first build may have found a better order of the same columns.
    sortBy = known
      .filter(_.data.isDefined)
      .map(_.sortBy)
      .filter(_.sorted == wanted.sortBy.sorted)
      .getOrElse(wanted.sortBy),
    rolling = rollingOf(wanted, known),
    estimatedSavingMs = Some(wanted.estimatedSavingMs)
  )

  /** Values are counted once for each start that the advisor gives. From there the view rolls. */
  private def rollingOf(wanted: WantedView, known: Option[ViewRecord]): Option[Rolling] =
    wanted.rolling.map(_.copy(keep = 0)).map { uncounted =>
      known.flatMap(_.rolling).filter(_.copy(keep = 0) == uncounted).getOrElse(uncounted)
    }

  private def publish(
      outcome: ViewRecord,
      known: Option[ViewRecord],
      whyStale: Option[String],
      cpuMs: Long): SyncStep = {
    val purges = builds.purges
    builds = Views.update(spark, store) { current =>
      val rival = current.find(outcome.id)
      val overtaken = rival.exists { view =>
        !view.managed || view.location.exists(!known.flatMap(_.location).contains(_))
      }
      // The folders that it keeps are on their way out if the view was retired meanwhile.
      val lostItsBase = outcome.folders.size > 1 && rival.forall(_.data.isEmpty)
      val next =
        if (current.manifest != manifestNumber || overtaken || lostItsBase || current.purges != purges) {
          current
        } else {
          val now = System.currentTimeMillis()
          val view = rival.fold(outcome.charged(probes.costBeforeRecord(outcome, current)))(
            outcome.alteredLike)
          Budget.enforce(current.put(view, now), manifest, now)
        }
      val isInUse = outcome.location.exists(next.find(outcome.id).flatMap(_.location).contains)
      val cost =
        if (!isInUse) ViewCost(discardedMs = cpuMs)
        else if (outcome.refresh.isDefined) ViewCost(refreshMs = cpuMs)
        else ViewCost(buildMs = cpuMs)
      next.charge(outcome.id, cost)
    }
    val current = builds.find(outcome.id).filter(_.managed)
    if (outcome.data.isEmpty) {
      stepOf(outcome.id, outcome.state, Some(outcome), outcome.error)
    } else if (current.exists(_.location == outcome.location)) {
      val origin = outcome.data.flatMap(_.builtFrom).map(parent => s"read from $parent")
      outcome.refresh.fold(stepOf(outcome.id, "built", current, origin)) { refresh =>
        val how = if (refresh.reason == whyStale) refresh.method else refresh.description
        val reason = ((whyStale.toList :+ how) ++ origin).mkString("; ")
        stepOf(outcome.id, "refreshed", current, Some(reason)).copy(buildMs = Some(refresh.ms))
      }
    } else {
      // If it was published and retired in one go, the grace period applies.
      outcome.location
        .filterNot(builds.retiredData.map(_.location).toSet)
        .foreach(location => folders.discard(new Path(location)))
      if (builds.manifest != manifestNumber) stepOf(outcome.id, Deferred, None, Some(Superseded))
      else if (builds.purges != purges) stepOf(outcome.id, Deferred, None, Some(Views.Purged))
      else if (current.exists(_.data.isEmpty)) stepOf(outcome.id, State.OverBudget, current, None)
      else stepOf(outcome.id, "kept", current, Some("another SYNC built it first"))
    }
  }

  private def measure(sketch: WantedSketch): Option[SyncStep] = {
    val started = System.currentTimeMillis()
    val isRecent = builds.sketches.exists { known =>
      known.id == sketch.id && known.sql == sketch.sql && known.updatedMs > started - Settings.DayMs
    }
    if (isRecent) {
      None
    } else {
      try {
        timeLimit.overdue.foreach(throw _)
        val record = Sketcher.measure(spark, sketch, timeLimit)
        builds = Views.update(spark, store) { current =>
          current.copy(sketches = current.sketches.filter(_.id != record.id) :+ record)
        }
        val spent = Some(System.currentTimeMillis() - started)
        Some(SyncStep(sketch.id, "measured", Some(record.rows), buildMs = spent))
      } catch {
        case Problem(cause) if !spark.sparkContext.isStopped =>
          val action = if (cause.isInstanceOf[OutOfTime]) Deferred else State.Failed
          Some(SyncStep(sketch.id, action, reason = Some(Problem.describe(cause))))
      }
    }
  }

  private def recordOf(wanted: WantedView): Option[ViewRecord] =
    builds.find(wanted.id).filter(view => view.managed && view.sql == wanted.sql)

  private def stepOf(id: String, action: String, view: Option[ViewRecord], why: Option[String]) =
    SyncStep(id, action, view.flatMap(_.rows), view.flatMap(_.bytes), view.flatMap(_.buildMs), why)
}

private[build] object SyncRun {
  private val Superseded = "another SYNC has moved on to a newer manifest"

  /** The default cap on retired data, in budgets. */
  private val RetiredBudgets = 10L
}
