package io.precast

private[precast] object BuiltFor {
  val SparkLine: String = "3.5"
  val ScalaLine: String = "2.12"
}
