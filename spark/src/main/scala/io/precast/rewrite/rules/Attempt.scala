package io.precast.rewrite.rules

import org.apache.spark.sql.catalyst.expressions.{Expression, IsNotNull}

import io.precast.rewrite.logic.Miss
import io.precast.rewrite.matching.{Compensation, Leftover, Matcher, Pairing, Replacement}
import io.precast.rewrite.model.{Outcomes, Shape, Tables, View, ViewDefinition}

/** One view held against one block. */
private[rewrite] final class Attempt(
    val view: View,
    val definition: ViewDefinition,
    site: Site,
    tables: Tables,
    outcomes: Outcomes) {
  val matcher =
    new Matcher(definition, view.foreignKeysOf, view.dependenciesIn, tables, outcomes.miss(view, _))

  /** Each pairing, with the view's predicates that the query does not imply. */
  val pairings: Seq[(Shape, Pairing, Seq[Expression])] = for {
    shape <- definition.shapes
    if !shape.isGrouped || site.consumer.takesGroups || { matcher.report(Miss.needsRows); false }
    pairing <- matcher.pair(shape.block, site.block, whole = false)
  } yield (shape, pairing, pairing.viewPredicates.filterNot(pairing.queryFacts.implies))

  private lazy val isJoinedLater = tables.hasJoinsOutside(site.plan)

  /** The ways in which the view would answer the block, were it fresh. */
  lazy val replacements: Seq[Replacement] = pairings.flatMap { case (shape, pairing, unmet) =>
    val result =
      if (unmet.nonEmpty) {
        Left(Miss.fewerRows(unmet.find(!_.isInstanceOf[IsNotNull]).getOrElse(unmet.head)))
      } else {
        Leftover
          .of(site.plan, pairing.covered)
          .toRight(Miss.otherShape)
          .flatMap(
            new Compensation(definition, shape, pairing, _, matcher, isJoinedLater)(site.consumer))
      }
    result.left.foreach(matcher.report)
    result.toOption
  }
}
