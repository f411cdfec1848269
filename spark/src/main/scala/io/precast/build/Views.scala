package io.precast.build

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.precast.ProcessorTime

import io.precast.access.{OtherRules, Users}
import io.precast.common.{Log, PrecastException, Problem, Settings}
import io.precast.planning.ViewRegistry
import io.precast.store.{Builds, State, Store, ViewCost, ViewRecord, ViewUsage}
import io.precast.view.{Definition, ViewTables}

/** The changes that users make to views. Each goes to the store first, then to the catalog. */
private[precast] final class Views(spark: SparkSession) {
  Users.demandAdmin(spark)

  private val store = Store.of(spark)
  private val tables = new ViewTables(spark)
  private val folders = new DataFolders(spark, store)

  private def builder(builds: Builds) = new ViewBuilder(spark, folders, builds.rates)

  /**
   * Returns a warning if no query can ever be rewritten to the view. It can still be read by name.
   *
   * @param checkedIn
   *   the session in which the text was written
   */
  def create(
      view: ViewRecord,
      ifNotExists: Boolean,
      checkedIn: SparkSession = spark): Option[String] = {
    val before = store.currentBuilds()
    val previous = before.live.find(_.name == view.name)
    if (tables.exists(view) || previous.exists(_.managed)) {
      if (!ifNotExists) throw new PrecastException(s"A table or view ${view.name} already exists")
      None
    } else {
      // A record without a table is replaced: its table was dropped, or lived in memory.
      tables.checkName(view)
      // Only the caller's session can tell that a name means a temporary view or function.
      val definition = Definition.analyze(checkedIn, view.sql, trusted = true)
      val warning = warned(view, definition.forMatching.left.toOption)
      val time = new ProcessorTime(spark.sparkContext)
      val built = OtherRules
        .marked(spark, time.during(builder(before).build(view, Limits())))
        .copy(cost = ViewCost(buildMs = time.ms))
      publish(built, previous, before)((_, _) => built)
      try tables.show(built)
      catch {
        case Problem(cause) =>
          dropUnchanged(Seq(built))
          throw cause
      }
      Log.orWarn(s"The use of ${view.name} is unknown") {
        val unused = ViewUsage(uses = 0, lastUsedMs = None, sinceMs = built.updatedMs)
        store.updateUsage(usage => usage.copy(views = usage.views + (view.id -> unused)))
      }
      warning.orElse(warned(view, built.data.flatMap(_.flaw)))
    }
  }

  private def warned(view: ViewRecord, reason: => Option[String]): Option[String] =
    (if (view.rewriteEnabled) reason else None).map { why =>
      val warning = s"No query will be rewritten to read ${view.name}, as $why"
      Log.warn(warning)
      warning
    }

  /** @param full whether to compute all rows again, even if nothing changed */
  def refresh(name: String, full: Boolean): Unit = {
    val before = store.currentBuilds()
    val view = find(before, name)
    val staleness = new Staleness(spark)
    val whyFull =
      if (full) Some("REBUILD asked for it") else OtherRules.reasonToRebuild(spark, view)
    (if (whyFull.isDefined) None else staleness.check(view, view.rolling).toOption) match {
      case Some(confirmed) =>
        staleness.updateReaders(view)
        update(_.confirm(confirmed))
        tables.show(confirmed)
      case None => rebuild(view, before, whyFull)
    }
    folders.sweep()
  }

  private def rebuild(view: ViewRecord, before: Builds, whyFull: Option[String]): Unit = {
    val time = new ProcessorTime(spark.sparkContext)
    val built =
      try {
        val data = time.during(builder(before).build(view, Limits(), Some(view), whyFull))
        val marked = OtherRules.marked(spark, data)
        publish(marked, Some(view), before) { (builds, current) =>
          if (view.managed) checkBudget(builds, marked)
          current.fold(marked)(marked.alteredLike).charged(ViewCost(refreshMs = time.ms))
        }
        marked
      } catch {
        case Problem(cause) =>
          Log.orWarn(s"Could not record what the refresh of ${view.name} cost") {
            update(_.charge(view.id, ViewCost(discardedMs = time.ms)))
          }
          throw cause
      }
    tables.show(built)
  }

  def alter(name: String)(change: ViewRecord => ViewRecord): Unit =
    update(builds => builds.put(change(find(builds, name)), System.currentTimeMillis()))

  /** Lets SYNC build a view of the newest manifest. Approvals of views no longer wanted lapse. */
  def approve(id: String): Unit = {
    val wanted = store.manifests.read().toList.flatMap(_._2.ranked)
    val view = wanted.find(_.id.equalsIgnoreCase(id)).getOrElse {
      throw new PrecastException(s"The newest manifest has no view $id")
    }
    val digests = wanted.map(_.digest).toSet
    update(builds =>
      builds.copy(approved = (builds.approved.filter(digests) :+ view.digest).distinct))
  }

  def switchRewriting(on: Boolean): Unit =
    try store.switchRewriting(on)
    finally ViewRegistry.of(store.uri).invalidate()

  def named(name: String): ViewRecord = find(store.currentBuilds(), name)

  def drop(name: String, ifExists: Boolean): Unit = {
    var dropped = false
    update { builds =>
      val view = builds.live.find(_.name == name)
      dropped = view.isDefined
      view.fold(builds)(builds.retire(_, State.Retired, System.currentTimeMillis()))
    }
    val (database, table) = name.span(_ != '.')
    if (!tables.hide(database, table.drop(1)) && !dropped && !ifExists) throw missing(name)
    tidy()
  }

  /** Drops those of the views that nobody has changed since they were read, and returns them. */
  def dropUnchanged(views: Seq[ViewRecord]): Seq[ViewRecord] = {
    var dropped = Seq.empty[ViewRecord]
    update { builds =>
      dropped = views.filter(builds.views.toSet)
      dropped.foldLeft(builds)(_.retire(_, State.Retired, System.currentTimeMillis()))
    }
    dropped.foreach(view => tables.hide(view.database, view.table))
    tidy()
    dropped
  }

  /** Switches to a build, unless the view was rebuilt or dropped while it ran. */
  private def publish(built: ViewRecord, previous: Option[ViewRecord], before: Builds)(
      finish: (Builds, Option[ViewRecord]) => ViewRecord): Unit =
    update { builds =>
      val current = builds.find(built.id)
      try {
        if (!Seq(previous.flatMap(_.location), built.location)
            .contains(current.flatMap(_.location))) {
          throw new PrecastException(s"${built.name} was changed by someone else during the build")
        }
        if (builds.purges != before.purges)
          throw new PrecastException(s"Try again: ${Views.Purged}")
        builds.put(finish(builds, current), System.currentTimeMillis())
      } catch {
        case refusal: PrecastException =>
          built.location.foreach(location => folders.discard(new Path(location)))
          throw refusal
      }
    }

  private def checkBudget(builds: Builds, built: ViewRecord): Unit = {
    val others = builds.live.filter(view => view.managed && view.id != built.id)
    val bytes = (others :+ built).flatMap(_.bytes).sum
    if (store.manifests.read().exists(_._2.budgetBytes < bytes)) {
      throw new PrecastException(
        s"${built.name} has outgrown the advisor's budget: run SYNC MATERIALIZED VIEWS")
    }
  }

  private def tidy(): Unit = {
    folders.sweep()
    Views.forgetUseOfDropped(store)
  }

  private def update(change: Builds => Builds): Unit = Views.update(spark, store)(change)

  private def find(builds: Builds, name: String): ViewRecord =
    builds.live.find(_.name == name).getOrElse(throw missing(name))

  private def missing(name: String) = new PrecastException(s"There is no materialized view $name")
}

private[build] object Views {
  val Purged: String = "view data was purged during the build"

  /** Changes the store, and lets this driver's next query see it at once. */
  def update(spark: SparkSession, store: Store)(change: Builds => Builds): Builds =
    try store.updateBuilds(change)
    finally ViewRegistry.of(new Settings(spark).store).invalidate()

  def forgetUseOfDropped(store: Store): Unit = Log.orWarn("Could not prune the records of use") {
    store.updateUsage { usage =>
      val known = store.currentBuilds().views.map(_.id).toSet
      usage.copy(views = usage.views.filter(entry => known(entry._1)))
    }
  }
}
