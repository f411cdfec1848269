package io.precast.rewrite.rules

import io.precast.rewrite.logic.Terms
import io.precast.rewrite.matching.Replacement
import io.precast.rewrite.model.{AsBuilt, Patch, Scan, Tables, Unmatched, View}

/**
 * Reads a stale view for the rows that it has right, and the changed table for the others. After a
 * load of day 9:
 * {{{
 *   view    SELECT day, sum(qty) AS qty FROM sales GROUP BY day
 *   before  SELECT sum(qty) FROM sales
 *   after   SELECT sum(qty) FROM (SELECT qty FROM view WHERE day <> 9
 *                                 UNION ALL SELECT qty FROM sales WHERE day = 9)
 * }}}
 */
private[rewrite] final class ChangedRows(rewriter: BlockRewriter) extends Strategy {
  import rewriter.{costCheck, outcomes, tables}

  override def apply(site: Site, matches: Matches): Option[Answer] =
    Terms.firstOf(matches.ranked) { case (attempt, replacement) =>
      onlyChanged(attempt.view, replacement, site).flatMap { case (scan, patches) =>
        Terms.firstOf(patches)(patched(attempt.view, scan, _, site))
      }
    }

  /** A second table's new rows would need joining to the first one's old rows, which no scan gives. */
  private def onlyChanged(view: View, replacement: Replacement, site: Site) = {
    val scans = ChangedRows.scansOf(replacement, site, tables)
    val changed = scans.map(scan => scan -> view.patches(scan)).filter(_._2.nonEmpty)
    changed.headOption.filter(_ => changed.size == 1)
  }

  private def patched(view: View, scan: Scan, patch: Patch, site: Site): Option[Answer] = {
    val saved = (tables.bytesRead(scan) - patch.bytes).max(0)
    val old = Terms.filtered(AsBuilt(scan.leaf, saved), patch.kept.toList)
    outcomes.tentatively {
      outcomes.note(view, patch.description)
      if (costCheck && saved == 0) None
      else {
        Split(site, scan.leaf, old, Unmatched(patch.rows, patch.bytes), rewriter.only(view))
          .filterNot(_.plan.exists(_.isInstanceOf[AsBuilt]))
      }
    }
  }
}

private[rules] object ChangedRows {

  /** Those whose changes can be made up for, unless that is being done for one already. */
  def scansOf(replacement: Replacement, site: Site, tables: Tables): Seq[Scan] = {
    val leaves = replacement.covered.filter(_.isInner).map(_.plan).filter(_.children.isEmpty)
    val scans = tables.scans(leaves, site.plan)
    if (scans.exists(_.asBuilt)) Nil else scans
  }
}
