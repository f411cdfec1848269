package io.precast.build

import scala.collection.mutable

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.precast.Internals

import io.precast.access.Audience
import io.precast.common.{Problem, Settings}
import io.precast.source.{Changes, DeclaredKeys, Ledgers, ResultSettings, SourceTable, TableState}
import io.precast.store.{Rolling, ViewData, ViewRecord}
import io.precast.view.{Definition, IsolatedSessions, RollingWindow, ViewFiles}

/**
 * Tells commands whether a rebuild would change a view. Lists each table once, from storage.
 *
 * @param under
 *   the settings of that rebuild, if not the session's
 */
private[precast] final class Staleness(
    spark: SparkSession,
    under: Option[Map[String, String]] = None) {
  private val startedMs = System.currentTimeMillis()
  private val sessions = new IsolatedSessions(spark)
  private val conf = spark.sessionState.newHadoopConf()
  private val settings = under.getOrElse(ResultSettings.of(spark))
  private val states = mutable.Map.empty[(String, String), TableState]
  private val sourcesOf = mutable.Map.empty[String, Seq[SourceTable]]
  private val audience = new Audience(conf)

  /** What the checks so far have seen of the tables. */
  val sightings: mutable.Buffer[Sighting] = mutable.Buffer.empty

  /** Why the view is stale, if it is. */
  def of(view: ViewRecord): Option[String] = check(view, view.rolling).left.toOption

  /**
   * Why the view is stale, or its record as of now: compacted tables have new snapshots.
   *
   * @param rolling
   *   the window that it should have
   */
  def check(view: ViewRecord, rolling: Option[Rolling]): Either[String, ViewRecord] =
    view.data.toRight("it is not built").flatMap { data =>
      try {
        ResultSettings
          .difference(data, view.context.settings, settings)
          .orElse(ViewFiles(view, data, conf).damage)
          .fold(checkSources(view, data, rolling))(Left(_))
      } catch {
        case Problem(cause) => Left(Problem.describe(cause))
      }
    }

  /** Follows grants and revocations on the tables of a view that [[check]] found fresh. */
  def updateReaders(view: ViewRecord): Unit = if (new Settings(spark).guardsData) {
    val tables = sourcesOf(view.id)
    val readers = audience.of(tables, table => states(table.id -> table.shape))
    view.folders.foreach(folder => audience.admit(new Path(folder.location), readers))
  }

  /** A delete file is small, but a refresh reads all of each file that it applies to. */
  private def inWholeFiles(
      changes: Changes,
      table: SourceTable,
      state: TableState,
      data: ViewData): Changes = (for {
    built <- data.sources.find(_.table == table.id)
    if table.keepsOldFiles && !changes.keepsFiles && changes.appended.isLeft
    files <- state.differenceFrom(built, None)
    bytes = (files.removed ++ files.added).map(_.bytes).foldLeft(0L)(_ max _)
  } yield changes.copy(bytes = bytes, keepsFiles = true)).getOrElse(changes)

  private def checkSources(
      view: ViewRecord,
      data: ViewData,
      rolling: Option[Rolling]): Either[String, ViewRecord] = {
    val session = sessions(view.context)
    val definition = Definition.analyze(session, view.sql, trusted = !view.managed)
    sourcesOf(view.id) = definition.sources
    def stateOf(source: SourceTable) =
      states.getOrElseUpdate(source.id -> source.shape, source.state(session, conf))
    def newKey = DeclaredKeys
      .among(definition.sources)
      .diff(data.keys.map(_.copy(broken = None)))
      .headOption
      .map(key => s"the foreign key from ${key.table} to ${key.parent} is not checked yet")
    definition.driftFrom(data, conf).orElse(newKey).toLeft(()).flatMap { _ =>
      Internals.withActive(session) {
        val changes = Staleness.changesSince(data, definition, stateOf, conf)
        val sources = definition.sources.map(table => table.record(stateOf(table))).distinct
        sightings ++= sources.map { source =>
          val sized =
            for (all <- changes.get(source.table);
              table <- definition.sources.find(_.id == source.table))
              yield inWholeFiles(all, table, stateOf(table), data)
          Sighting(source, sized)
        }
        val built = RollingWindow(view.rolling, data.bound)
        // Counting partitions is costly for a lake table, and they can change only with its rows.
        def window =
          if (rolling == view.rolling) built else RollingWindow.of(rolling, definition, stateOf)
        val columns = definition.plan.output
        changes.keys.headOption
          .map(table => s"the files of $table changed")
          .toLeft(window)
          .filterOrElse(_.filter(columns) == built.filter(columns), "its window moved")
          .map { now =>
            val confirmed = data.copy(sources = sources, checkedMs = startedMs)
            view.copy(rolling = now.rolling, data = Some(confirmed))
          }
      }
    }
  }
}

private[build] object Staleness {

  /** By table, for those whose rows changed. The definition must not have drifted. */
  def changesSince(
      data: ViewData,
      definition: Definition,
      stateOf: SourceTable => TableState,
      conf: Configuration): Map[String, Changes] = {
    val ledgers = new Ledgers(data.location)
    definition.sources.groupBy(_.id).flatMap { case (id, scans) =>
      val all = for {
        table <- scans.groupBy(scan => scan.shape -> stateOf(scan).digest).values.map(_.head).toList
        built <- data.sources if built.table == id && built.shape == table.shape
      } yield stateOf(table).changesSince(built, ledgers.of(built, conf))
      val changes = if (all.size == 1) all.head else Changes.unknown("its scans read other files")
      if (all.forall(_.isEmpty)) None else Some(id -> changes)
    }
  }
}
