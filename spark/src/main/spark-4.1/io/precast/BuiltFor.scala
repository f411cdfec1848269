package io.precast

private[precast] object BuiltFor {
  val SparkLine: String = "4.1"
  val ScalaLine: String = "2.13"
}
