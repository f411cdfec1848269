package io.precast.listener

import org.apache.spark.sql.execution.SparkPlan
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper
import org.apache.spark.sql.execution.datasources.v2.BatchScanExec

/** Counts the rows of the files that a DELETE, UPDATE or MERGE wrote anew, from its metrics. */
private[listener] object ReplacedFiles extends AdaptiveSparkPlanHelper {
  private val DeltaRows =
    Seq("numTouchedRows", "numTargetRowsCopied", "numTargetRowsUpdated", "numTargetRowsDeleted")

  def rowsIn(command: SparkPlan): Option[Long] =
    ofIceberg(command).orElse(ofDelta(command)).filter(_ > 0)

  private def ofIceberg(command: SparkPlan): Option[Long] =
    collectFirst(command) {
      case scan: BatchScanExec if scan.output.exists(_.name == "_file") =>
        scan.metrics("numOutputRows").value
    }

  /** With deletion vectors Delta counts only the rows that changed. */
  private def ofDelta(command: SparkPlan): Option[Long] = {
    val hasVectors = command.metrics.exists { case (name, metric) =>
      name.matches(".*DeletionVectors(Added|Updated)") && metric.value > 0
    }
    Some(DeltaRows.flatMap(command.metrics.get).map(_.value).sum).filterNot(_ => hasVectors)
  }
}
