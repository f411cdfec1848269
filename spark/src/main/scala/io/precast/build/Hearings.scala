package io.precast.build

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LocalRelation
import org.apache.spark.sql.precast.Internals

import io.precast.common.{Log, Problem, Setting, Settings}
import io.precast.planning.Rehearsal
import io.precast.source.DeclaredKeys
import io.precast.store.{Store, ViewCost, ViewRecord, Witness, WitnessRecord}
import io.precast.view.{Definition, IsolatedSessions, ViewFiles}

/**
 * Hears the witnesses of one SYNC's views: whether they match, before a build, and what they gain,
 * after it. An error may quote a witness's literals, so none is recorded or logged.
 */
private[build] final class Hearings(
    spark: SparkSession,
    store: Store,
    run: Limits,
    announce: String => Unit) {
  import Hearings._

  private val allowance = new Allowance(new Settings(spark).apply(Setting.WitnessTimeLimit), run)
  private val sessions = new IsolatedSessions(spark)

  private lazy val byView: Map[String, Seq[Witness]] =
    try {
      val views = store.witnesses.read().toList.flatMap(_._2.views)
      views.map(view => view.id -> view.witnesses.filter(_ != null).take(MaxHeard)).toMap
    } catch {
      case Problem(_) =>
        Log.warn(
          s"SYNC goes on without witnesses: the newest file in ${store.witnesses.folder} is " +
            "damaged, closed to this user, or too new for this jar")
        Map.empty
    }

  /** The records of a view's witnesses, and the rewriter's reason if it answers none of them. */
  def prove(view: ViewRecord): (Seq[WitnessRecord], Option[String]) = {
    val witnesses = byView.getOrElse(view.id, Nil)
    val outcomes = for {
      rehearsal <- if (witnesses.isEmpty) Nil else unbuilt(view).toList
      witness <- witnesses
      heard <- hear(view, witness, rehearsal).toList
      outcome <- heard.outcome.toList
    } yield witness -> outcome
    val reasons = outcomes.flatMap(_._2.left.toSeq)
    (
      outcomes.map { case (witness, outcome) => recordOf(witness, outcome) },
      reasons.headOption.filter(_ => reasons.size == outcomes.size))
  }

  /** Times the witnesses of these fresh views that have no timing yet, each view's best first. */
  def time(views: Seq[ViewRecord]): Unit = {
    val turns = for {
      view <- views if view.rewriteEnabled && view.data.exists(_.flaw.isEmpty)
      (witness, rank) <- byView.getOrElse(view.id, Nil).zipWithIndex
      if !witness.untimed.contains(true)
      if view.witnesses.find(_.template == witness.template).forall(_.awaitsTiming)
    } yield (rank, view, witness)
    val results = turns.sortBy(_._1).flatMap { case (_, view, witness) =>
      if (allowance.isLeft) allowance.spend(time(view, witness, _)).toList else Nil
    }
    if (results.nonEmpty) Views.update(spark, store) { builds =>
      results.foldLeft(builds) { case (current, (view, record, cpuMs)) =>
        val noted = current.views.map { now =>
          if (now.id != view.id || now.sql != view.sql) now
          else {
            val others = now.witnesses.filter(_.template != record.template)
            now.copy(witnesses = (others :+ record).takeRight(MaxRecorded))
          }
        }
        current.copy(views = noted).charge(view.id, ViewCost(witnessMs = cpuMs))
      }
    }
  }

  private def time(view: ViewRecord, witness: Witness, limits: Limits) = for {
    rehearsal <- built(view)
    heard <- hear(view, witness, rehearsal)
    outcome <- heard.outcome
  } yield {
    val started = System.currentTimeMillis()
    val record = recordOf(witness, outcome)
    def timed = {
      announce(s"timing a query with and without ${view.id}")
      val session = sessions(view.context)
      val timing = Internals.withActive(session) {
        val label = s"${Watchdog.Label} witness ${view.id}"
        Watchdog.runAs(session, label, () => limits.overdue)(heard.time(witness.plainCpuMs))
      }
      record.copy(plainCpuMs = Some(timing.plainMs), viewCpuMs = Some(timing.viewMs))
    }
    val result =
      try if (record.matched) timed else record
      catch {
        // One that needs most of the time would keep every run from those behind it.
        case _: OutOfTime =>
          record.copy(failed = System.currentTimeMillis() - started >= allowance.totalMs / 2)
        case Problem(cause) if !spark.sparkContext.isStopped =>
          Log.warn(
            s"A witness of ${view.id} failed with a ${cause.getClass.getName}, and has no timing")
          record.copy(failed = true)
      }
    (view, result, heard.cpuMs)
  }

  /** Its declared keys are taken to be true, as only its build can check them. */
  private def unbuilt(view: ViewRecord): Option[Rehearsal] = unlessFailed(view) { session =>
    val definition = Definition.analyze(session, view.sql, trusted = false).withStates
    def noRows = LocalRelation(definition.plan.output.map(_.newInstance().withNullability(true)))
    val keys = DeclaredKeys.among(definition.sources)
    lazy val conf = session.sessionState.newHadoopConf()
    lazy val scanned = definition.sources.map(t => t.record(t.state(session, conf))).distinct
    definition.forMatching.toOption.map { matching =>
      val dependencies = Watchdog.run(session, view.name, () => run.overdue) {
        val facts = new TableFacts
        DependencyCheck.of(definition, matching, scanned, new facts.Draft)
      }
      new Rehearsal(matching, keys, dependencies, () => noRows)
    }
  }

  private def built(view: ViewRecord): Option[Rehearsal] = unlessFailed(view) { session =>
    view.data.flatMap { data =>
      val files = ViewFiles(view, data, session.sessionState.newHadoopConf())
      val definition =
        Definition
          .analyze(session, view.sql, trusted = false)
          .withStatesOf(data)
          .within(view.rolling, data.bound)
      val keys = data.keys.filter(_.broken.isEmpty)
      definition.forMatching.toOption.map(
        new Rehearsal(_, keys, data.dependencies, () => files.scan(session)))
    }
  }

  private def hear(view: ViewRecord, witness: Witness, rehearsal: Rehearsal): Option[WitnessRun] =
    unlessFailed(view)(session => Some(new WitnessRun(session, witness.sql, rehearsal)))

  /** What Spark cannot analyze proves nothing either way. */
  private def unlessFailed[T](view: ViewRecord)(work: SparkSession => Option[T]): Option[T] =
    try {
      val session = sessions(view.context)
      Internals.withActive(session)(work(session))
    } catch {
      case Problem(cause) if !spark.sparkContext.isStopped =>
        Log.info(s"Passing over a witness of ${view.id}, for a ${cause.getClass.getName}")
        None
    }

  private def recordOf(witness: Witness, outcome: Either[String, Seq[String]]): WitnessRecord =
    WitnessRecord(witness.template, outcome.isRight, outcome.getOrElse(Nil).distinct)
}

private object Hearings {

  /** For each view. Records outlast their witnesses, as the guard goes on acting on them. */
  private val MaxHeard = 5
  private val MaxRecorded = 20
}
