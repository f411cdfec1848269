package io.precast.scenario

import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.execution.{CoalesceExec, SparkPlan, SparkStrategy}
import org.apache.spark.sql.execution.datasources.{
  FileSourceStrategy,
  HadoopFsRelation,
  LogicalRelation
}
import org.apache.spark.sql.internal.SQLConf

/**
 * Reads each table of files as one partition, so that most queries are one task with no shuffle.
 * It steps aside for adaptive execution and broadcast joins, which some scenarios turn on.
 */
object InOneTask extends SparkStrategy {
  override def apply(plan: LogicalPlan): Seq[SparkPlan] =
    if (SQLConf.get.adaptiveExecutionEnabled || SQLConf.get.autoBroadcastJoinThreshold >= 0) Nil
    else if (plan.exists(isDelta)) Nil
    else FileSourceStrategy(plan).map(CoalesceExec(1, _))

  /** Delta's own strategy must see the scan, or deletion vectors are ignored. */
  private def isDelta(node: LogicalPlan): Boolean = node match {
    case scan: LogicalRelation =>
      scan.relation match {
        case files: HadoopFsRelation => files.fileFormat.getClass.getName.contains(".delta.")
        case _ => false
      }
    case _ => false
  }
}
