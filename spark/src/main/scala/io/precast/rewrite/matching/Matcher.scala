package io.precast.rewrite.matching

import scala.collection.mutable

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.{ExistenceJoin, LeftOuter, LeftSemi}
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.precast.common.TimeLimit
import io.precast.rewrite.logic.{Facts, Miss, Terms}
import io.precast.rewrite.model.{
  Block,
  ForeignKey,
  Generated,
  Input,
  NormalForm,
  TableLeaf,
  Tables,
  ViewDefinition
}
import io.precast.rewrite.logic.Terms.Columns

/**
 * A view's block and a part of a query's block that join the same inputs in the same way. They may
 * still filter differently. Every expression here is in the view's terms, as far as it has any.
 *
 * @param covered
 *   the query's inputs that the view has too
 * @param lifted
 *   the query's predicates that lie within those inputs, and can be applied after them instead
 */
private[rewrite] final case class Pairing(
    covered: Seq[Input],
    columns: Columns,
    lifted: Seq[Expression],
    queryPredicates: Seq[Expression],
    queryFacts: Facts,
    viewPredicates: Seq[Expression],
    viewFacts: Facts)

/** Finds the [[Pairing]]s of one view's blocks with a query's. */
private[rewrite] final class Matcher(
    definition: ViewDefinition,
    foreignKeysOf: String => Seq[ForeignKey],
    val dependenciesIn: String => Seq[(String, String)],
    val tables: Tables,
    val report: Miss => Unit) {
  import Matcher._

  private val nested = new NestedMatcher(this)

  private val symbols = mutable.Map.empty[ExprId, Option[Attribute]]

  private val matchedSubqueries = mutable.Buffer.empty[(Attribute, ScalarSubquery)]

  /** The query's scalar subqueries that were found equal to one of the view's. */
  def subqueries: Seq[(Attribute, ScalarSubquery)] = matchedSubqueries.toList

  def toView(e: Expression, columns: Columns): Expression = {
    val renamed = Terms.substitute(e, columns)
    if (definition.subqueries.isEmpty) renamed
    else renamed.transform { case s: ScalarSubquery => symbolOf(s).getOrElse(s) }
  }

  private def symbolOf(subquery: ScalarSubquery): Option[Attribute] =
    symbols.getOrElse(
      subquery.exprId, {
        val query = Input.of(NormalForm(subquery.plan))
        val symbol = definition.subqueries.collectFirst {
          case (candidate, view) if nested.givesSameValue(view, query) => candidate
        }
        symbols(subquery.exprId) = symbol
        matchedSubqueries ++= symbol.map(_ -> subquery)
        symbol
      }
    )

  /** @param whole whether the view must have all of the query's inputs, and no others */
  def pair(view: Block, query: Block, whole: Boolean): Seq[Pairing] = {
    TimeLimit.check()
    if (whole && view.inner.size != query.inner.size) Nil
    else {
      assignments(view, query, whole)
        .take(MaxAssignments)
        .flatMap(complete(view, query, _))
        .filter(pairing => !whole || pairing.covered.size == query.inputs.size)
        .take(MaxPairings)
        .toList
    }
  }

  /** The ways to give each inner input of the view an input of the query. */
  private def assignments(view: Block, query: Block, whole: Boolean): Iterator[Seq[Assigned]] = {
    val options = view.inner.map { input =>
      val found = query.inner.flatMap { candidate =>
        nested.cover(input, candidate).map(cover => Assigned(input, Some(candidate -> cover)))
      }
      if (!whole && isParent(input, view)) found :+ Assigned(input, None) else found
    }
    var steps = 0
    def extend(done: Seq[Assigned], rest: List[Seq[Assigned]]): Iterator[Seq[Assigned]] =
      rest match {
        case Nil => Iterator.single(done).filter(_.exists(_.to.isDefined))
        case next :: later =>
          next.iterator
            .takeWhile(_ => { steps += 1; steps <= MaxSteps })
            .filter(choice => !done.exists(_.takesSameInputAs(choice)))
            .filter(choice => joinsAgree(view, query, done, choice))
            .flatMap(choice => extend(done :+ choice, later))
      }
    if (options.exists(_.isEmpty)) Iterator.empty else extend(Vector.empty, options.toList)
  }

  /** Cuts the permutations of a self-join short, by the equalities between tables. */
  private def joinsAgree(view: Block, query: Block, done: Seq[Assigned], next: Assigned) = {
    def inQuery(column: Attribute, among: Seq[Assigned]) = Terms.firstOf(among)(_.inQuery(column))
    view.predicates.forall {
      case equality @ Facts.Equality(a, b) =>
        Seq(a -> b, b -> a).forall { case (here, there) =>
          val sides = next.inQuery(here).flatMap(l => inQuery(there, done).map(EqualTo(l, _)))
          sides.forall(query.facts.implies) || { report(Miss.otherJoin(equality)); false }
        }
      case _ => true
    }
  }

  private def complete(view: Block, query: Block, assigned: Seq[Assigned]): Option[Pairing] = {
    val (inputs, covers) = assigned.flatMap(_.to).unzip
    val innerColumns = covers.flatMap(_.columns).toMap
    val lifted = covers.flatMap(_.query)
    // Rows that fail these are dropped in the end, so attached joins need only agree on the rest.
    lazy val context = {
      val later = AttributeSet(query.attached.flatMap(_.output))
      lifted ++ query.predicates
        .filter(_.references.intersect(later).isEmpty)
        .map(toView(_, innerColumns))
    }
    val start = Attached(inputs, innerColumns, Nil)
    val attached = view.attached.foldLeft(Option(start)) { (state, input) =>
      input.plan match {
        case rows: Generated => state.flatMap(generate(input.predicates.head, rows, query, _))
        case _ => state.flatMap(attach(input, view, query, context, _))
      }
    }
    attached
      .map { case Attached(covered, columns, witnessed) =>
        val queryPredicates = lifted ++ query.predicates.map(toView(_, columns))
        val viewPredicates = covers.flatMap(_.view) ++ view.predicates
        val semiJoins = query.inputs.filter(_.kind == LeftSemi).flatMap(_.predicates)
        val known = queryPredicates ++ witnessed ++ semiJoins.map(toView(_, columns))
        val extraTables = assigned.filter(_.to.isEmpty).map(_.view)
        Pairing(
          covered,
          columns,
          lifted,
          queryPredicates,
          withParents(new Facts(known), view, extraTables),
          viewPredicates,
          new Facts(viewPredicates ++ witnessed))
      }
      .filter(pairing => areAllJoined(pairing, view, assigned))
  }

  private def generate(
      call: Expression,
      rows: Generated,
      query: Block,
      state: Attached): Option[Attached] = {
    val paired = Terms.firstOf(query.attached.filterNot(state.has)) { other =>
      Some(other.plan).collect { case generated: Generated => generated }.flatMap { generated =>
        val theirs = toView(other.predicates.head, state.columns)
        Generators.columns(call, rows, theirs, generated).map { columns =>
          val facts = Seq(call, theirs).flatMap(Generators.facts(_, rows))
          Attached(state.covered :+ other, state.columns ++ columns, state.witnessed ++ facts)
        }
      }
    }
    if (paired.isEmpty) report(Miss.noSuchGenerator(call, rows.isOuter))
    paired
  }

  /** Pairs one attached input of the view with those of the query that do the same. */
  private def attach(
      input: Input,
      view: Block,
      query: Block,
      context: => Seq[Expression],
      state: Attached): Option[Attached] = {
    val onlyFilters = input.output.isEmpty
    val candidates = query.attached.filter { other =>
      other.kind.getClass == input.kind.getClass && (onlyFilters || !state.has(other))
    }
    val equal = candidates.flatMap { other =>
      nested.coverRows(input, other).collectFirst {
        case cover if sameJoin(input, other, cover, state.columns, context) => other -> cover
      }
    }
    equal.headOption match {
      case Some((other, cover)) =>
        val added: Columns = (input.kind, other.kind) match {
          case (ExistenceJoin(ours), ExistenceJoin(theirs)) => Map(theirs.exprId -> ours)
          case (LeftOuter, _) => Terms.nullWhenPadded(cover.columns, input.plan)
          case _ => Map.empty
        }
        val found = if (onlyFilters) equal.map(_._1).filterNot(state.has) else Seq(other)
        val witnessed = if (input.kind == LeftSemi) input.predicates ++ cover.view else Nil
        Some(Attached(state.covered ++ found, state.columns ++ added, state.witnessed ++ witnessed))
      case None if input.kind == LeftOuter && findsAtMostOneRow(input, view) => Some(state)
      case None =>
        report(Miss.noSuchJoin(describe(input), input.predicates))
        None
    }
  }

  private def sameJoin(
      view: Input,
      query: Input,
      cover: Cover,
      columns: Columns,
      context: Seq[Expression]): Boolean = {
    val ours = view.predicates ++ cover.view
    val theirs = query.predicates.map(toView(_, columns ++ cover.columns)) ++ cover.query
    ours.forall(new Facts(context ++ theirs).implies) &&
    theirs.forall(new Facts(context ++ ours).implies)
  }

  /** The declared foreign keys from the view's inner tables to `parent`, as pairs of columns. */
  private def references(view: Block, parent: Input): Seq[Reference] =
    parent.block.inputs.map(_.plan) match {
      case Seq(target: TableLeaf) =>
        for {
          child <- view.inner.map(_.plan).collect { case leaf: TableLeaf if leaf ne target => leaf }
          key <- foreignKeysOf(child.table) if key.parent == target.table
          from <- Terms.traverse(key.columns)(column(child, _)).toSeq
          to <- Terms.traverse(key.parentColumns)(column(target, _)).toSeq
        } yield Reference(from, to, key.notNull)
      case _ => Nil
    }

  private def isParent(input: Input, view: Block): Boolean = references(view, input).nonEmpty

  private def findsAtMostOneRow(input: Input, view: Block): Boolean = {
    val on = new Facts(input.predicates.map(input.block.inline))
    input.findsAtMostOneGroup || references(view, input).exists(_.equalities.forall(on.implies))
  }

  /** Adds that each row has its one row in each of `parents`, where a foreign key promises it. */
  private def withParents(facts: Facts, view: Block, parents: Seq[Input]): Facts = {
    val pending = AttributeSet(parents.flatMap(_.output))
    val next = Terms.firstOf(parents) { parent =>
      references(view, parent).collectFirst {
        case key
            if !key.from.exists(pending.contains) && key.equalities.forall(view.facts.implies) &&
              (key.notNull || key.from.forall(facts.isNotNull)) =>
          parent -> key
      }
    }
    next.fold(facts) { case (parent, key) =>
      withParents(new Facts(facts.predicates ++ key.equalities), view, parents.filter(_ ne parent))
    }
  }

  /** Whether a foreign key was found for each table that only the view has. */
  private def areAllJoined(pairing: Pairing, view: Block, assigned: Seq[Assigned]): Boolean =
    assigned.filter(_.to.isEmpty).forall { extra =>
      references(view, extra.view).exists(_.equalities.forall(pairing.queryFacts.implies))
    }
}

