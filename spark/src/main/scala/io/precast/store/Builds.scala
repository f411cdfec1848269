package io.precast.store

import io.precast.common.Rates

/**
 * Everything that Spark has built, as docs/schemas/builds.schema.json describes it.
 *
 * @param manifest
 *   the number of the manifest that SYNC last acted on
 * @param syncedMs
 *   when a SYNC last ran to its end
 * @param approved
 *   digests of the manifest's views that may be built where approval is needed
 * @param purges
 *   how often data was deleted at once. A build that spans such a deletion is not published.
 * @param rates
 *   the manifest's, for the cost check
 */
private[precast] final case class Builds(
    manifest: Long = 0,
    views: Seq[ViewRecord] = Nil,
    sketches: Seq[SketchRecord] = Nil,
    retiredData: Seq[RetiredData] = Nil,
    syncedMs: Option[Long] = None,
    tables: Seq[TableRecord] = Nil,
    approved: Seq[String] = Nil,
    purges: Long = 0,
    probes: Seq[ProbeRecord] = Nil,
    rates: Option[Rates] = None,
    storage: Option[StorageMeter] = None,
    closed: ClosedAccounts = ClosedAccounts()) {

  def live: Seq[ViewRecord] = views.filter(_.data.isDefined)

  def find(id: String): Option[ViewRecord] = views.find(_.id == id)

  /** Adds or replaces a record. Data that it no longer points to starts its grace period. */
  def put(view: ViewRecord, nowMs: Long): Builds = {
    val index = views.indexWhere(_.id == view.id)
    if (index < 0) {
      copy(views = views :+ view)
    } else {
      val old = views(index)
      val staying = view.folders.map(folder => folder.location -> folder).toMap
      val replaced = old.folders.flatMap { folder =>
        val whole =
          RetiredData(folder.location, folder.bytes, nowMs, old.managed, tables = old.tables)
        staying.get(folder.location).fold(Option(whole)) { rest =>
          val partitions = rest.except.diff(folder.except)
          Some(whole.copy(bytes = folder.bytes - rest.bytes, partitions = partitions))
            .filter(_ => partitions.nonEmpty)
        }
      }
      copy(views = views.updated(index, view), retiredData = retiredData ++ replaced)
    }
  }

  /** Reads the meter, if the managed views' bytes have changed. */
  def metered(nowMs: Long): Builds = {
    val bytes = live.filter(_.managed).flatMap(_.bytes).sum +
      retiredData.filter(_.managed).map(_.bytes).sum
    if (storage.fold(0L)(_.bytes) == bytes) this
    else {
      val meter = storage.getOrElse(StorageMeter(nowMs, nowMs, 0, 0))
      copy(storage = Some(meter.changedTo(bytes, nowMs)))
    }
  }

  /** Adds to what a view has cost, if it has a record. */
  def charge(id: String, cost: ViewCost): Builds =
    copy(views = views.map(view => if (view.id == id) view.charged(cost) else view))

  /** Notes that a view was found fresh, unless it has other data by now. */
  def confirm(fresh: ViewRecord): Builds = copy(views = views.map { view =>
    if (view.location != fresh.location) view
    else
      view.copy(
        rolling = fresh.rolling,
        data = fresh.data.map(_.copy(flaw = view.data.flatMap(_.flaw))))
  })

  /** Takes a view out of use. A managed view's record stays, for the advisor to learn from. */
  def retire(view: ViewRecord, state: String, nowMs: Long): Builds = {
    val next = put(view.copy(state = state, data = None, updatedMs = nowMs), nowMs)
    if (view.managed) next else next.copy(views = next.views.filter(_.id != view.id))
  }
}

private[precast] object State {
  val Live: String = "live"
  val Failed: String = "failed"
  val OverBudget: String = "over_budget"
  val Retired: String = "retired"

  /** It answers none of its witnesses, so it was not built. */
  val Unmatched: String = "unmatched"

  /** Shown for a view that waits for approval, which has no record. */
  val Pending: String = "pending"
}

/**
 * @param id
 *   the manifest's id, or `database.table` for a view made by hand
 * @param buildMs
 *   of the last full build
 * @param data
 *   present exactly while the view is live
 * @param refused
 *   whether it failed for its definition, so that no retry can help
 * @param toleranceMs
 *   how old its data may be for queries that set no tolerance of their own
 */
