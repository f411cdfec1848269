package io.precast.source

import java.net.URI

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.delta.{DeltaLog, Snapshot}
import org.apache.spark.sql.delta.actions.{
  Action,
  AddFile,
  CommitInfo,
  FileAction,
  Protocol,
  RemoveFile
}

import io.precast.source.FileDifference.{Entries, Entry}

/** The files of one version of a Delta table, and those in which an earlier one differs. */
private[source] final class DeltaFiles(current: Snapshot, cellOf: FileAction => Region.Cell)
    extends FileDifference.Files[AddFile] {
  import DeltaFiles._

  private lazy val conf = current.deltaLog.newDeltaHadoopConf()

  override def bytes: Long = current.sizeInBytes

  override lazy val present: Seq[Entry[AddFile]] = current.allFiles.collect().toVector.map(entry)

  override def read(leaf: LogicalPlan, files: Seq[AddFile]): LogicalPlan =
    DeltaState.reading(files)(leaf)

  override def suitQueries(changed: Entries[AddFile]): Boolean = {
    val dueMs = System.currentTimeMillis() - DeltaLog.tombstoneRetentionMillis(current.metadata) / 2
    val hasVectors = (changed.removed ++ changed.added).exists(_.file.deletionVector != null)
    changed.removed.forall(_.file.modificationTime > dueMs) && (!hasVectors || findsVectorsLate)
  }

  override def exists(file: AddFile): Boolean = {
    val root = current.deltaLog.dataPath
    val vector =
      Option(file.deletionVector).filter(_.storageType != InlineVector).map(_.absolutePath(root))
    (new Path(root, new Path(new URI(file.path))) +: vector.toList)
      .forall(path => path.getFileSystem(conf).exists(path))
  }

  /**
   * From the commits alone, as the earlier version's own list takes Spark jobs to make. The sizes
   * show whether one of them added a file that was there, or removed one that was not.
   */
  def changedBy(commits: Seq[Seq[Action]], bytesBefore: Long): Option[Entries[AddFile]] =
    Some(commits)
      .filter(_.forall(isSelfContained))
      .map(_.flatten)
      .map { actions =>
        FileDifference.between(
          actions.collect { case removal: RemoveFile => entry(asItWas(removal)) },
          actions.collect { case file: AddFile => entry(file) })
      }
      .filter { changed =>
        bytesBefore - changed.removed.map(_.bytes).sum + changed.added.map(_.bytes).sum == bytes
      }

  private def entry(file: AddFile): Entry[AddFile] = {
    val partition = file.partitionValues.filter(_._2 != null)
    val vector = Option(file.deletionVector).map(_.uniqueId)
    Entry((file.path, partition, vector), cellOf(file), file.size)(file)
  }
}

private object DeltaFiles {
  private val InlineVector = "i"

  /** Others, such as CLONE, may give a path new content. */
  private val WithNewNames = Set(
    "WRITE",
    "STREAMING UPDATE",
    "MERGE",
    "UPDATE",
    "DELETE",
    "TRUNCATE",
    "OPTIMIZE",
    "REORG",
    "RESTORE",
    "REPLACE TABLE AS SELECT",
    "CREATE OR REPLACE TABLE AS SELECT"
  )

  /** Files are read under the newest protocol, which must still know their deletion vectors. */
  private def isSelfContained(commit: Seq[Action]): Boolean = {
    val isKnown = commit.exists {
      case info: CommitInfo => WithNewNames(info.operation)
      case _ => false
    }
    commit.forall {
      case removal: RemoveFile =>
        isKnown && removal.extendedFileMetadata.contains(true) && removal.size.isDefined &&
        removal.partitionValues != null
      case _: AddFile => isKnown
      case other => !other.isInstanceOf[Protocol]
    }
  }

  /** Its time is that of the removal. */
  private def asItWas(removal: RemoveFile): AddFile = DeltaCalls.call[AddFile](
    AddFile,
    "apply",
    "path" -> removal.path,
    "partitionValues" -> removal.partitionValues,
    "size" -> removal.size.getOrElse(0L),
    "modificationTime" -> removal.deletionTimestamp.getOrElse(0L),
    "dataChange" -> false,
    "deletionVector" -> removal.deletionVector
  )

  /** Without this strategy, Delta may have fixed a scan's deletion vectors before the rewrite. */
  private def findsVectorsLate: Boolean = SparkSession.active.sessionState.planner.strategies
    .exists(_.getClass.getName.endsWith(".PreprocessTableWithDVsStrategy"))
}
