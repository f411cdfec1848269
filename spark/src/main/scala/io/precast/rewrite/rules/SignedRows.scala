package io.precast.rewrite.rules

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.expressions.aggregate.Max
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, Filter, LogicalPlan, Project, Union}
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.types._

import io.precast.functions.{AllowList, Types}
import io.precast.rewrite.aggregates.{Measure, Parts, RollUp}
import io.precast.rewrite.logic.Terms
import io.precast.rewrite.matching.Consumer
import io.precast.rewrite.model.{AsBuilt, GroupBy, NormalForm, ReplacedRows, Scan, Unmatched, View}

/**
 * Reads a stale view, takes out the rows that a table has lost, and puts in those that it has gained.
 * After a MERGE:
 * {{{
 *   view    SELECT day, sum(qty) AS qty, count(*) AS n FROM sales GROUP BY day
 *   before  SELECT day, sum(qty) FROM sales GROUP BY day
 *   after   SELECT day, sum(qty) FROM (SELECT day, qty, n FROM view
 *                                      UNION ALL SELECT day, qty, 1 FROM new_files
 *                                      UNION ALL SELECT day, -qty, -1 FROM old_files)
 *           GROUP BY day HAVING sum(n) > 0
 * }}}
 */
private[rewrite] final class SignedRows(rewriter: BlockRewriter) extends Strategy {
  import rewriter.{costCheck, outcomes, tables}

  override def apply(site: Site, matches: Matches): Option[Answer] = site.consumer match {
    case groups: Consumer.Groups if matches.ranked.nonEmpty =>
      SignedGroups.of(groups.grouping).flatMap { signed =>
        Terms.firstOf(matches.ranked) { case (attempt, replacement) =>
          Terms.firstOf(ChangedRows.scansOf(replacement, site, tables)) { scan =>
            for {
              harmless <- Some(scan).filter(_ => isHarmless(site, scan.leaf, signed))
              rows <- attempt.view.replacedRows(harmless)
              answer <- outcomes.tentatively(patched(site, signed, attempt.view, scan, rows))
            } yield answer
          }
        }
      }
    case _ => None
  }

  /** The removed rows are no longer the table's, so nothing may fail on them. */
  private def isHarmless(site: Site, leaf: LogicalPlan, signed: SignedGroups): Boolean = {
    val above = site.plan.collect { case node if node.exists(_ eq leaf) => node.expressions }
    Split.isPossible(site, leaf, tables) &&
    !(above.flatten ++ signed.reads).map(Terms.unalias).exists(AllowList.mayThrow)
  }

  private def patched(
      site: Site,
      signed: SignedGroups,
      view: View,
      scan: Scan,
      rows: ReplacedRows): Option[Answer] = {
    def over(part: LogicalPlan) = site.plan.transformUp { case node if node eq scan.leaf => part }
    def read(files: LogicalPlan) = signed.part().ofRows(over(Unmatched(files, rows.bytes / 2)))
    val saved = (tables.bytesRead(scan) - rows.bytes).max(0)
    outcomes.note(view, rows.description)
    if (costCheck && saved <= rows.bytes) None
    else {
      rewriter
        .only(view)
        .apply(Site.of(over(AsBuilt(scan.leaf, saved)), signed.part()))
        .filterNot(_.plan.exists(_.isInstanceOf[AsBuilt]))
        .map(old => signed.of(old.plan +: rows.added.map(read).toList, rows.removed.map(read)))
        .map(Answer(_, isGrouped = true))
    }
  }
}

/**
 * Computes an aggregate from parts of its groups, of which some count against them.
 *
 * @param totals
 *   each measure that is needed, with the column that it has in the end
 * @param results
 *   the aggregate's functions, over those columns
 */
private final class SignedGroups(
    grouping: GroupBy,
    totals: Seq[(Measure, Attribute)],
    results: Seq[Expression]) {
  private val keys = grouping.keys.map(_._2)
  private val measures = totals.map(_._1)

  def reads: Seq[Expression] = keys ++ measures.map(_.argument)

  def part(): Consumer.Partial = {
    val types = keys.map(_.dataType) ++ measures.map(_.dataType)
    Consumer.Partial(keys, measures, types.map(AttributeReference("part", _)()))
  }

  /** Each plan has the columns of a [[part]]. */
  def of(positive: Seq[LogicalPlan], negative: Option[LogicalPlan]): LogicalPlan = {
    val all = positive.map(withSign(identity)) ++ negative.map(withSign(UnaryMinus(_)))
    val parts = if (all.size == 1) all.head else Union(all)
    val (keyColumns, values) = parts.output.splitAt(keys.size)
    val sums = measures.zip(values).map { case (measure, value) =>
      Alias(Parts.convert(measure.merged(value), measure.dataType), "total")()
    }
    val netted = NormalForm.split(Aggregate(keyColumns, keyColumns ++ sums, parts))
    def named(of: Expression => Expression) = keyColumns ++ sums.zip(totals).map {
      case (sum, (_, column)) => Terms.named(of(sum.toAttribute), column)
    }
    val groups =
      if (keys.isEmpty) Project(named(identity), netted)
      else {
        val rows = sums(measures.indexOf(Measure.RowCount)).toAttribute
        // Grouped again, or Spark would join this filter to a HAVING, which could fail on no rows.
        val left = Filter(GreaterThan(rows, Literal(0L)), netted)
        Aggregate(keyColumns, named(Max(_).toAggregateExpression()), left)
      }
    val targets = (grouping.keys ++ grouping.functions).map(_._1)
    Project((keyColumns ++ results).zip(targets).map((Terms.standingFor _).tupled), groups)
  }

  private def withSign(sign: Expression => Expression)(rows: LogicalPlan): LogicalPlan = {
    val (keyColumns, values) = rows.output.splitAt(keys.size)
    val signed = measures.zip(values).map { case (measure, value) =>
      Alias(sign(if (mayFailMidway(measure)) Cast(value, DecimalType(19, 0)) else value), "part")()
    }
    Project(keyColumns ++ signed, rows)
  }

  private def mayFailMidway(measure: Measure): Boolean =
    measure.kind == Measure.Total && measure.argument.dataType == LongType &&
      SQLConf.get.ansiEnabled
}

private object SignedGroups {
  def of(grouping: GroupBy): Option[SignedGroups] = {
    val totals = mutable.LinkedHashMap.empty[Measure, Attribute]
    def total(measure: Measure) =
      totals.getOrElseUpdate(measure, AttributeReference("total", measure.dataType)())
    def valueOf(measure: Measure): Option[Expression] = measure match {
      // An average of integers.
      case Measure(Measure.Total, Cast(whole, DoubleType, _, _)) if isSmall(whole.dataType) =>
        valueOf(measure.of(whole)).map(Cast(_, DoubleType))
      case _ if !measure.isReversible => None
      case Measure(Measure.Total, argument) =>
        val hasValues = GreaterThan(total(Measure(Measure.Tally, argument)), Literal(0L))
        Some(If(hasValues, total(measure), Literal(null, measure.dataType)))
      case _ => Some(total(measure))
    }
    if (grouping.keys.nonEmpty) total(Measure.RowCount)
    Terms
      .traverse(grouping.functions)(function => RollUp.fromMeasures(function._2, valueOf))
      .filter(_ => totals.nonEmpty && grouping.keys.forall(key => Types.isPlain(key._2.dataType)))
      .map(new SignedGroups(grouping, totals.toList, _))
  }

  private def isSmall(dataType: DataType): Boolean =
    Types.isIntegral(dataType) && dataType != LongType
}
