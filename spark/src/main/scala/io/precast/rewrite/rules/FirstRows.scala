package io.precast.rewrite.rules

import org.apache.spark.sql.catalyst.plans.logical.{Filter, LogicalPlan, Union, Window}

import io.precast.common.Renamed
import io.precast.functions.Ranking
import io.precast.rewrite.logic.Terms
import io.precast.rewrite.matching.Consumer
import io.precast.rewrite.model.{AsBuilt, Block, Patch, Scan, Unmatched, View}

/**
 * Finds the first rows of each key among a stale view's and those that were appended since.
 * {{{
 *   view    SELECT * FROM (SELECT *, row_number() OVER w AS rn FROM visits) WHERE rn = 1
 *   before  the same
 *   after   SELECT * FROM (SELECT *, row_number() OVER w AS rn
 *                          FROM (TABLE view UNION ALL TABLE appended)) WHERE rn = 1
 * }}}
 */
private[rewrite] final class FirstRows(rewriter: BlockRewriter) {
  import rewriter.{costCheck, outcomes, tables}

  /** The window over fewer rows, of which the filter keeps the same. */
  def apply(filter: Filter, window: Window): Option[LogicalPlan] =
    Terms.conjuncts(filter.condition).find(Ranking.keepsFirstRows(window, _)).flatMap { first =>
      def site(rows: LogicalPlan) = Site.of(
        Filter(first, window.withNewChildren(Seq(rows))),
        Consumer.Rows(rows.output, ignoresDuplicates = false))
      val leaves = Block.of(window.child).inner.map(_.plan).filter { leaf =>
        leaf.children.isEmpty && window.collect { case node if node eq leaf => node }.size == 1
      }
      val choices = for {
        view <- rewriter.viewsMatching(site(window.child)) if tables.isRepeatable(window.child)
        scan <- tables.scans(leaves, window)
        patch <- view.patches(scan) if patch.kept.isEmpty
      } yield () => outcomes.tentatively(patched(window.child, view, scan, patch, site))
      Terms.firstOf(choices)(_()).map(rows => window.withNewChildren(Seq(rows)))
    }

  private def patched(
      rows: LogicalPlan,
      view: View,
      scan: Scan,
      patch: Patch,
      site: LogicalPlan => Site): Option[LogicalPlan] = {
    def over(half: LogicalPlan) = rows.transformUp { case node if node eq scan.leaf => half }
    val saved = (tables.bytesRead(scan) - patch.bytes).max(0)
    val added = over(Unmatched(patch.rows, patch.bytes))
    outcomes.note(view, patch.description)
    if (costCheck && saved == 0) None
    else {
      rewriter
        .only(view)
        .apply(site(over(AsBuilt(scan.leaf, saved))))
        .filterNot(_.plan.exists(_.isInstanceOf[AsBuilt]))
        .map(old => Union(old.plan, Renamed(added)))
    }
  }
}
