package io.precast.source

import java.util.Locale

/** The allow-list of options on a scan of files. */
private[source] object ScanOptions {

  /** They name the files, which are compared anyway, or matter only for writing. */
  private val Neutral = words(
    s"""path paths compression codec maxrecordsperfile partitionoverwritemode serialization.format
      parquet.compression parquet.block.size parquet.page.size parquet.enable.dictionary
      orc.compress orc.stripe.size orc.bloom.filter.columns orc.bloom.filter.fpp mergeschema
      inferschema samplingratio quoteall ${SourceTable.PinOption}""")

  /** They decide the rows, but in the same way for every query, so they need only be equal. */
  private val Compared = words(
    """basepath recursivefilelookup pathglobfilter datetimerebasemode int96rebasemode timezone
      header sep delimiter quote escape comment encoding charset linesep multiline wholetext
      nullvalue emptyvalue nanvalue positiveinf negativeinf locale dateformat timestampformat
      timestampntzformat preferdate ignoreleadingwhitespace ignoretrailingwhitespace
      primitivesasstring prefersdecimal allowcomments allowsinglequotes allowunquotedfieldnames
      allownumericleadingzeros allownonnumericnumbers avroschema""")

  /** DROPMALFORMED is missing, as the rows that it drops depend on the columns read. */
  private val ParseModes = Set("permissive", "failfast")

  def unsupported(options: Map[String, String]): Option[String] =
    options.iterator.map { case (key, value) => lower(key) -> value }.collectFirst {
      case ("mode", value) if !ParseModes(lower(value)) => s"mode=$value"
      case (key, _) if key != "mode" && !Neutral(key) && !Compared(key) => key
    }

  def affectingRows(options: Map[String, String]): Map[String, String] =
    options.iterator
      .map { case (key, value) => lower(key) -> value }
      .filterNot(option => Neutral(option._1))
      .toMap

  private def lower(text: String): String = text.toLowerCase(Locale.ROOT)

  private def words(text: String): Set[String] = text.split("\\s+").toSet
}
