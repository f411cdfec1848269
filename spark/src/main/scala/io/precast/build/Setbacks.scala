package io.precast.build

import io.precast.common.Settings
import io.precast.store.{Setback, ViewRecord}

/** Corrects the choice of a refresh's method by how long the view's own refreshes took. */
private[build] object Setbacks {

  /** One slow run may have met a busy cluster, so it is not held against the method for good. */
  private val MemoryMs = 7 * Settings.DayMs

  /** Smaller differences are noise, or the fixed time of a few more jobs. */
  private val LeastLossMs = 5000L
  private val Margin = 1.25

  /** Whether a refresh of about this estimated cost, or less, took longer than a rebuild. */
  def forbid(view: ViewRecord, costShare: Double): Boolean =
    remembered(view).exists(_.costShare <= costShare * Margin)

  /** What to remember after a refresh of `old`. */
  def after(old: ViewRecord, costShare: Option[Double], ms: Long): Option[Setback] = costShare
    .filter(_ => old.buildMs.exists(full => ms > full * Margin && ms > full + LeastLossMs))
    .map(Setback(_, System.currentTimeMillis()))
    .orElse(remembered(old))

  private def remembered(view: ViewRecord): Option[Setback] =
    view.refresh.flatMap(_.setback).filter(_.atMs > System.currentTimeMillis() - MemoryMs)
}
