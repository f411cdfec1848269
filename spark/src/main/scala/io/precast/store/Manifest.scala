package io.precast.store

import io.precast.common.{Digest, Rates}

/**
 * What the advisor wants built. Only the fields that SYNC acts on are read.
 *
 * @param probes
 *   candidates whose size is wanted, and that are not to be built
 */
private[precast] final case class Manifest(
    budgetBytes: Long,
    maxViews: Long,
    views: Seq[WantedView],
    reserves: Seq[WantedView] = Nil,
    sketches: Seq[WantedSketch] = Nil,
    probes: Seq[WantedView] = Nil,
    rates: Option[Rates] = None) {
  require(Seq(views, reserves, sketches, probes).forall(_ != null), "a list of views is missing")

  /** Best first. An id that is listed twice counts once. */
  def ranked: Seq[WantedView] = {
    val seen = scala.collection.mutable.Set.empty[String]
    (views ++ reserves).filter(view => seen.add(view.id)).toVector
  }
}

private[precast] final case class WantedView(
    id: String,
    sql: String,
    estimatedBytes: Long = 0,
    estimatedSavingMs: Long = 0,
    sortBy: Seq[String] = Nil,
    partitionBy: Seq[String] = Nil,
    rolling: Option[Rolling] = None,
    buildFrom: Option[String] = None) {
  require(id != null && sql != null, "a view needs an id and its sql")

  /** An approval holds for this very text. */
  def digest: String = Digest.of(Seq(id, sql))
}

private[precast] final case class WantedSketch(id: String, sql: String) {
  require(id != null && sql != null, "a sketch needs an id and its sql")
}
