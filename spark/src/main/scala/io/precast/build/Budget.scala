package io.precast.build

import io.precast.store.{Builds, Manifest, State, ViewRecord}

/** What is left of a manifest's limits while going down its ranking. */
private[precast] final case class Budget(bytes: Long, views: Long) {
  def fits(size: Long): Boolean = views > 0 && size <= bytes

  def less(size: Long): Budget = Budget(bytes - size, views - 1)
}

private[precast] object Budget {
  def of(manifest: Manifest): Budget = Budget(manifest.budgetBytes, manifest.maxViews)

  /**
   * Retires the managed views that the manifest does not want, or that do not fit behind better
   * ones. Every state that SYNC publishes passes through here, so the budget holds at all times.
   */
  def enforce(builds: Builds, manifest: Manifest, nowMs: Long): Builds = {
    val live = builds.live.filter(_.managed)
    val byId = live.map(view => view.id -> view).toMap
    val wanted = manifest.ranked.flatMap(view => byId.get(view.id).filter(_.sql == view.sql))
    val (_, excess) = wanted.foldLeft((of(manifest), Vector.empty[ViewRecord])) {
      case ((left, excess), view) =>
        val size = view.bytes.getOrElse(0L)
        if (left.fits(size)) (left.less(size), excess) else (left, excess :+ view)
    }
    val wantedIds = wanted.map(_.id).toSet
    val pruned = live
      .filterNot(view => wantedIds(view.id))
      .foldLeft(builds)(_.retire(_, State.Retired, nowMs))
    excess.foldLeft(pruned)(_.retire(_, State.OverBudget, nowMs))
  }
}
