package io.precast.build

import scala.collection.mutable

import io.precast.store.SourceRecord
import io.precast.view.Definition

/**
 * What builds have found out about small tables, so that the next build need not read them again.
 * An answer is for one state of a table, under one set of settings.
 */
private[build] final class TableFacts {
  private val known = mutable.Map.empty[(SourceRecord, Any), Any]

  /** One build's answers, which others may use once its tables prove to have held still. */
  final class Draft {
    private val own = mutable.Map.empty[(SourceRecord, Any), Any]

    /** @param question equal only for answers of one type */
    def about[T](source: SourceRecord, question: Any)(answer: => T): T = {
      val key = source -> question
      known.getOrElse(key, own.getOrElseUpdate(key, answer)).asInstanceOf[T]
    }

    def keep(settled: Seq[SourceRecord]): Unit =
      known ++= own.filter { case ((source, _), _) => settled.contains(source) }
  }
}

private[build] object TableFacts {

  /** A table is small if the view's largest has this many times its bytes, or if it is tiny. */
  private val Ratio = 10
  private val Tiny = 1L << 20

  /** What a reader of text gives for one column can depend on the others that it is asked for. */
  private val Formats = Set("parquet", "orc", "avro", "delta", "iceberg")

  /** The one state in which a build reads a table, if one more pass over it is cheap and sound. */
  def small(
      table: String,
      definition: Definition,
      scanned: Seq[SourceRecord]): Option[SourceRecord] = {
    val limit = (scanned.flatMap(_.bytes).foldLeft(0L)(_ max _) / Ratio).max(Tiny)
    Some(scanned.filter(_.table == table)).collect {
      case Seq(only) if only.bytes.exists(_ <= limit) && isTyped(table, definition) => only
    }
  }

  def isTyped(table: String, definition: Definition): Boolean =
    definition.sources.exists(source => source.id == table && Formats(source.format))
}
