package io.precast.build

import scala.collection.mutable

import org.apache.spark.sql.SparkSession

import io.precast.common.{Log, Problem, Setting, Settings}
import io.precast.store.{Builds, ProbeRecord, State, Store, ViewCost, ViewRecord}

/** Decides what one SYNC probes, within its cap on time, and records the sizes. */
private[build] final class Probes(
    spark: SparkSession,
    store: Store,
    folders: DataFolders,
    run: Limits,
    announce: String => Unit) {
  import Probes._

  private val allowance = new Allowance(new Settings(spark).apply(Setting.ProbeTimeLimit), run)
  private lazy val prober = new Prober(spark, folders)
  private val taken = mutable.Map.empty[String, Probe]

  /**
   * The probe that rules out a first build, if one does.
   *
   * @param later
   *   the views that this run may build next, which can share the scan
   */
  def objection(
      next: Unbuilt,
      room: Long,
      later: => Seq[Unbuilt],
      builds: Builds): Option[ProbeRecord] = {
    def inDoubt(unbuilt: Unbuilt) = Some(unbuilt)
      .filter(_.mayExceed(room, WorstError))
      .map(_.view)
      .filter(view => !taken.contains(view.id) && recent(view, builds).isEmpty)
      .filterNot(wasMeasured(_, builds))
      .flatMap(prober.candidate(_).toOption)
      .filter(c => !c.isOneRow && c.tableBytes >= LeastTableBytes && c.tableBytes > room / 2)
      .filterNot(_.joinsLargeTables)
      .filter(_.isHardToEstimate || unbuilt.mayExceed(room, UsualError))
    if (allowance.isLeft) allowance.spend { limits =>
      inDoubt(next).foreach { first =>
        // The build of a small view costs what measuring it whole would.
        take(
          prober.batchOf(first, later.flatMap(inDoubt(_).toList)),
          limits,
          smallOnesWhole = false)
      }
    }
    taken
      .get(next.view.id)
      .flatMap(_.record)
      .orElse(recent(next.view, builds))
      .filter(probe => probe.bytes > room * (if (probe.share < 1) Doubt else 1.0))
  }

  /** What probing cost a view that had no record to charge it to. */
  def costBeforeRecord(view: ViewRecord, builds: Builds): ViewCost = ViewCost(probeMs = taken
    .get(view.id)
    .map(_.cpuMs)
    .orElse(builds.probes.find(_.id == view.id).map(_.cpuMs))
    .getOrElse(0L))

  /** Probes the manifest's candidates whose size is not known. */
  def steps(candidates: Seq[ViewRecord], builds: Builds): Seq[SyncStep] = {
    val wanted = candidates.filter { view =>
      recent(view, builds).isEmpty && !builds.live.exists(live =>
        live.id == view.id && live.sql == view.sql)
    }
    taken --= wanted.map(_.id)
    wanted.map { view =>
      val started = System.currentTimeMillis()
      def others = wanted.filter(other => other.id != view.id && !taken.contains(other.id))
      if (!taken.contains(view.id) && allowance.isLeft) allowance.spend { limits =>
        prober.candidate(view) match {
          case Left(cause) => taken(view.id) = Probe(view, 0, Left(cause))
          case Right(first) =>
            val batch = prober.batchOf(first, others.flatMap(prober.candidate(_).toSeq))
            take(batch, limits, smallOnesWhole = true)
        }
      }
      taken.get(view.id).map(_.size) match {
        case Some(Right(size)) =>
          val spent = Some(System.currentTimeMillis() - started)
          SyncStep(view.id, "probed", size.map(_.rows), size.map(_.bytes), spent)
        case Some(Left(cause)) if !cause.isInstanceOf[OutOfTime] =>
          SyncStep(view.id, State.Failed, reason = Some(Problem.describe(cause)))
        case _ =>
          SyncStep(
            view.id,
            SyncStep.Deferred,
            reason = Some(run.overdue.fold(UsedUp)(_.getMessage)))
      }
    }
  }

  private def take(batch: Seq[Candidate], limits: Limits, smallOnesWhole: Boolean): Unit = {
    announce(s"probing the size of ${batch.map(_.view.id).mkString(", ")}")
    val probes = prober.probe(batch, limits, smallOnesWhole)
    taken ++= probes.map(probe => probe.view.id -> probe)
    for (probe <- probes; cause <- probe.size.left.toSeq) {
      Log.info(s"Could not probe ${probe.view.id}: ${Problem.describe(cause)}")
    }
    val records = probes.flatMap(_.record.toList)
    Views.update(spark, store) { builds =>
      val others = builds.probes.filterNot(old => records.exists(_.id == old.id))
      probes.foldLeft(builds.copy(probes = others ++ records)) { (charged, probe) =>
        charged.charge(probe.view.id, ViewCost(probeMs = probe.cpuMs))
      }
    }
  }

  private def recent(view: ViewRecord, builds: Builds): Option[ProbeRecord] =
    builds.probes.find(probe =>
      probe.id == view.id && probe.sql == view.sql && isRecent(probe.updatedMs))

  private def wasMeasured(view: ViewRecord, builds: Builds): Boolean =
    builds
      .find(view.id)
      .exists(old => old.sql == view.sql && old.rows.isDefined && isRecent(old.updatedMs))

  private def isRecent(atMs: Long): Boolean = atMs > System.currentTimeMillis() - ReuseMs
}

private[build] object Probes {

  /** A view before its first build, with the advisor's estimate if it gave one. */
  final case class Unbuilt(view: ViewRecord, estimatedBytes: Option[Long]) {
    def mayExceed(room: Long, error: Long): Boolean =
      estimatedBytes.forall(_.max(LeastEstimate) > room / error)
  }

  private val ReuseMs = 7 * Settings.DayMs

  /** On smaller tables a probe costs what the build does, as starting the jobs is most of both. */
  private val LeastTableBytes = 1L << 20

  /**
   * How many times too low an estimate may be. A view that would fit even then is not probed: a
   * probe repeats the view's scans and joins, which are most of a small view's build.
   */
  private val UsualError = 10L
  private val WorstError = 2000L
  private val LeastEstimate = 4096L

  /** A sample rules a view out only beyond its own usual error. */
  private val Doubt = 1.1

  private val UsedUp = s"probes have used up ${Setting.ProbeTimeLimit.key}"
}
