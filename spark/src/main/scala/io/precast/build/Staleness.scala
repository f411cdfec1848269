package io.precast.build

import scala.collection.mutable

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.precast.Internals

import io.precast.Problem
import io.precast.source.{ResultSettings, SourceTable}
import io.precast.store.{ViewData, ViewRecord}

/** Tells commands whether a rebuild would change a view. Lists each table once, from storage. */
private[precast] final class Staleness(spark: SparkSession) {
  private val sessions = new IsolatedSessions(spark)
  private val conf = spark.sessionState.newHadoopConf()
  private val settings = ResultSettings.of(spark.sessionState.conf)
  private val listings = mutable.Map.empty[(String, String), String]

  /** Why the view is stale, if it is. */
  def of(view: ViewRecord): Option[String] = view.data match {
    case None => Some("it is not built")
    case Some(data) =>
      try {
        ResultSettings
          .difference(view.context.settings, settings)
          .orElse(new ViewFiles(view, data, conf).damage)
          .orElse(changeInSources(view, data))
      } catch {
        case Problem(cause) => Some(Problem.describe(cause))
      }
  }

  private def changeInSources(view: ViewRecord, data: ViewData): Option[String] = {
    val session = sessions(view.context)
    val definition = Definition.analyze(session, view.sql, trusted = !view.managed)
    def files(source: SourceTable) = listings.getOrElseUpdate(
      source.id -> source.shape,
      Internals.withActive(session)(source.list(session, conf).digest))
    definition.driftFrom(data).orElse {
      definition.sources
        .find(now =>
          data.sources.exists(built => built.table == now.id && built.files != files(now)))
        .map(source => s"the files of ${source.id} changed")
    }
  }
}
