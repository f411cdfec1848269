package io.precast.rewrite

import scala.collection.mutable

/** What became of each view while one query was rewritten. */
private[rewrite] final class Outcomes {
  private val uses = mutable.LinkedHashMap.empty[String, (View, Int)]
  private val misses = mutable.Map.empty[String, Miss]

  def used: Seq[View] = uses.values.map(_._1).toList

  /** How many places have been rewritten so far. */
  def count: Int = uses.values.map(_._2).sum

  def use(view: View): Unit = uses(view.name) = (view, uses.get(view.name).fold(1)(_._2 + 1))

  def miss(view: View, miss: Miss): Unit =
    if (misses.get(view.name).forall(_.progress < miss.progress)) misses(view.name) = miss

  def decision(view: View): Decision = uses.get(view.name) match {
    case Some((_, 1)) => Decision(view.name, used = true, "it answers a part of the query")
    case Some((_, n)) => Decision(view.name, used = true, s"it answers $n parts of the query")
    case None =>
      val miss = misses.getOrElse(view.name, Miss.otherShape)
      val reason = if (miss.progress == 0) None else view.definition.left.toOption
      Decision(view.name, used = false, reason.getOrElse(miss.reason))
  }
}
