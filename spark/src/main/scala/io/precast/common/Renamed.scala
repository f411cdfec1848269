package io.precast.common

import org.apache.spark.sql.catalyst.expressions.Alias
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, Project}

/** The same rows under new ids, for a second branch of a union. */
private[precast] object Renamed {
  def apply(rows: LogicalPlan): LogicalPlan =
    Project(rows.output.map(column => Alias(column, column.name)()), rows)
}
