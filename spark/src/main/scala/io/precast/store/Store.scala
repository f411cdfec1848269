package io.precast.store

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession

import io.precast.Settings

/** The folder that Spark shares with the advisor. */
private[precast] final class Store(val uri: String, conf: Configuration) {
  val manifests: Chain[Manifest] = chain("manifests", "precast.manifest", classOf[Manifest])
  val builds: Chain[Builds] = chain("builds", "precast.builds", classOf[Builds])
  val usage: Chain[Usage] = chain("usage", "precast.usage", classOf[Usage])

  def currentBuilds(): Builds = builds.read().fold(Builds())(_._2)

  def currentUsage(): Usage = usage.read().fold(Usage())(_._2)

  private def chain[T](folder: String, format: String, content: Class[T]): Chain[T] =
    new Chain(new Path(uri, folder), conf, format, content)
}

private[precast] object Store {
  def of(spark: SparkSession): Store =
    new Store(new Settings(spark).store, spark.sessionState.newHadoopConf())
}
