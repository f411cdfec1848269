package io.precast.scenario

import scala.collection.mutable

import io.precast.scenario.Step.Scenario

/**
 * Plays worlds, keeps count and reports each difference.
 *
 * @param toShrink
 *   for how many differences in each aspect a script is shrunk, at most one in a world
 */
final class Campaign(cluster: Cluster, toShrink: Int, report: String => Unit) {
  private val MaxAttempts = 150

  var scenarios = 0
  var rewritten = 0
  var different = 0
  private var empty = 0
  private var excused = 0
  private var uncounted = 0
  private val shrunk = mutable.Map.empty[String, Int].withDefaultValue(0)
  private val refreshes = mutable.TreeMap.empty[String, Int].withDefaultValue(0)
  private val byPlatform = mutable.LinkedHashMap.empty[Platform, Int].withDefaultValue(0)

  def summary: String =
    s"$scenarios scenarios, $rewritten rewritten, $different different; $empty rewritten with no rows, $excused excused, " +
      s"$uncounted not counted; rewritten on ${byPlatform.map(p => s"${p._1} ${p._2}").mkString(", ")}; " +
      s"refreshed by ${refreshes.map(r => s"${r._1} ${r._2}").mkString(", ")}"

  def play(seed: Long, script: Script): Unit = {
    val found = playing(script.platform) { play =>
      script.steps.zipWithIndex.flatMap { case (step, at) =>
        count(script.platform, step, play(step)).map(at -> _)
      }
    }
    val firsts = found.groupBy(_._2.aspect).values.map(_.head).toSet
    found.foreach { case (at, difference) =>
      val title = s"-- Seed $seed, step $at differs in: ${difference.aspect}"
      val body =
        if (firsts(at -> difference) && shrunk(difference.aspect) < toShrink)
          shrink(script, at, difference)
        else script.steps(at).lines ++ difference.lines
      report((title +: body).mkString("", "\n", "\n"))
    }
  }

  private def count(platform: Platform, step: Step, verdict: Verdict): Seq[Difference] =
    verdict match {
      case Verdict.Counted(isRewritten, hasRows, isExcused, differences) =>
        scenarios += 1
        if (isRewritten) rewritten += 1
        if (isRewritten) byPlatform(platform) += 1
        if (isRewritten && !hasRows) empty += 1
        if (isExcused) excused += 1
        if (differences.nonEmpty) different += 1
        differences
      case Verdict.Refreshed(method, difference) =>
        refreshes(method) += 1
        if (difference.isDefined) different += 1
        difference.toList
      case Verdict.Uncounted(failure) =>
        (step, failure) match {
          case (_: Scenario, _) => uncounted += 1
          case (_, Some(error)) =>
            report(
              s"-- Refused: ${step.lines.head.take(40)}...: ${Outcome.describe(error).take(120)}")
          case _ => ()
        }
        Nil
    }

  private def shrink(script: Script, at: Int, original: Difference): Seq[String] = {
    shrunk(original.aspect) += 1
    var difference = original
    def fails(steps: Seq[Step]) = playing(script.platform) { play =>
      steps.map(play(_)).last match {
        case Verdict.Counted(_, _, _, differences) =>
          val same = differences.find(_.aspect == original.aspect)
          same.foreach(difference = _)
          same.isDefined
        case Verdict.Refreshed(_, found) => found.isDefined
        case _ => false
      }
    }
    val steps = new Shrinker(fails, MaxAttempts).shrink(script.steps.take(at + 1))
    script.copy(steps = steps).text +: difference.lines
  }

  private def playing[A](platform: Platform)(body: Play => A): A = {
    val play = new Play(cluster, platform)
    try body(play)
    finally play.close()
  }
}
