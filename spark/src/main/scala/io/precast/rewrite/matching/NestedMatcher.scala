package io.precast.rewrite.matching

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.FullOuter
import org.apache.spark.sql.catalyst.plans.logical.{Expand, Join, Union, Window}

import io.precast.rewrite.logic.Terms.Columns
import io.precast.functions.AllowList
import io.precast.rewrite.aggregates.{Measure, Parts, RollUp, StoredSource}
import io.precast.rewrite.logic.{Facts, Miss, Terms, Translator}
import io.precast.rewrite.model.{Block, GroupBy, Input, TableLeaf, TopRows}

/**
 * Says that a subplan of a view and one of a query are two filters of the same rows. Everything is
 * in terms of the output of the view's subplan.
 *
 * @param columns
 *   those outputs of the query's subplan that can be computed
 */
private[rewrite] final case class Cover(
    columns: Columns,
    query: Seq[Expression],
    view: Seq[Expression])

/**
 * Matches the inputs of blocks: tables, aggregates, windows, unions, grouping sets and full outer
 * joins. Spark pushes a query's filters down into these, so the filters are lifted back out.
 */
private[rewrite] final class NestedMatcher(matcher: Matcher) {

  def cover(view: Input, query: Input): Seq[Cover] = (view.plan, query.plan) match {
    case (table: TableLeaf, leaf) =>
      if (!matcher.tables.identify(leaf).contains(table.table)) Nil
      else Seq(Cover(matcher.tables.columns(leaf, table), Nil, Nil))
    case (ours, theirs) if ours.getClass != theirs.getClass => Nil
    case (_, theirs) if !theirs.expressions.forall(AllowList.isKnown) => Nil
    case (ours: Window, theirs: Window) => beneath(view, query).flatMap(windows(ours, theirs, _))
    case (ours: Expand, theirs: Expand) => beneath(view, query).flatMap(expands(ours, theirs, _))
    case (ours: TopRows, theirs: TopRows) => beneath(view, query).flatMap(tops(ours, theirs, _))
    case (_: Union, _: Union) => unions(view, query).toSeq
    case (ours: Join, theirs: Join) if ours.joinType == FullOuter && theirs.joinType == FullOuter =>
      Seq(theirs.children, theirs.children.reverse).flatMap { sides =>
        fullJoins(ours, theirs, sides.map(Input.of))
      }
    case _ =>
      for {
        ours <- view.grouping.toSeq
        theirs <- query.grouping.toSeq if ours.keys.isEmpty == theirs.keys.isEmpty
        rows <- beneath(view, query)
        cover <- groupings(ours, theirs, rows)
      } yield cover
  }

  /** Matches two subplans that may have joins, filters and projections on top. */
  def coverRows(view: Input, query: Input): Seq[Cover] =
    align(view.block, query.block).flatMap { rows =>
      val outputs = rows.translator(view.plan.output.map(a => a -> a), grouped = false)
      rows.lift(outputs(_), view.plan.output).map(_.copy(rows.columns(query.plan.output, outputs)))
    }

  def givesSameValue(view: Input, query: Input): Boolean = coverRows(view, query).exists { cover =>
    val ours = view.plan.output.head
    isExact(cover) && cover.columns
      .get(query.plan.output.head.exprId)
      .exists(_.semanticEquals(ours))
  }

  private def isExact(cover: Cover): Boolean =
    cover.view.forall(new Facts(cover.query).implies) &&
      cover.query.forall(new Facts(cover.view).implies)

  private def beneath(view: Input, query: Input): Seq[Aligned] =
    align(view.childBlocks.head, query.childBlocks.head)

  private def align(view: Block, query: Block): Seq[Aligned] =
    matcher.pair(view, query, whole = true).map(new Aligned(view, query, _)).filter(_.joinsAgree)

  /** Two whole blocks that join the same inputs. */
  private final class Aligned(view: Block, query: Block, val pairing: Pairing) {
    private val equalities = pairing.viewPredicates.filter(Facts.Equality.is)

    /** True on both sides. The view's other predicates may yet be lifted. */
    val shared = new Facts(equalities)

    def joinsAgree: Boolean = equalities.forall(pairing.queryFacts.implies)

    def ours(e: Expression): Expression = view.inline(e)

    def theirs(e: Expression): Expression = matcher.toView(query.inline(e), pairing.columns)

    /** @param columns expressions over the view block's output, and what holds each */
    def translator(columns: Seq[(Expression, Expression)], grouped: Boolean): Translator = {
      val symbols = matcher.subqueries.map { case (symbol, _) => symbol -> symbol }
      new Translator(columns.map { case (e, c) => ours(e) -> c } ++ symbols, shared, grouped)
    }

    def columns(output: Seq[Attribute], translator: Translator): Columns =
      output.flatMap(a => translator(theirs(a)).map(a.exprId -> _)).toMap

    /** Lifts what `through` can express. The two sides must agree on the rest. */
    def lift(through: Expression => Option[Expression], held: Seq[Expression]): Option[Cover] = {
      def side(predicates: Seq[Expression], other: Facts) = Terms.traverse(predicates) { p =>
        val lifted = through(p).map(Seq(_)).orElse(Some(Nil).filter(_ => other.implies(p)))
        if (lifted.isEmpty) matcher.report(Miss.otherFilter(p))
        lifted
      }
      for {
        view <- side(pairing.viewPredicates, pairing.queryFacts)
        query <- side(pairing.queryPredicates, pairing.viewFacts)
      } yield {
        val notNull = held
          .map(ours)
          .filter(e => pairing.viewFacts.isNotNull(e) && pairing.queryFacts.isNotNull(e))
          .flatMap(e => through(IsNotNull(e)))
        Cover(Map.empty, notNull ++ query.flatten, notNull ++ view.flatten)
      }
    }

    /** Whether the view's keys split the query's rows just as the query's keys do. */
    def groupsAlike(viewKeys: Seq[Expression], queryKeys: Seq[Expression], keys: Translator) = {
      val facts = pairing.queryFacts
      val wanted = queryKeys.map(theirs)
      val identities = wanted.map(facts.key).toSet
      def isSettled(e: Expression) = identities(facts.key(e)) || facts.isFixed(e)
      def follows(e: Expression) = dependencies.exists { case (from, to) =>
        facts.key(to) == facts.key(e) && isSettled(from)
      }
      wanted.forall(keys.key(_).isDefined) &&
      viewKeys.map(ours).forall(key => isSettled(key) || follows(key))
    }

    /** Not of an outer join's table, as its padded rows are none of those that were checked. */
    private def dependencies: Seq[(Attribute, Attribute)] = for {
      table <- view.inner.map(_.plan).collect { case leaf: TableLeaf => leaf }
      (from, to) <- matcher.dependenciesIn(table.table)
      decisive <- table.byName.get(from).toList
      decided <- table.byName.get(to).toList
    } yield decisive -> decided
  }

  private def groupings(view: GroupBy, query: GroupBy, rows: Aligned): Option[Cover] = {
    val keys = rows.translator(view.keys.map(_.swap), grouped = true)
    // Without keys there is a row even for no input, so nothing can be lifted or derived from keys.
    val isGlobal = view.keys.isEmpty
    if (!rows.groupsAlike(view.keys.map(_._2), query.keys.map(_._2), keys)) None
    else {
      rows.lift(if (isGlobal) _ => None else keys(_), view.keys.map(_._2)).map { cover =>
        val stored = view.functions.map { case (column, function) => rows.ours(function) -> column }
        val whole = stored.map { case (function, c) => rows.shared.key(function) -> c }.toMap
        val source = new StoredSource(
          isGrouped = true,
          rows.theirs,
          keys,
          stored,
          rows.shared,
          isOneGroup = false)
        def valueOf(measure: Measure) = {
          val inlined = measure.of(rows.theirs(measure.argument))
          if (isGlobal) source.stored(inlined) else Parts.of(inlined, source)
        }
        val functions = query.functions.flatMap { case (column, function) =>
          whole
            .get(rows.shared.key(rows.theirs(function)))
            .orElse(RollUp.fromMeasures(function, valueOf))
            .map(column.exprId -> _)
        }
        val keyColumns = query.keys.flatMap { case (column, e) =>
          keys.key(rows.theirs(e)).map(column.exprId -> _)
        }
        cover.copy((keyColumns ++ functions).toMap)
      }
    }
  }

  private def windows(view: Window, query: Window, rows: Aligned): Option[Cover] = {
    val partition = rows.translator(view.partitionSpec.map(e => e -> e), grouped = true)
    def identify(function: Expression) = rows.shared.key(function.transform {
      case spec: WindowSpecDefinition => spec.copy(partitionSpec = Nil)
    })
    if (!rows.groupsAlike(view.partitionSpec, query.partitionSpec, partition)) None
    else {
      rows.lift(partition(_), view.partitionSpec).map { cover =>
        val passed = rows.translator(view.child.output.map(a => a -> a), grouped = false)
        val stored = view.windowExpressions.map { column =>
          identify(rows.ours(Terms.unalias(column))) -> column.toAttribute
        }.toMap
        val functions = query.windowExpressions.flatMap { column =>
          stored.get(identify(rows.theirs(Terms.unalias(column)))).map(column.exprId -> _)
        }
        cover.copy(rows.columns(query.child.output, passed) ++ functions)
      }
    }
  }

  private def expands(view: Expand, query: Expand, rows: Aligned): Option[Cover] = {
    val ours = view.projections.transpose.zip(view.output)
    val unchanged = ours.collect {
      case (values, column) if values.forall(_.semanticEquals(values.head)) => values.head -> column
    }
    val passed = rows.translator(unchanged, grouped = false)
    if (view.projections.size != query.projections.size) None
    else {
      rows.lift(passed(_), unchanged.map(_._1)).map { cover =>
        val stored = ours.map { case (values, column) =>
          values.map(e => rows.shared.key(rows.ours(e))) -> column
        }.toMap
        val columns = query.projections.transpose.zip(query.output).flatMap { case (values, c) =>
          stored.get(values.map(e => rows.shared.key(rows.theirs(e)))).map(c.exprId -> _)
        }
        cover.copy(columns.toMap)
      }
    }
  }

  /** The view may give more rows than are asked for, as the query's sort and limit stay. */
  private def tops(view: TopRows, query: TopRows, rows: Aligned): Option[Cover] = {
    def identify(order: Seq[SortOrder], inline: Expression => Expression) =
      order.map(key => (rows.shared.key(inline(key.child)), key.direction, key.nullOrdering))
    val isWithin = query.count <= view.count &&
      identify(view.order, rows.ours).startsWith(identify(query.order, rows.theirs))
    if (!isWithin) matcher.report(Miss.otherTop)
    rows.lift(_ => None, Nil).filter(_ => isWithin).map { cover =>
      val passed = rows.translator(view.output.map(a => a -> a), grouped = false)
      cover.copy(rows.columns(query.output, passed))
    }
  }

  private def fullJoins(view: Join, query: Join, sides: Seq[Input]): Option[Cover] =
    Terms
      .traverse(view.children.zip(sides)) { case (ours, theirs) =>
        coverRows(Input.of(ours), theirs).find(isExact)
      }
      .flatMap { covers =>
        val columns = covers.flatMap(_.columns).toMap
        val ours = Block.joinPredicates(view)
        val theirs = Block.joinPredicates(query).map(matcher.toView(_, columns))
        Some(Cover(Terms.nullWhenPadded(columns, view), Nil, Nil))
          .filter(_ => isExact(Cover(Map.empty, theirs, ours)))
      }

  /** A branch of the view's union and the query's branch that joins the same inputs. */
  private final class Branch(val rows: Aligned, union: Seq[Attribute], own: Seq[Attribute])(
      val position: Int,
      val theirOutput: Seq[Attribute]) {
    val toUnion: Translator = rows.translator(own.zip(union), grouped = false)

    def fromUnion(e: Expression): Expression =
      rows.ours(Terms.substitute(e, union.map(_.exprId).zip(own).toMap))
  }

  private def unions(view: Input, query: Input): Option[Cover] = {
    val size = view.childBlocks.size
    def options(ours: Int) = (0 until size).flatMap { theirs =>
      align(view.childBlocks(ours), query.childBlocks(theirs)).take(2).map { rows =>
        new Branch(rows, view.plan.output, view.plan.children(ours).output)(
          theirs,
          query.plan.children(theirs).output)
      }
    }
    if (size != query.childBlocks.size || size > NestedMatcher.MaxBranches) None
    else {
      val orders = (0 until size).foldLeft(Seq(Seq.empty[Branch])) { (prefixes, ours) =>
        val next = if (prefixes.isEmpty) Nil else options(ours)
        val longer = for {
          prefix <- prefixes
          branch <- next if !prefix.exists(_.position == branch.position)
        } yield prefix :+ branch
        longer.take(NestedMatcher.MaxBranchOrders)
      }
      val covers = orders.flatMap(unionOf(_, view.plan.output, query.plan.output))
      covers.sortBy(-_.columns.size).headOption
    }
  }

  private def unionOf(
      branches: Seq[Branch],
      view: Seq[Attribute],
      query: Seq[Attribute]): Option[Cover] = {
    // A predicate is lifted if it holds in every branch; the sides must agree on the others.
    def lift(
        predicates: Pairing => Seq[Expression],
        own: Pairing => Facts,
        other: Pairing => Facts) = {
      val stated = branches.flatMap(b => predicates(b.rows.pairing).flatMap(b.toUnion(_)))
      val lifted = (view.map(IsNotNull) ++ stated).distinct.filter { p =>
        branches.forall(b => own(b.rows.pairing).implies(b.fromUnion(p)))
      }
      val agreed = branches.forall { b =>
        val known = new Facts(other(b.rows.pairing).predicates ++ lifted.map(b.fromUnion))
        predicates(b.rows.pairing).forall(known.implies)
      }
      Some(lifted).filter(_ => agreed)
    }
    for {
      ours <- lift(_.viewPredicates, _.viewFacts, _.queryFacts)
      theirs <- lift(_.queryPredicates, _.queryFacts, _.viewFacts)
    } yield {
      val columns = query.zipWithIndex.flatMap { case (column, i) =>
        def wanted(b: Branch) = b.rows.theirs(b.theirOutput(i))
        (view ++ branches.flatMap(b => b.toUnion(wanted(b))))
          .find(e =>
            branches.forall(b => b.rows.shared.key(b.fromUnion(e)) == b.rows.shared.key(wanted(b))))
          .map(column.exprId -> _)
      }
      Cover(columns.toMap, theirs, ours)
    }
  }
}

private object NestedMatcher {
  private val MaxBranches = 32
  private val MaxBranchOrders = 24
}
