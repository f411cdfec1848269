package io.precast.build

import java.io.FileNotFoundException
import java.util.concurrent.TimeUnit

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.precast.Internals

import io.precast.common.{Log, Problem, Rates}
import io.precast.store.{Refresh, State, ViewRecord}
import io.precast.view.{ClockWatch, Definition, IsolatedSession}

/**
 * Writes a view's rows into a new folder. Publishing the result is the caller's step.
 *
 * @param under
 *   the settings to build under, if not the caller's
 */
private[precast] final class ViewBuilder(
    caller: SparkSession,
    folders: DataFolders,
    rates: Option[Rates],
    under: Option[Map[String, String]] = None,
    shared: SharedChanges = SharedChanges.NotShared) {
  private val facts = new TableFacts
  private var reloaded = Vector.empty[String]

  /** Each table as often as a refresh found the same rows in its new files. */
  def reloads: Seq[String] = reloaded

  /**
   * Leaves no files behind if it fails.
   *
   * @param wanted
   *   with the bytes that it is expected to take, if any are
   * @param old
   *   the live record that it replaces
   * @param whyFull
   *   why that record's data must not be reused, if so
   * @param parent
   *   a live view from which a full build may be cheaper
   */
  def build(
      wanted: ViewRecord,
      limits: Limits,
      old: Option[ViewRecord] = None,
      whyFull: Option[String] = None,
      parent: Option[ViewRecord] = None): ViewRecord = {
    val built = build(wanted, limits, old, whyFull, parent, None)
    if (old.isDefined) built else repacked(built, limits)
  }

  /** Writes a new view again from its own files, if another order may make it far smaller. */
  private def repacked(first: ViewRecord, limits: Limits): ViewRecord = {
    def discard(view: ViewRecord): Unit = view.location.foreach(at => folders.discard(new Path(at)))
    val second =
      try {
        val order = Watchdog.run(caller, first.name, () => limits.overdue) {
          LongTexts.betterOrder(IsolatedSession.open(caller, first.context), first)
        }
        order.map(keys => build(first.copy(sortBy = keys), limits, Some(first), None, None, None))
      } catch {
        case Problem(cause) =>
          Log.info(s"${first.name} stays in its first order: ${Problem.describe(cause)}")
          None
      }
    val (smaller, larger) = second.toList.partition(LongTexts.pays(first, _))
    (larger ++ smaller.map(_ => first)).foreach(discard)
    smaller.headOption.fold(first) { view =>
      view.copy(
        buildMs = first.buildMs.map(_ + view.refresh.fold(0L)(_.ms)),
        refresh = None,
        data = view.data.map(_.copy(builtFrom = first.data.flatMap(_.builtFrom))))
    }
  }

  private def build(
      wanted: ViewRecord,
      limits: Limits,
      old: Option[ViewRecord],
      whyFull: Option[String],
      parent: Option[ViewRecord],
      flaw: Option[String]): ViewRecord = {
    val started = System.nanoTime()
    val settings = under.getOrElse(IsolatedSession.contextOf(caller).settings)
    val view = wanted.copy(context = wanted.context.copy(settings = settings), rows = None)
    val spark = ViewWriter.session(caller, view.context)
    if (flaw.isEmpty) ClockWatch.turnOn(spark)
    val folder = folders.next(view)
    val limit = () => limits.overdue.orElse(limits.oversize(bytesIn(folder)))
    var isReusing = false
    var usesParent = false
    try {
      val (built, step) = Watchdog.run(spark, view.name, limit) {
        Internals.withActive(spark) {
          val attempt = new BuildAttempt(spark, view, folder, limits, flaw, new facts.Draft, shared)
          isReusing = old.isDefined && whyFull.isEmpty
          val increment =
            for (record <- old; data <- record.data)
              yield whyFull
                .toLeft(())
                .flatMap(_ => attempt.incrementFrom(record, data, rates.getOrElse(Rates.Assumed)))
                .map(_ -> data)
          isReusing = increment.exists(_.isRight)
          increment.flatMap(_.toOption) match {
            case Some((step, data)) =>
              spark.sparkContext.setJobDescription(s"${Watchdog.Label} increment of ${view.name}")
              (attempt.write(step, data), Right(step))
            case None =>
              usesParent = parent.isDefined
              val derived = parent.flatMap(attempt.writeFrom)
              usesParent = false
              (derived.getOrElse(attempt.writeAll()), Left(increment.flatMap(_.left.toOption)))
          }
        }
      }
      step.foreach(reloaded ++= _.reloaded)
      val (method, reason) = step.fold((Refresh.Full, _), taken => (taken.method, taken.reason))
      val ms = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - started)
      built.copy(
        state = State.Live,
        updatedMs = System.currentTimeMillis(),
        buildMs = if (method == Refresh.Full) Some(ms) else old.flatMap(_.buildMs),
        refresh = old.map { before =>
          Refresh(
            method,
            reason,
            ms,
            Setbacks.after(before, step.toOption.flatMap(_.costShare), ms))
        },
        error = None,
        timedOut = false,
        refused = false
      )
    } catch {
      case Problem(cause) if flaw.isEmpty && ClockWatch.hasTripped(cause) =>
        folders.discard(folder)
        // A view made by hand can still be read by its name.
        if (wanted.managed) Definition.refuse(ClockWatch.Reason)
        build(wanted, limits, old, Some(ClockWatch.Reason), None, Some(ClockWatch.Reason))
      case Problem(cause) =>
        folders.discard(folder)
        if (!(isReusing || usesParent) || cause.isInstanceOf[LimitReached]) throw cause
        val source = if (usesParent) "another view's" else "its"
        val why = s"reusing $source data failed: ${Problem.describe(cause)}"
        Log.info(s"Building ${view.name} from its tables, as $why")
        build(wanted, limits, old, Some(why))
    }
  }

  private def bytesIn(folder: Path): Long =
    try
      folder.getFileSystem(caller.sessionState.newHadoopConf()).getContentSummary(folder).getLength
    catch { case _: FileNotFoundException => 0L }
}
