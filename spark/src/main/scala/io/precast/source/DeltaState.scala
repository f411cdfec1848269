package io.precast.source

import scala.util.Try

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.delta.Snapshot
import org.apache.spark.sql.delta.actions.{
  Action,
  AddFile,
  CommitInfo,
  FileAction,
  Metadata,
  RemoveFile
}
import org.apache.spark.sql.delta.files.{TahoeBatchFileIndex, TahoeFileIndex, TahoeLogFileIndex}
import org.apache.spark.sql.execution.datasources.{FileIndex, HadoopFsRelation, LogicalRelation}

import io.precast.source.DeltaCalls.call

/** One version of a Delta table. */
private[source] final class DeltaState(current: Snapshot)
    extends SnapshotState(DeltaState.nameOf(current)) {
  import DeltaState._

  private val metadata = current.metadata

  override def bytes: Long = current.sizeInBytes

  override def bytesRead: Option[Long] = None

  override def cells: Seq[Region.Cell] = current.allFiles.collect().toVector.map(cellOf)

  override protected def held(leaf: LogicalPlan): LogicalPlan =
    FileTable.reading(leaf, holding(filesOf(leaf).location, current))

  override protected def changesFrom(snapshot: String): Changes =
    commitsSince(snapshot) match {
      case None => Changes.unknown("its log does not lead back to the view's version")
      case Some(commits) if commits.flatten.exists(changesLayout) =>
        Changes.unknown("its schema or partitioning was changed")
      case Some(commits) =>
        val actions = commits.flatten
        val added = actions.collect { case file: AddFile if file.dataChange => file }
        val removed = actions.collect { case file: RemoveFile if file.dataChange => file }
        val written = added.map(_.size).sum
        Changes(
          Region.of((added ++ removed).map(cellOf)),
          written.max(removed.flatMap(_.size).sum),
          whyNotAppended(commits, added).toLeft(Slice(written, reading(added))),
          keepsFiles = true
        )
    }

  override protected def filesFrom(
      snapshot: String,
      bytesThen: Option[Long]): Option[FileDifference] = {
    val files = new DeltaFiles(current, cellOf)
    val changed = differences.getOrTry(snapshot -> nameOf(current)) {
      for {
        size <- bytesThen
        commits <- commitsAfter(snapshot)
        entries <- files.changedBy(commits, size)
      } yield entries
    }
    changed.map(FileDifference.of(_, files))
  }

  /** The time of the view's version tells it from another history with the same numbers. */
  private def stateNamed(snapshot: String): Option[Snapshot] = Try {
    call[Snapshot](current.deltaLog, "getSnapshotAt", "version" -> versionOf(snapshot))
  }.toOption.filter(nameOf(_) == snapshot)

  private def commitsSince(snapshot: String): Option[Seq[Seq[Action]]] =
    commitsAfter(snapshot).filter(_ => stateNamed(snapshot).isDefined)

  private def commitsAfter(snapshot: String): Option[Seq[Seq[Action]]] =
    recentCommits.getOrTry(snapshot -> nameOf(current))(readCommits(versionOf(snapshot)))

  private def readCommits(built: Long): Option[Seq[Seq[Action]]] = Try {
    val count = current.version - built
    def commitsFrom(version: Long): Iterator[(Long, Seq[Action])] =
      call(current.deltaLog, "getChanges", "startVersion" -> version, "failOnDataLoss" -> true)
    Some(built)
      .filter(_ => count > 0 && count <= SnapshotState.MaxCommits)
      .map(version => commitsFrom(version + 1).take(count.toInt).toVector)
      .filter(_.map(_._1) == (built + 1 to current.version))
      .map(_.map(commit => withHonestFlags(commit._2)))
  }.toOption.flatten

  private def changesLayout(action: Action): Boolean = action match {
    case other: Metadata =>
      layoutOf(other) != layoutOf(metadata) || other.partitionColumns != metadata.partitionColumns
    case _ => false
  }

  private def whyNotAppended(commits: Seq[Seq[Action]], added: Seq[AddFile]): Option[String] = {
    val gone = commits.flatten.collect { case file: RemoveFile => file.path }.toSet
    if (!commits.forall(onlyAppends)) Some(Changes.NotOnlyAppended.value)
    // VACUUM may have deleted them.
    else if (added.exists(file => gone(file.path))) Some("its new files were compacted")
    else None
  }

  /** Any writer may claim `dataChange=false`, and nothing checks that its rows are the same. */
  private def withHonestFlags(commit: Seq[Action]): Seq[Action] =
    if (isOneOf(Compactions, commit)) commit
    else {
      commit.map {
        case file: AddFile => file.copy(dataChange = true)
        case file: RemoveFile => file.copy(dataChange = true)
        case other => other
      }
    }

  private def isOneOf(operations: Set[String], commit: Seq[Action]): Boolean = commit.exists {
    case info: CommitInfo => operations(info.operation)
    case _ => false
  }

  private def onlyAppends(commit: Seq[Action]): Boolean = {
    val writes = isOneOf(Writes, commit)
    commit.forall {
      case file: AddFile if file.dataChange => writes && file.deletionVector == null
      case file: RemoveFile => !file.dataChange
      case _ => true
    }
  }

  private def cellOf(file: FileAction): Region.Cell = {
    val columns = metadata.partitionSchema.zip(metadata.physicalPartitionSchema.map(_.name))
    // Some writers leave the partition out of a removal. Where it is there, NULL may be left out.
    val isStated = file match {
      case removal: RemoveFile => removal.extendedFileMetadata.contains(true)
      case _ => true
    }
    val cell = for {
      values <- Option(file.partitionValues).toList
      if isStated && values.keySet.subsetOf(columns.map(_._2).toSet)
      (column, physical) <- columns
      text = values.getOrElse(physical, null)
      if PartitionValues.hasOneSpelling(column.dataType) && text != ""
    } yield column.name -> Span.Exactly(PartitionValues.parse(text, column.dataType))
    cell.toMap
  }
}

