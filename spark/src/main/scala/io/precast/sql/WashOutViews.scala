package io.precast.sql

import org.apache.spark.sql.{Row, SparkSession}
import org.apache.spark.sql.catalyst.expressions.Attribute
import org.apache.spark.sql.types.StringType

import io.precast.Settings
import io.precast.build.Views
import io.precast.listener.ExecutionListener
import io.precast.store.{Store, ViewRecord, ViewUsage}

/** Drops hand-made views by their use. Each rule looks at the views that those before it left. */
private[precast] final case class WashOutViews(rules: Seq[WashOutRule]) extends ViewCommand {
  override val output: Seq[Attribute] = columns("view" -> StringType, "reason" -> StringType)

  override def run(spark: SparkSession): Seq[Row] = {
    ExecutionListener.flushUsage(spark.sparkContext)
    val store = Store.of(spark)
    val usage = store.currentUsage().views
    val eligible = for {
      view <- store.currentBuilds().live.sortBy(_.name) if !view.managed && !view.pinned
      use <- usage.get(view.id)
    } yield WashOutRule.Candidate(view, use)

    val reasons = rules.foldLeft(Map.empty[String, String]) { (chosen, rule) =>
      val left = eligible.filterNot(candidate => chosen.contains(candidate.view.id))
      chosen ++ rule.choose(left, System.currentTimeMillis()).map(_.view.id -> rule.reason)
    }
    new Views(spark)
      .dropUnchanged(eligible.map(_.view).filter(view => reasons.contains(view.id)))
      .map(view => Row(view.name, reasons(view.id)))
  }
}

private[precast] sealed abstract class WashOutRule(val reason: String) extends Serializable {
  def choose(views: Seq[WashOutRule.Candidate], nowMs: Long): Seq[WashOutRule.Candidate]
}

private[precast] object WashOutRule {
  val DefaultUnusedDays: Int = 30

  final case class Candidate(view: ViewRecord, use: ViewUsage) {
    def idleSinceMs: Long = use.lastUsedMs.getOrElse(use.sinceMs)
  }

  case object Everything extends WashOutRule("all views were washed out") {
    override def choose(views: Seq[Candidate], nowMs: Long): Seq[Candidate] = views
  }

  final case class UnusedDays(days: Int) extends WashOutRule(s"unused for $days days") {
    override def choose(views: Seq[Candidate], nowMs: Long): Seq[Candidate] =
      views.filter(nowMs - _.idleSinceMs >= days * Settings.DayMs)
  }

  final case class KeepMostUsed(count: Int) extends WashOutRule(s"not among the $count most used") {
    override def choose(views: Seq[Candidate], nowMs: Long): Seq[Candidate] =
      views.sortBy(candidate => (-candidate.use.uses, -candidate.idleSinceMs)).drop(count)
  }

  final case class DropLargest(count: Int) extends WashOutRule(s"among the $count largest") {
    override def choose(views: Seq[Candidate], nowMs: Long): Seq[Candidate] =
      views.sortBy(-_.view.bytes.getOrElse(0L)).take(count)
  }
}
