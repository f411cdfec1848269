package io.precast.build

import io.precast.source.Changes
import io.precast.store.{Builds, SourceRecord, TableChange, TableRecord, WriteKind}

/** A table as SYNC found it, and how it differs from what one view was built from. */
private[precast] final case class Sighting(source: SourceRecord, changes: Option[Changes])

/** Keeps a record of how the views' tables change, from which the advisor learns their churn. */
private[build] object TableHistory {
  private val MaxChanges = 30

  /**
   * A table stays in the record while it has no view, or the advisor would try one again.
   *
   * @param reloads
   *   see [[ViewBuilder.reloads]]
   */
  def update(
      builds: Builds,
      sightings: Seq[Sighting],
      reloads: Seq[String],
      nowMs: Long,
      sinceMs: Long): Builds = {
    val seen = sightings.groupBy(_.source.table)
    val known = builds.tables.map(_.table).toSet
    val later = builds.tables.map { record =>
      seen
        .get(record.table)
        .fold(record)(advance(record, _, reloads.count(_ == record.table), nowMs))
    }
    val first = builds.live
      .flatMap(_.data.toList.flatMap(_.sources))
      .filterNot(source => known(source.table))
      .groupBy(_.table)
      .map { case (table, sources) => TableRecord(table, sources.head.files, nowMs, nowMs) }
    builds.copy(tables = (later.filter(_.checkedMs > sinceMs) ++ first).sortBy(_.table))
  }

  /** The view that is least behind tells best what the last change was. */
  private def advance(
      record: TableRecord,
      sightings: Seq[Sighting],
      reloads: Int,
      nowMs: Long): TableRecord = {
    val source = sightings.head.source
    val change = sightings
      .flatMap(_.changes)
      .filter(_ => source.files != record.files)
      .sortBy(_.bytes)
      .headOption
      .map(describe(_, source, nowMs))
      .map(_.copy(sameRows = reloads >= sightings.count(_.changes.isDefined)))
    record.copy(
      files = source.files,
      checkedMs = nowMs,
      changes = (record.changes ++ change).takeRight(MaxChanges))
  }

  private def describe(changes: Changes, source: SourceRecord, nowMs: Long): TableChange = {
    val share = (changes.bytes.toDouble / source.bytes.getOrElse(0L).max(1L)).min(1.0)
    if (changes.appended.isRight) TableChange(nowMs, WriteKind.Append, share)
    else if (changes.keepsFiles && share < 1.0)
      TableChange(nowMs, WriteKind.Partitions, share, keepsFiles = true)
    else if (changes.region.isEverything || share == 1.0) TableChange(nowMs, WriteKind.Whole, 1.0)
    else TableChange(nowMs, WriteKind.Partitions, share)
  }
}
