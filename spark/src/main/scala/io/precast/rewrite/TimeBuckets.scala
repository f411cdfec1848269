package io.precast.rewrite

import java.time.{Duration, Instant, ZoneId}
import java.util.Locale

import scala.util.Try

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.types.{DateType, StringType, TimestampType}

/**
 * Computes functions of a date or timestamp from a column that holds it truncated: coarser units,
 * and comparisons with the start of a bucket.
 */
private[rewrite] final class TimeBuckets(columns: Seq[(Expression, Expression)], facts: Facts) {
  import TimeBuckets._

  private val stored: Seq[(Truncation, Expression)] = columns.flatMap { case (e, column) =>
    truncation(e).filter(_.startOf.isDefined).map(_ -> column)
  }

  def translate(e: Expression): Option[Expression] = Terms.firstOf(stored) { case (held, column) =>
    def isSource(candidate: Expression) = facts.key(candidate) == facts.key(held.source)
    val start = held.asSourceType(column)
    def from(bound: Literal, shift: Int) = startOfBucket(held, bound, shift)
    e match {
      case IsNull(x) if isSource(x) => Some(IsNull(column))
      case IsNotNull(x) if isSource(x) => Some(IsNotNull(column))
      case GreaterThanOrEqual(x, at: Literal) if isSource(x) =>
        from(at, 0).map(GreaterThanOrEqual(column, _))
      case GreaterThan(x, at: Literal) if isSource(x) =>
        from(at, 1).map(GreaterThanOrEqual(column, _))
      case LessThan(x, at: Literal) if isSource(x) => from(at, 0).map(LessThan(column, _))
      case LessThanOrEqual(x, at: Literal) if isSource(x) => from(at, 1).map(LessThan(column, _))
      case _ =>
        truncation(e).collect {
          case wanted if isSource(wanted.source) && held.fitsIn(wanted) =>
            e.transformUp { case part if part eq wanted.source => start }
        }
    }
  }
}

private object TimeBuckets {

  private val upToDays = Seq("SECOND", "MINUTE", "HOUR", "DAY")

  /** For each unit, the units whose buckets it never straddles. */
  private val nesting: Map[String, Set[String]] = {
    val chain = upToDays ++ Seq("MONTH", "QUARTER", "YEAR")
    def weeks(unit: String) = if (upToDays.contains(unit)) Set("WEEK") else Set.empty[String]
    chain.map(unit => unit -> (chain.dropWhile(_ != unit).toSet ++ weeks(unit))).toMap +
      ("WEEK" -> Set("WEEK"))
  }

  private val synonyms =
    Map("DD" -> "DAY", "MM" -> "MONTH", "MON" -> "MONTH", "YY" -> "YEAR", "YYYY" -> "YEAR")

  /**
   * An expression that has one value for all of `source` within a `unit`.
   *
   * @param zone
   *   in which a timestamp is cut into units
   * @param startOf
   *   the expression itself, if its value is the first day or instant of the unit
   */
  private final case class Truncation(
      source: Expression,
      unit: String,
      zone: Option[String],
      startOf: Option[Expression]) {

    def fitsIn(other: Truncation): Boolean = zone == other.zone && nesting(unit)(other.unit)

    def asSourceType(start: Expression): Expression =
      if (start.dataType == source.dataType) start else Cast(start, source.dataType, zone)
  }

  private def truncation(e: Expression): Option[Truncation] = {
    def ofDate(date: Expression, unit: String, startOf: Option[Expression]) = date match {
      case cast: Cast if cast.child.dataType == TimestampType =>
        Truncation(cast.child, unit, cast.timeZoneId, startOf)
      case _ => Truncation(date, unit, None, startOf)
    }
    e match {
      case TruncTimestamp(format, timestamp, zone) =>
        unitOf(format).map(Truncation(timestamp, _, zone, Some(e)))
      case TruncDate(date, format) =>
        unitOf(format).filterNot(upToDays.contains).map(ofDate(date, _, Some(e)))
      case cast: Cast if cast.child.dataType == TimestampType && cast.dataType == DateType =>
        Some(ofDate(cast, "DAY", Some(e)))
      case Year(date) => Some(ofDate(date, "YEAR", None))
      case Quarter(date) => Some(ofDate(date, "QUARTER", None))
      case Month(date) => Some(ofDate(date, "MONTH", None))
      case _ => None
    }
  }

  private def unitOf(format: Expression): Option[String] = format match {
    case Literal(text, StringType) if text != null =>
      val name = text.toString.toUpperCase(Locale.ROOT)
      Some(synonyms.getOrElse(name, name)).filter(nesting.contains)
    case _ => None
  }

  /** The stored value of the bucket that starts `shift` days or microseconds after `bound`. */
  private def startOfBucket(held: Truncation, bound: Literal, shift: Int): Option[Literal] = {
    def start(edge: Literal) = held.startOf.flatMap { truncate =>
      val value = truncate.transformUp { case part if part eq held.source => edge }
      if (held.asSourceType(value).eval() == edge.value) Some(Literal(value.eval(), value.dataType))
      else None
    }
    Try(bound.value match {
      case days: Int => start(Literal(Math.addExact(days, shift), bound.dataType))
      case micros: Long if held.zone.exists(isSteady(_, micros)) =>
        start(Literal(Math.addExact(micros, shift.toLong), bound.dataType))
      case _ => None
    }).toOption.flatten
  }

  /** Where the clocks go back, a later instant can lie in an earlier bucket. */
  private def isSteady(zone: String, micros: Long): Boolean = {
    val instant = Instant.ofEpochSecond(Math.floorDiv(micros, 1000000L))
    val margin = Duration.ofDays(2)
    val next = ZoneId.of(zone, ZoneId.SHORT_IDS).getRules.nextTransition(instant.minus(margin))
    next == null || next.getInstant.isAfter(instant.plus(margin))
  }
}
