package io.precast.build

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.functions.{col, count, lit}

import io.precast.common.{Log, Problem}
import io.precast.rewrite.model.{Conjectures, ViewDefinition}
import io.precast.source.{DeclaredKeys, Slice}
import io.precast.store.{KeyRecord, SourceRecord}
import io.precast.view.Definition

/** Holds foreign keys between a view's tables against the rows that its build read. */
private[build] final class KeyCheck(definition: Definition) {
  private lazy val promised = DeclaredKeys.among(definition.sources)

  def declared(): Seq[KeyRecord] = promised.map(checked(_, None))

  /**
   * The keys after a refresh. One that held needs only its table's new rows, unless its parent changed.
   *
   * @param newRows
   *   see [[Increment]]
   */
  def after(before: Seq[KeyRecord], newRows: Map[String, () => Slice]): Seq[KeyRecord] = {
    def isAsItWas(key: KeyRecord) = !newRows.contains(key.table) && !newRows.contains(key.parent)
    def inDoubt(key: KeyRecord) =
      if (newRows.contains(key.parent)) None else newRows.get(key.table).map(rows => rows())
    val stillDeclared = promised.map { key =>
      before.find(_.copy(broken = None) == key) match {
        case Some(known) if isAsItWas(key) => known
        case Some(known) if known.broken.isEmpty => checked(key, inDoubt(key))
        case _ => checked(key, None)
      }
    }
    stillDeclared ++ before.filter { key =>
      key.found && !isSuperseded(key) && (isAsItWas(key) || holds(key, inDoubt(key)))
    }
  }

  private def checked(key: KeyRecord, rows: Option[Slice]): KeyRecord = {
    val broken = breach(key, rows)
    broken.foreach { how =>
      Log.warn(s"No query will rely on the foreign key from ${key.table} to ${key.parent}: $how")
    }
    key.copy(broken = broken)
  }

  /** The view's joins to small tables that give each row exactly one partner. */
  def find(matching: ViewDefinition, scanned: Seq[SourceRecord]): Seq[KeyRecord] = for {
    (table, guess) <- new Conjectures(matching).foreignKeys.distinct
    if TableFacts.small(guess.parent, definition, scanned).isDefined
    if TableFacts.isTyped(table, definition) && scanned.count(_.table == table) == 1
    key = KeyRecord(table, guess.columns, guess.parent, guess.parentColumns, true, found = true)
    if !isSuperseded(key) && holds(key, None)
  } yield key

  private def isSuperseded(found: KeyRecord): Boolean =
    promised.exists(key => key.table == found.table && key.parent == found.parent)

  /** @param rows those of the referring table to check, if not all */
  private def holds(key: KeyRecord, rows: Option[Slice]): Boolean =
    try breach(key, rows).isEmpty
    catch {
      // The view itself may skip the partition that cannot be read.
      case Problem(cause) =>
        Log.info(s"No key from ${key.table} to ${key.parent}: ${Problem.describe(cause)}")
        false
    }

  private def breach(key: KeyRecord, only: Option[Slice]): Option[String] = {
    val names = key.columns.indices.map(i => s"key$i")
    def keysOf(table: String, columns: Seq[String], rows: Option[Slice]): Option[DataFrame] =
      definition.columnsOf(table, columns, rows).map(_.toDF(names: _*))
    val columns = key.columns.mkString("(", ", ", ")")
    (keysOf(key.table, key.columns, only), keysOf(key.parent, key.parentColumns, None)) match {
      case (Some(rows), Some(parents)) if rows.dtypes.sameElements(parents.dtypes) =>
        val partners = parents.groupBy(names.map(col): _*).agg(count(lit(1)).as("partners"))
        val hasNull = names.map(col(_).isNull).reduce(_ || _)
        val wrong = rows
          .distinct()
          .join(partners, names, "left")
          .where(!(col("partners") <=> lit(1L)) && (!hasNull || lit(key.notNull)))
        wrong.select(hasNull, col("partners").isNull).take(1).headOption.map { row =>
          if (row.getBoolean(0)) s"it says NOT NULL, and some rows have no $columns"
          else if (row.getBoolean(1)) s"some values of $columns are not in ${key.parent}"
          else s"some values of $columns are in ${key.parent} more than once"
        }
      case _ => Some(s"${key.parent} has no columns of the names that it gives and the same types")
    }
  }
}
