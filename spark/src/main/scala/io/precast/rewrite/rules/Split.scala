package io.precast.rewrite.rules

import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Union}

import io.precast.common.Renamed
import io.precast.rewrite.matching.Consumer
import io.precast.rewrite.model.Tables

/** A block's rows over an inner input are those over its two halves, of which a view gives one. */
private[rewrite] object Split {

  /** Both halves evaluate the other inputs, and must get the same rows from them. */
  def isPossible(site: Site, leaf: LogicalPlan, tables: Tables): Boolean =
    site.plan.collect { case node if node eq leaf => node }.size == 1 &&
      tables.isRepeatable(site.plan)

  def apply(
      site: Site,
      leaf: LogicalPlan,
      inView: LogicalPlan,
      others: LogicalPlan,
      rewriter: BlockRewriter): Option[Answer] = {
    def over(half: LogicalPlan): LogicalPlan = site.plan.transformUp {
      case node if node eq leaf => half
    }
    val (inside, outside) = (over(inView), over(others))
    val renamed = Renamed(outside)
    if (!isPossible(site, leaf, rewriter.tables)) None
    else {
      site.consumer match {
        case rows: Consumer.Rows =>
          rewriter(Site.of(inside, rows)).map(answer => answer.copy(Union(answer.plan, renamed)))
        case groups => rewriter(Site.of(Union(inside, renamed), groups))
      }
    }
  }
}