private[rewrite] object Matcher {

  /** Bounds on the search among the permutations of self-joins. */
  private val MaxSteps = 2000
  private val MaxAssignments = 48
  private val MaxPairings = 12

  /** An input of the view, with the query's, or with none if a foreign key must excuse it. */
  private final case class Assigned(view: Input, to: Option[(Input, Cover)]) {
    def takesSameInputAs(other: Assigned): Boolean =
      to.exists(mine => other.to.exists(_._1 eq mine._1))

    def inQuery(column: Attribute): Option[Attribute] = to.flatMap { case (input, _) =>
      if (!view.plan.isInstanceOf[TableLeaf] || !view.plan.outputSet.contains(column)) None
      else input.plan.output.find(TableLeaf.isSameColumn(_, column))
    }
  }

  /** @param witnessed true of a row together with what its semi joins found and its generators made */
  private final case class Attached(
      covered: Seq[Input],
      columns: Columns,
      witnessed: Seq[Expression]) {
    def has(input: Input): Boolean = covered.exists(_ eq input)
  }

  private final case class Reference(from: Seq[Attribute], to: Seq[Attribute], notNull: Boolean) {
    def equalities: Seq[Expression] = from.zip(to).map { case (a, b) => EqualTo(a, b) }
  }

  private def column(table: LogicalPlan, name: String): Option[Attribute] =
    table.output.find(_.name == name).orElse(table.output.find(_.name.equalsIgnoreCase(name)))

  private def describe(input: Input): String = input.kind match {
    case _: ExistenceJoin => "EXISTS"
    case kind => kind.sql
  }
}
