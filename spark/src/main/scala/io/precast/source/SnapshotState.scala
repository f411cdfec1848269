package io.precast.source

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan

import io.precast.common.Digest
import io.precast.store.{LedgerEntry, SourceRecord}

/** The state of a table whose format numbers its states, so that no file needs listing. */
private[source] abstract class SnapshotState(name: String) extends TableState {

  /** What the commits between another snapshot and this one did. It must hold on to no plan. */
  protected def changesFrom(snapshot: String): Changes

  protected def filesFrom(snapshot: String, bytesThen: Option[Long]): Option[FileDifference]

  /** The leaf, reading this snapshot whatever is committed next. */
  protected def held(leaf: LogicalPlan): LogicalPlan

  final override def digest: String = Digest.of(Seq(name))

  final override def snapshot: Option[String] = Some(name)

  final override def ledger: Seq[LedgerEntry] = Nil

  final override def folders: Seq[Path] = Nil

  final override def matchesStorage: Boolean = true

  /** A plan keeps the snapshot that it was optimized with. */
  final override def isStillRead(ranBefore: Boolean): Boolean = true

  final override def asPlanned(leaf: LogicalPlan): LogicalPlan = held(leaf)

  final override def changesSince(
      built: SourceRecord,
      ledger: => Option[Seq[LedgerEntry]]): Changes =
    built.snapshot.fold(Changes.unknown("it changed while the view was built")) {
      case `name` => Changes.NoRows
      case earlier =>
        val key = (built.shape, earlier, name)
        SnapshotState.recent.get(key).getOrElse {
          val changes = changesFrom(earlier)
          // An unknown history may only be this session's old copy of the table's metadata.
          if (changes.isKnown) SnapshotState.recent.put(key, changes)
          changes
        }
    }

  final override def differenceFrom(
      built: SourceRecord,
      ledger: => Option[Seq[LedgerEntry]]): Option[FileDifference] =
    try
      built.snapshot
        .filter(_ => changesSince(built, None).isKnown)
        .flatMap(filesFrom(_, built.bytes))
    catch { case _: LinkageError => None } // An earlier release of the format lacks a call.

  /** The format skips other partitions itself, given a filter. The size is an estimate. */
  final override def slice(region: Region, changes: Changes): Slice = Slice(changes.bytes, held)
}

private[source] object SnapshotState {

  /** Reading more commits than this for a query would cost more than the view saves. */
  val MaxCommits: Int = 1000

  private val recent = new Recent[(String, String, String), Changes]
}
