package io.precast.rewrite.rules

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions.ExprId
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.precast.rewrite.cost.Cost
import io.precast.rewrite.logic.Terms
import io.precast.rewrite.model.{Outcomes, Tables, View}

/**
 * Matches views against one block, and hands the matches to each strategy in turn.
 *
 * @param isSure
 *   whether an estimate for the block tells the gain, as no other work comes with its use
 */
private[rewrite] final class BlockRewriter(
    views: Seq[View],
    val tables: Tables,
    val costCheck: Boolean,
    val outcomes: Outcomes,
    val isSure: Boolean = true) {

  private val strategies: Seq[Strategy] = Seq(
    new WholeView(this),
    new PreAggregation(this),
    new BranchStates(this),
    new ChangedRows(this),
    new SignedRows(this),
    new RaggedEdges(this),
    new MissingRows(this),
    new BeneathUserCode(this)
  )

  /** Each table is split at most once for each view. */
  private val splits = mutable.Set.empty[(String, Seq[ExprId])]

  def apply(site: Site): Option[Answer] = {
    val attempts = attemptsAt(site)
    if (attempts.isEmpty) None
    else {
      val matches = new Matches(attempts, new Cost(site.plan, site.consumer, tables))
      Terms.firstOf(strategies)(_(site, matches))
    }
  }

  /** The views that would answer the block as it is, were they fresh. */
  def viewsMatching(site: Site): Seq[View] =
    attemptsAt(site).filter(_.replacements.nonEmpty).map(_.view)

  /** The same with one view, for the half of a split that it is to answer. */
  def only(view: View, isSure: Boolean = true): BlockRewriter = {
    val rewriter = new BlockRewriter(Seq(view), tables, costCheck, outcomes, this.isSure && isSure)
    rewriter.splits ++= splits
    rewriter
  }

  def splitOnce(view: View, leaf: LogicalPlan)(split: => Option[Answer]): Option[Answer] = {
    val key = view.name -> leaf.output.map(_.exprId)
    if (!splits.add(key)) None
    else {
      val answer = split
      if (answer.isEmpty) splits -= key
      answer
    }
  }

  private def attemptsAt(site: Site): Seq[Attempt] = {
    val read = tables.beneath(site.plan)
    views
      .filter(view => view.tables.exists(read) && tables.unexplained(view, read).isEmpty)
      .flatMap(view => view.definition.toOption.map(new Attempt(view, _, site, tables, outcomes)))
  }
}
