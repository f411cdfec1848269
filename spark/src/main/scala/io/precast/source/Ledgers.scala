package io.precast.source

import java.io.{FileNotFoundException, InputStream}

import com.fasterxml.jackson.core.JsonProcessingException
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path

import io.precast.common.{Digest, Json}
import io.precast.store.{LedgerEntry, LedgerFile, RowDigest, SourceRecord}

/**
 * What a build read of each partition of its tables. It lies in the view's folder and not in the
 * store's records, which every driver reads, and is opened only when a digest cannot decide.
 */
private[precast] final class Ledgers(location: String) {
  private val file = new Path(location, "_precast_sources.json")

  @volatile private var loaded = Option.empty[LedgerFile]

  def write(
      states: Seq[(SourceTable, TableState)],
      digests: Map[String, RowDigest],
      conf: Configuration): Unit = {
    val ledger = LedgerFile(
      states.collect {
        case (table, state) if state.snapshot.isEmpty => table.id -> state.ledger
      }.toMap,
      states.map { case (table, _) => table.shape -> table.layout }.toMap,
      digests
    )
    val out = file.getFileSystem(conf).create(file)
    try out.write(Json.mapper.writeValueAsBytes(ledger))
    finally out.close()
  }

  /** Found by its digest, so a damaged ledger is a missing one. */
  def of(source: SourceRecord, conf: => Configuration): Option[Seq[LedgerEntry]] =
    load(conf).tables.get(source.files)

  /** See [[LedgerFile.digests]]. */
  def digests(conf: => Configuration): Map[String, RowDigest] = load(conf).digests

  /** Says how a table's layout differs from the one that was built from. */
  def otherLayout(built: SourceRecord, now: SourceTable, conf: => Configuration): String =
    s"the schema or options of ${now.id} changed" +
      load(conf).layouts
        .get(built.shape)
        .flatMap(Layout.difference(_, now.layout))
        .fold("")(how => s" ($how)")

  /** With each table's entries under their digest. */
  private def load(conf: => Configuration): LedgerFile = loaded.getOrElse {
    val stored = read(conf).filter(_.version == LedgerFile.Version).getOrElse(LedgerFile(Map.empty))
    val byDigest = stored.tables.values.map { entries =>
      Ledgers.digest(entries.map(entry => entry.key -> entry.files)) -> entries
    }
    loaded = Some(stored.copy(tables = byDigest.toMap))
    loaded.get
  }

  private def read(conf: Configuration): Option[LedgerFile] =
    try {
      val in: InputStream = file.getFileSystem(conf).open(file)
      try Option(Json.mapper.readValue(in, classOf[LedgerFile]))
      finally in.close()
    } catch {
      case _: FileNotFoundException | _: JsonProcessingException => None
    }
}

private[source] object Ledgers {

  /** The digest of a table, from the key and the digest of each partition. */
  def digest(partitions: Seq[(Seq[String], String)]): String = Digest.of(partitions.map {
    case (key, files) =>
      files + key.map(value => if (value == null) "/null" else s"/${value.length}:$value").mkString
  }.sorted)
}