private[precast] final case class ViewRecord(
    id: String,
    managed: Boolean,
    state: String,
    sql: String,
    database: String,
    table: String,
    format: String,
    context: Context,
    partitionBy: Seq[String] = Nil,
    sortBy: Seq[String] = Nil,
    comment: Option[String] = None,
    rewriteEnabled: Boolean = true,
    pinned: Boolean = false,
    updatedMs: Long = 0,
    rows: Option[Long] = None,
    bytes: Option[Long] = None,
    buildMs: Option[Long] = None,
    error: Option[String] = None,
    timedOut: Boolean = false,
    refused: Boolean = false,
    data: Option[ViewData] = None,
    toleranceMs: Option[Long] = None,
    rolling: Option[Rolling] = None,
    refresh: Option[Refresh] = None,
    witnesses: Seq[WitnessRecord] = Nil,
    cost: ViewCost = ViewCost(),
    estimatedSavingMs: Option[Long] = None) {
  def name: String = s"$database.$table"

  def location: Option[String] = data.map(_.location)

  /** The tables that its data was derived from, by name and by path. */
  def tables: Seq[String] =
    data.toList.flatMap(_.sources).flatMap(source => source.table +: source.path.toList).distinct

  /** Every folder that holds some of its data. */
  def folders: Seq[DataFolder] = data.toList.flatMap { data =>
    DataFolder(data.location, Nil, bytes.getOrElse(0L) - data.kept.map(_.bytes).sum) +: data.kept
  }

  def charged(more: ViewCost): ViewRecord = copy(cost = cost.plus(more))

  /** With what users may have set on another record of this view, and what it has cost so far. */
  def alteredLike(other: ViewRecord): ViewRecord =
    copy(
      rewriteEnabled = other.rewriteEnabled,
      pinned = other.pinned,
      toleranceMs = other.toleranceMs,
      cost = other.cost)
}

/**
 * The processor time that has gone into a view since it was first wanted.
 *
 * @param discardedMs
 *   of builds and refreshes that failed, were cancelled or were not published
 */
private[precast] final case class ViewCost(
    probeMs: Long = 0,
    buildMs: Long = 0,
    refreshMs: Long = 0,
    witnessMs: Long = 0,
    discardedMs: Long = 0) {

  def totalMs: Long = probeMs + buildMs + refreshMs + witnessMs + discardedMs

  def plus(other: ViewCost): ViewCost = ViewCost(
    probeMs + other.probeMs,
    buildMs + other.buildMs,
    refreshMs + other.refreshMs,
    witnessMs + other.witnessMs,
    discardedMs + other.discardedMs)
}

/**
 * The size of a whole view, as a sample of it shows.
 *
 * @param share
 *   of its rows that were written
 */
private[precast] final case class ProbeRecord(
    id: String,
    sql: String,
    rows: Long,
    bytes: Long,
    share: Double,
    cpuMs: Long,
    updatedMs: Long)

/**
 * Bounds a view to the newest values of a partition column.
 *
 * @param keep
 *   how many, or 0 until a build has counted them
 * @param from
 *   the lowest value that the advisor saw queries read, from which they are counted
 */
private[precast] final case class Rolling(
    column: String,
    keep: Long = 0,
    from: Option[String] = None) {
  require(column != null, "a rolling view needs a column")
}

/** How a view's data was last replaced, and why no cheaper method would do. */
private[precast] final case class Refresh(
    method: String,
    reason: Option[String],
    ms: Long,
    setback: Option[Setback] = None) {
  def description: String = method + reason.fold("")(", as " + _)
}

private[precast] object Refresh {
  val Full: String = "full"
  val Partitions: String = "partitions"
  val Merge: String = "merge"
  val Signed: String = "signed"
  val Groups: String = "groups"
  val Copy: String = "copy"
}

/**
 * A refresh from changed files that took longer than a rebuild.
 *
 * @param costShare
 *   the share of the next method's cost that it was estimated at
 */
private[precast] final case class Setback(costShare: Double, atMs: Long)

/** What a definition's meaning depends on: where names are looked up, and the settings. */
private[precast] final case class Context(
    catalog: String,
    database: String,
    settings: Map[String, String])

