package io.precast.build

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.{AggregateExpression, First, Max}
import org.apache.spark.sql.catalyst.plans.logical._

import io.precast.functions.Ties
import io.precast.rewrite.aggregates.Measure
import io.precast.view.Crown

/**
 * Takes removed rows out of a view's groups, and says of which groups that does not tell the result.
 * {{{
 *   old      a: sum 9, max 5    b: sum 4, max 4
 *   removed  a: sum 3, max 3    b: sum 4, max 4
 *   added    a: sum 1, max 1
 *   result   a: sum 7, max 5    b: in doubt, as it may have rows of zeros or NULLs, or none
 * }}}
 *
 * @param stored
 *   the definition's columns
 * @param keys
 *   those of them that hold its keys
 * @param merged
 *   how a merge computes each of them
 */
private[build] final class GroupChanges(
    groups: Crown.Groups,
    stored: Seq[Attribute],
    keys: Seq[Attribute],
    merged: Seq[Expression]) {
  import GroupChanges._

  private val measures: Seq[Option[Measure]] = groups.columns.map {
    case call: AggregateExpression => Measure.of(call).filter(isExact)
    case _ => None
  }

  /** For each extreme whose ties are stored, their position. */
  private val ties: Map[Int, Int] = (for {
    (column, extreme) <- groups.columns.zipWithIndex
    call <- Ties.of(column).toList
    position = groups.columns.indexWhere(_.semanticEquals(call)) if position >= 0
  } yield extreme -> position).toMap

  private def isNetted(i: Int): Boolean = measures(i).isDefined || ties.values.exists(_ == i)

  /** Such as an average, which the merge computes from other columns. */
  private val derived: Seq[Int] = stored.indices.filter { i =>
    !isNetted(i) && groups.columns(i).exists(_.isInstanceOf[AggregateExpression])
  }

  /** Each argument has at most one row for a group. */
  def parts(old: LogicalPlan, added: LogicalPlan, removed: LogicalPlan): Parts = {
    def tagged(tags: Any*) = Union(Seq(old, added, removed).zip(tags).map { case (rows, tag) =>
      Project((rows.output :+ Literal(tag)).map(Alias(_, "part")()), rows)
    })
    val unknown = AttributeSet(derived.map(stored))
    if (derived.forall(merged(_).references.intersect(unknown).isEmpty)) {
      netted(tagged(Old, Added, Removed))
    } else Parts(tagged(false, false, true), mayBeFlagged = true, areWhole = false)
  }

  private def netted(all: LogicalPlan): Parts = {
    def ofSide(side: Int, value: Expression) = {
      val own = If(EqualTo(all.output.last, Literal(side)), value, nothing(value))
      Alias(Max(own).toAggregateExpression(), "side")()
    }
    val (hasAdded, hasRemoved) = (ofSide(Added, True), ofSide(Removed, True))
    val gathered: Seq[Seq[Alias]] = stored.indices.map { i =>
      val column = all.output(i)
      def single(value: Expression) = Seq(Alias(value, "part")())
      if (isNetted(i)) Seq(Old, Added, Removed).map(ofSide(_, column))
      else if (derived.contains(i)) single(nothing(column))
      else if (keys.contains(stored(i))) single(column)
      else single(First(column, ignoreNulls = false).toAggregateExpression())
    }
    val sides = Aggregate(
      keys.map(key => all.output(stored.indexOf(key))),
      gathered.flatten ++ Seq(hasAdded, hasRemoved),
      all)

    val columns = gathered.map(_.map(_.toAttribute))
    def count(isOf: Expression => Boolean): Option[Expression] =
      measures.zip(columns).collectFirst {
        case (Some(Measure(Measure.Tally, argument)), three) if isOf(argument) => total(three)
      }
    // Of the rows that had the old extreme, those that are still there.
    def tiesLeft(i: Int): Option[Expression] = ties.get(i).map(columns).map { counts =>
      def of(side: Int) = Ties.at(columns(i)(Old), columns(i)(side), counts(side))
      Subtract(of(Old), of(Removed))
    }
    val results = measures.zipWithIndex.map { case (found, i) =>
      found.map(own =>
        resultOf(own, columns(i), count(_.semanticEquals(own.argument)), tiesLeft(i)))
    }
    val newTies: Map[Int, Expression] =
      for ((i, position) <- ties; result <- results(i); left <- tiesLeft(i))
        yield position -> Add(
          Ties.at(result.value, columns(i)(Old), left),
          Ties.at(result.value, columns(i)(Added), columns(position)(Added)))
    val untouched = Seq(IsNull(hasRemoved.toAttribute), IsNotNull(hasAdded.toAttribute))
    val (isGone, mayBeGone) = count(value => value.foldable && !value.nullable) match {
      case _ if keys.isEmpty => (False, False)
      case Some(rows) => (isZero(rows), False)
      case None => (False, Not((untouched ++ results.flatten.map(_.showsRows)).reduce(Or)))
    }
    val values = stored.indices.map { i =>
      results(i).map(_.value).orElse(newTies.get(i)).getOrElse(columns(i).head)
    }
    val doubts = (mayBeGone +: results.flatten.map(_.isInDoubt)).filter(_ != False)
    val isInDoubt = doubts.reduceOption(Or).getOrElse(False)
    val rows = Project((values :+ isInDoubt).map(Alias(_, "part")()), Filter(Not(isGone), sides))
    Parts(rows, mayBeFlagged = doubts.nonEmpty, areWhole = derived.isEmpty)
  }
}