private[source] object DeltaState {

  /** Other operations may add a file that the table already has. */
  private val Writes = Set("WRITE", "STREAMING UPDATE", "MERGE")

  private val Compactions = Set("OPTIMIZE", "REORG", "COMPUTE STATS")

  private val recentCommits = new Recent[(String, String), Seq[Seq[Action]]]

  private val differences = new Recent[(String, String), FileDifference.Entries[AddFile]]

  /** The stored schema names the physical columns, which a drop or a rename changes. */
  def layoutOf(metadata: Metadata): Map[String, String] = Layout.columns(metadata.schema) ++
    Map("id" -> metadata.id, "column mapping" -> metadata.columnMappingMode.name)

  def holding(index: FileIndex, snapshot: Snapshot): FileIndex = index match {
    case log: TahoeLogFileIndex =>
      call[FileIndex](log, "copy", "snapshotAtAnalysis" -> snapshot, "isTimeTravelQuery" -> true)
    case prepared => prepared
  }

  private def nameOf(state: Snapshot): String =
    s"${state.metadata.id} ${state.version} ${state.timestamp}"

  private def versionOf(name: String): Long = name.split(' ')(1).toLong

  def reading(added: Seq[AddFile]): LogicalPlan => LogicalPlan = { leaf =>
    val files = filesOf(leaf)
    val whole = files.location.asInstanceOf[TahoeFileIndex]
    FileTable.reading(
      leaf,
      new TahoeBatchFileIndex(
        files.sparkSession,
        "batch",
        added,
        whole.deltaLog,
        whole.path,
        whole))
  }

  private def filesOf(leaf: LogicalPlan): HadoopFsRelation =
    leaf.asInstanceOf[LogicalRelation].relation.asInstanceOf[HadoopFsRelation]
}