/**
 * @param schema
 *   Spark's JSON for the columns, in the definition's order
 * @param files
 *   a digest of the view's own files
 * @param exactPartitions
 *   whether the names of the partition folders give back the values that were written
 * @param sqlViews
 *   a digest of the ordinary views that the definition reads through
 * @param flaw
 *   why this data must not stand in for the definition
 * @param kept
 *   the folders of earlier builds whose partitions are still right
 * @param checkedMs
 *   when it was last known to agree with its tables
 * @param bound
 *   the lowest value that a rolling view holds
 * @param anyZone
 *   whether its rows are the same in every time zone
 * @param definition
 *   a digest of the analyzed query. Without one, the view is stale
 * @param traits
 *   what its rows depend on, which says the settings that must be the build's
 * @param widths
 *   the mean bytes of a value in memory, for the columns whose width varies
 * @param keys
 *   the foreign keys between its tables that were declared, or that its build found
 * @param states
 *   Spark's JSON for the hidden columns that its files hold after those of `schema`
 * @param optionalTables
 *   those of its tables that a query need not read to use it
 * @param dependencies
 *   those among its keys that held in the rows that the build read
 * @param builtFrom
 *   the id of a view that the build read in place of tables
 */
private[precast] final case class ViewData(
    location: String,
    schema: String,
    files: String,
    exactPartitions: Boolean,
    sources: Seq[SourceRecord],
    sqlViews: String,
    columns: Map[String, ColumnUse],
    flaw: Option[String] = None,
    kept: Seq[DataFolder] = Nil,
    checkedMs: Long = 0,
    bound: Option[String] = None,
    anyZone: Boolean = false,
    definition: Option[String] = None,
    traits: Seq[String] = Nil,
    widths: Map[String, Long] = Map.empty,
    keys: Seq[KeyRecord] = Nil,
    states: Option[String] = None,
    optionalTables: Seq[String] = Nil,
    dependencies: Seq[Dependency] = Nil,
    builtFrom: Option[String] = None)

/** Rows of the table that agree in the column `from` agree in `to`. NULL counts as a value. */
private[precast] final case class Dependency(table: String, from: String, to: String)

/**
 * @param broken
 *   how the rows that the build read break it, if they do
 * @param found
 *   whether nobody declared it
 */
private[precast] final case class KeyRecord(
    table: String,
    columns: Seq[String],
    parent: String,
    parentColumns: Seq[String],
    notNull: Boolean,
    broken: Option[String] = None,
    found: Boolean = false)

/**
 * @param except
 *   the partitions in it that are out of use, by their relative paths
 * @param bytes
 *   of the others
 */
private[precast] final case class DataFolder(location: String, except: Seq[String], bytes: Long)

/** The columns of a table that a plan reads, filters on, and holds to a list or a range. */
private[precast] final case class ColumnUse(
    read: Seq[String],
    filtered: Seq[String],
    values: Map[String, Seq[String]] = Map.empty,
    ranges: Map[String, Bounds] = Map.empty)

/** The least and the greatest value that can pass, as texts that sort as the values do. */
private[precast] final case class Bounds(low: Option[String], high: Option[String])

/**
 * A base table as a build scanned it: digests of its schema and options, and of its files.
 *
 * @param path
 *   the id of a named table when it is read by its location
 */
private[precast] final case class SourceRecord(
    table: String,
    shape: String,
    files: String,
    path: Option[String] = None,
    snapshot: Option[String] = None,
    bytes: Option[Long] = None) {
  def isNamed(id: String): Boolean = id == table || path.contains(id)
}

private[precast] final case class SketchRecord(
    id: String,
    sql: String,
    rows: Long,
    distinctRows: Long,
    distinct: Map[String, Long],
    updatedMs: Long = 0)

/**
 * @param partitions
 *   the relative paths to delete, if the rest of the folder is still in use
 * @param tables
 *   those that it was derived from
 */
private[precast] final case class RetiredData(
    location: String,
    bytes: Long,
    retiredMs: Long,
    managed: Boolean,
    partitions: Seq[String] = Nil,
    tables: Seq[String] = Nil)

/**
 * How a base table has changed from one SYNC to the next.
 *
 * @param files
 *   its digest at the last look
 */
private[precast] final case class TableRecord(
    table: String,
    files: String,
    sinceMs: Long,
    checkedMs: Long,
    changes: Seq[TableChange] = Nil)

/**
 * @param share
 *   of the table's bytes
 * @param keepsFiles
 *   whether that is the share of the files replaced, and the table keeps those
 * @param sameRows
 *   whether it left what the views read of the table as it was
 */
private[precast] final case class TableChange(
    atMs: Long,
    kind: String,
    share: Double,
    keepsFiles: Boolean = false,
    sameRows: Boolean = false)

/** How a write changed a table, in SYNC's records and in events. */
private[precast] object WriteKind {
  val Append: String = "append"
  val Partitions: String = "partitions"
  val Whole: String = "whole"
}
