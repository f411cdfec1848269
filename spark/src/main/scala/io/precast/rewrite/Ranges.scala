package io.precast.rewrite

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.util.TypeUtils
import org.apache.spark.sql.types._

/**
 * Proves implications between predicates that compare a term with literals, through any mix of
 * AND, OR, NOT, IN and IS NULL.
 *
 * Such a predicate has one truth value between two neighbouring literals. So it is enough to try
 * NULL, each literal and each gap.
 */
private[rewrite] final class Ranges(facts: Seq[Expression]) {
  import Ranges._

  private lazy val formulas = facts.map(parse).filter(_.tests.nonEmpty)

  /** @param nonNull the canonical terms that are known not to be NULL */
  def imply(goal: Expression, nonNull: Expression => Boolean): Boolean = {
    val wanted = parse(goal)
    wanted.tests.map(_.term).distinct.exists { term =>
      val known = formulas.filter(_.tests.exists(_.term == term))
      val literals = (wanted +: known).flatMap(_.tests).filter(_.term == term).flatMap(_.literals)
      val points = pointsAround(literals, term.dataType)
      (if (nonNull(term)) points else NullPoint +: points).forall { point =>
        wanted.at(term, point) == Yes || known.exists(f => !f.at(term, point).contains(True))
      }
    }
  }
}

private object Ranges {

  /** SQL's truth values, ordered so that AND is the least and OR the greatest. */
  private val False = 0
  private val Unknown = 1
  private val True = 2

  /** The truth values that a formula may have. */
  private type Truth = Set[Int]
  private val Yes: Truth = Set(True)
  private val Anything: Truth = Set(False, Unknown, True)

  /** A value, or the gap just below or just above it. */
  private final case class Point(value: Any, side: Int)
  private val NullPoint = Point(null, 0)

  private sealed trait Formula {
    def tests: Seq[Test]
    def at(term: Expression, point: Point): Truth
  }

  private case object Opaque extends Formula {
    def tests: Seq[Test] = Nil
    def at(term: Expression, point: Point): Truth = Anything
  }

  private final case class Negation(child: Formula) extends Formula {
    def tests: Seq[Test] = child.tests
    def at(term: Expression, point: Point): Truth = child.at(term, point).map(True - _)
  }

  private final case class Connective(left: Formula, right: Formula, combine: (Int, Int) => Int)
      extends Formula {
    val tests: Seq[Test] = left.tests ++ right.tests
    def at(term: Expression, point: Point): Truth = {
      val others = right.at(term, point)
      left.at(term, point).flatMap(l => others.map(combine(l, _)))
    }
  }

  /** True where the term's order against one of the literals is accepted. */
  private final case class Test(
      term: Expression,
      literals: Seq[Any],
      accepts: Int => Boolean,
      ifNull: Int,
      otherwise: Int)
      extends Formula {
    def tests: Seq[Test] = Seq(this)
    def at(other: Expression, point: Point): Truth =
      if (other != term) Anything
      else if (point.value == null) Set(ifNull)
      else if (literals.exists(literal => accepts(compare(point, literal)))) Yes
      else Set(otherwise)

    private lazy val ordering = TypeUtils.getInterpretedOrdering(term.dataType)

    private def compare(point: Point, literal: Any): Int = {
      val order = ordering.compare(point.value, literal)
      if (order != 0) order else point.side
    }
  }

  private def parse(e: Expression): Formula = e match {
    case And(l, r) => Connective(parse(l), parse(r), math.min)
    case Or(l, r) => Connective(parse(l), parse(r), math.max)
    case Not(child) => Negation(parse(child))
    case IsNull(term) => test(term, Nil, _ => false, ifNull = True)
    case IsNotNull(term) => Negation(parse(IsNull(term)))
    case In(term, list) if list.forall(_.isInstanceOf[Literal]) => in(term, list.map(_.eval()))
    case InSet(term, values) => in(term, values.toSeq)
    case c @ BinaryComparison(term, Literal(value, _)) if value != null =>
      compared(c, term, value, 1)
    case c @ BinaryComparison(Literal(value, _), term) if value != null =>
      compared(c, term, value, -1)
    case _ => Opaque
  }

  private def compared(comparison: Expression, term: Expression, value: Any, sign: Int): Formula =
    comparison match {
      case _: EqualTo => test(term, Seq(value), _ == 0)
      case _: EqualNullSafe => test(term, Seq(value), _ == 0, ifNull = False)
      case _: LessThan => test(term, Seq(value), _.compare(0) * sign < 0)
      case _: LessThanOrEqual => test(term, Seq(value), _.compare(0) * sign <= 0)
      case _: GreaterThan => test(term, Seq(value), _.compare(0) * sign > 0)
      case _: GreaterThanOrEqual => test(term, Seq(value), _.compare(0) * sign >= 0)
      case _ => Opaque
    }

  /** A long list of floats becomes a hash set, in which 0.0 and -0.0 may differ. */
  private def in(term: Expression, values: Seq[Any]): Formula =
    if (values.isEmpty || Terms.isInexact(term.dataType)) Opaque
    else {
      val otherwise = if (values.contains(null)) Unknown else False
      test(term, values.filter(_ != null), _ == 0, otherwise = otherwise)
    }

  private def test(
      term: Expression,
      literals: Seq[Any],
      accepts: Int => Boolean,
      ifNull: Int = Unknown,
      otherwise: Int = False): Formula = (term, term.dataType) match {
    case (cast: Cast, to: DecimalType) if widensDecimal(cast.child.dataType, to) =>
      test(cast.child, literals, accepts, ifNull, otherwise)
    case (_, _: NumericType | StringType | BooleanType | DateType) |
        (_, TimestampType | TimestampNTZType) =>
      Test(Terms.canonical(term), literals, accepts, ifNull, otherwise)
    case _ => Opaque
  }

  private def widensDecimal(from: DataType, to: DecimalType): Boolean =
    from.isInstanceOf[DecimalType] && Cast.canUpCast(from, to)

  private def pointsAround(literals: Seq[Any], dataType: DataType): Seq[Point] =
    if (literals.isEmpty) Seq(Point((), 0))
    else {
      val sorted = literals.distinct.sorted(TypeUtils.getInterpretedOrdering(dataType))
      val gaps = sorted.zip(sorted.tail).collect {
        case (low, high) if !areAdjacent(low, high) => Point(low, 1)
      }
      Seq(Point(sorted.head, -1), Point(sorted.last, 1)) ++ sorted.map(Point(_, 0)) ++ gaps
    }

  private def areAdjacent(low: Any, high: Any): Boolean = (low, high) match {
    case (a: Byte, b: Byte) => a + 1 == b
    case (a: Short, b: Short) => a + 1 == b
    case (a: Int, b: Int) => a + 1 == b
    case (a: Long, b: Long) => a + 1 == b
    case _ => false
  }
}
