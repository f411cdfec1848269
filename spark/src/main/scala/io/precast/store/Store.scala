package io.precast.store

import java.io.IOException

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.apache.hadoop.fs.permission.FsPermission
import org.apache.spark.sql.SparkSession

import io.precast.common.{Log, Settings, StorageKind}

/** The folder that Spark shares with the advisor. */
private[precast] final class Store(val uri: String, conf: Configuration) {
  val manifests: Chain[Manifest] = chain("manifests", "precast.manifest", classOf[Manifest])
  val witnesses: Chain[Witnesses] = chain("witnesses", "precast.witnesses", classOf[Witnesses])
  val builds: Chain[Builds] = chain("builds", "precast.builds", classOf[Builds])
  val usage: Chain[Usage] =
    new Chain(new Path(uri, "usage"), conf, "precast.usage", classOf[Usage], isPublic = true)

  def currentBuilds(): Builds = builds.read().fold(Builds())(_._2)

  def updateBuilds(change: Builds => Builds): Builds = builds.update(Builds()) { before =>
    val after = change(before)
    if (after == before) before else after.metered(System.currentTimeMillis())
  }

  def currentUsage(): Usage = usage.read().fold(Usage())(_._2)

  /** Whether the advisor has published here, or the service has started to. */
  def hasAdvisor: Boolean =
    Seq("manifests", "leases").map(new Path(uri, _)).exists(p => p.getFileSystem(conf).exists(p))

  def updateUsage(change: Usage => Usage): Usage = usage.update(Usage()) { stored =>
    // On such storage the first release, which wrote no gap, could overwrite another's counts.
    val isDoubtful =
      stored.gapMs.isEmpty && stored.views.nonEmpty && usage.storage == StorageKind.Other
    val next = change(if (isDoubtful) stored.withGap(System.currentTimeMillis()) else stored)
    if (next == stored) stored
    else {
      if (stored.views.isEmpty) createUsageFolder()
      next.copy(gapMs = next.gapMs.orElse(Some(0L)))
    }
  }

  /** Every user's driver adds its counts there. A folder that exists is left as it is. */
  private def createUsageFolder(): Unit = if (usage.storage != StorageKind.Other) {
    val fs = usage.folder.getFileSystem(conf)
    if (!fs.exists(usage.folder) && fs.mkdirs(usage.folder)) {
      Log.orWarn(s"Could not let all users write to ${usage.folder}") {
        fs.setPermission(usage.folder, new FsPermission("777"))
      }
    }
  }

  /** While the switch's file exists, no driver rewrites a query. */
  def isRewritingOff: Boolean = builds.survey()._2(Store.OffSwitch)

  def switchRewriting(on: Boolean): Unit = {
    val file = new Path(uri, s"builds/${Store.OffSwitch}")
    val fs = file.getFileSystem(conf)
    if (!on) fs.create(file).close()
    else if (!fs.delete(file, false) && fs.exists(file))
      throw new IOException(s"$file is still there")
  }

  private def chain[T](folder: String, format: String, content: Class[T]): Chain[T] =
    new Chain(new Path(uri, folder), conf, format, content)
}

private[precast] object Store {

  /** It lies among the build records, so that their listing shows it. */
  val OffSwitch: String = "rewrite.off"

  /** What only the advisor writes. */
  val AdvisorFolders: Seq[String] =
    Seq("manifests", "witnesses", "advice", "models", "controls", "checkpoints", "leases")

  def of(spark: SparkSession): Store = {
    val settings = new Settings(spark)
    new Store(settings.store, settings.storageConf)
  }
}
