package io.precast

private[precast] object BuiltFor {
  val SparkLine: String = "4.1"
}