private[build] object GroupChanges {

  /**
   * @param rows
   *   parts of groups, with the definition's columns and then a flag. No part of a group counts if
   *   one of them is flagged.
   * @param areWhole
   *   whether each is a row of the view, which needs no merge
   */
  final case class Parts(rows: LogicalPlan, mayBeFlagged: Boolean, areWhole: Boolean)

  private val Old = 0
  private val Added = 1
  private val Removed = 2
  private val True: Expression = Literal.TrueLiteral
  private val False: Expression = Literal.FalseLiteral

  /** The two tests are never NULL. */
  private final case class Result(value: Expression, isInDoubt: Expression, showsRows: Expression)

  private def isExact(measure: Measure): Boolean =
    measure.kind != Measure.Total || measure.isReversible

  /** @param count of the values that are left, if the view keeps one */
  private def resultOf(
      measure: Measure,
      sides: Seq[Attribute],
      count: Option[Expression],
      tiesLeft: Option[Expression]) = {
    val (old, added, removed) = (sides(Old), sides(Added), sides(Removed))
    def unlessEmpty(value: Expression, isInDoubt: Expression) = {
      val isEmpty = count.fold(False)(isZero)
      val left = If(isEmpty, nothing(value), value)
      val doubt = if (isInDoubt == False) False else And(isInDoubt, Not(isEmpty))
      Result(left, doubt, And(IsNotNull(left), Not(isInDoubt)))
    }
    def extreme(best: Expression, beats: (Expression, Expression) => Expression) = {
      val isHeld = tiesLeft.fold(EqualNullSafe(beats(old, removed), True): Expression) {
        GreaterThan(_, Literal(0L))
      }
      val stays = Or(IsNull(removed), isHeld)
      val isReplaced = EqualNullSafe(beats(old, added), False)
      unlessEmpty(If(stays, best, added), Not(Or(stays, isReplaced)))
    }
    measure.kind match {
      case Measure.Tally => Result(total(sides), False, Not(isZero(total(sides))))
      case Measure.Total =>
        val mayBeOfNothing = Seq(IsNotNull(removed), IsNull(added), isZero(total(sides)))
        unlessEmpty(
          If(And(IsNull(old), IsNull(added)), nothing(old), total(sides)),
          if (count.isDefined) False else mayBeOfNothing.reduce(And))
      case Measure.Lowest => extreme(Least(Seq(old, added)), LessThan(_, _))
      case Measure.Highest => extreme(Greatest(Seq(old, added)), GreaterThan(_, _))
    }
  }

  /** In ANSI mode, as a sum that overflowed to NULL would pass for a sum of nothing. */
  private def total(sides: Seq[Attribute]): Expression = {
    def of(side: Int) = Coalesce(Seq(sides(side), Literal.default(sides(side).dataType)))
    Cast(Add(Subtract(of(Old), of(Removed)), of(Added)), sides.head.dataType, None, EvalMode.ANSI)
  }

  private def isZero(number: Expression): Expression =
    EqualNullSafe(number, Literal.default(number.dataType))

  private def nothing(like: Expression): Expression = Literal(null, like.dataType)
}
