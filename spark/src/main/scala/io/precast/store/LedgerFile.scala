package io.precast.store

/**
 * `_precast_sources.json` in a view's folder: the partitions that its build read, by table.
 *
 * @param layouts
 *   the tables' columns and options, by the digest that the build's record has of them
 * @param digests
 *   by table, of the rows that the view read of it
 */
private[precast] final case class LedgerFile(
    tables: Map[String, Seq[LedgerEntry]],
    layouts: Map[String, Map[String, String]] = Map.empty,
    digests: Map[String, RowDigest] = Map.empty,
    format: String = "precast.sources",
    version: Long = LedgerFile.Version) {
  require(tables != null, "the tables are missing")
}

private[precast] object LedgerFile {
  val Version: Long = 1
}

/**
 * @param key
 *   the partition's values
 * @param files
 *   a digest of its files
 * @param newestMs
 *   the latest time among them, which tells them from files that were appended later
 */
private[precast] final case class LedgerEntry(key: Seq[String], files: String, newestMs: Long)

/**
 * @param by
 *   the table's columns that the view has as keys
 * @param buckets
 *   a digest of the rows for each hash of those columns
 */
private[precast] final case class RowDigest(by: Seq[String], buckets: Map[String, String])
