package io.precast.store

/** The queries that the advisor's views should answer. They hold users' literals. */
private[precast] final case class Witnesses(views: Seq[ViewWitnesses]) {
  require(views != null, "the list of views is missing")
}

/** @param witnesses best first */
private[precast] final case class ViewWitnesses(id: String, witnesses: Seq[Witness] = Nil) {
  require(id != null && witnesses != null, "a view needs an id and its witnesses")
}

/**
 * @param template
 *   the advisor's key for the queries that it stands for
 * @param plainCpuMs
 *   what it took in those queries, by their logs
 * @param untimed
 *   whether most of its time is in parts that the view leaves as they are
 */
private[precast] final case class Witness(
    template: String,
    sql: String,
    plainCpuMs: Option[Long] = None,
    untimed: Option[Boolean] = None) {
  require(template != null && sql != null, "a witness needs a template and its sql")
}

/**
 * What SYNC found out about a witness. Every driver reads it, so it holds no literal.
 *
 * @param blocks
 *   the rewriter's keys for the parts of it that the view answers
 * @param failed
 *   whether it could not be run to its end
 */
private[precast] final case class WitnessRecord(
    template: String,
    matched: Boolean,
    blocks: Seq[String] = Nil,
    plainCpuMs: Option[Long] = None,
    viewCpuMs: Option[Long] = None,
    failed: Boolean = false) {

  def timing: Option[Timing] = for (plain <- plainCpuMs; view <- viewCpuMs)
    yield Timing(plain, view)

  def awaitsTiming: Boolean = matched && !failed && timing.isEmpty
}
