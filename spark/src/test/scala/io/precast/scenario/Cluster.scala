package io.precast.scenario

import java.io.File
import java.nio.file.Files

import scala.collection.mutable

import org.apache.commons.io.FileUtils
import org.apache.commons.lang3.reflect.FieldUtils
import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.LocalFileSystem
import org.apache.logging.log4j.Level
import org.apache.logging.log4j.core.config.Configurator
import org.apache.spark.{SparkConf, SparkContext}
import org.apache.spark.sql.{SparkSession, SparkSessionExtensions}

import io.precast.testing.QuickFileSystem

/** One local Spark, tuned for tiny queries, with a catalog for each platform. */
final class Cluster extends AutoCloseable {
  private val root = Files.createTempDirectory("precast-scenarios").toFile
  private val catalogs = mutable.Map.empty[Platform, SparkSession]
  private var plays = 0

  private val context = {
    SparkSession.getDefaultSession.foreach(_.stop())
    new SparkContext(new SparkConf().setMaster("local[1]").setAppName("scenarios").setAll(settings))
  }
  // Many of the random queries fail, with or without a view.
  context.setLogLevel("OFF")
  Configurator.setLevel("io.precast", Level.ERROR)
  // Or Spark walks the stack for every RDD.
  Seq("callSite.short", "callSite.long").foreach(context.setLocalProperty(_, "scenario"))
  dropHadoopDefaults()
  // Or the order of a table's rows differs between two plain runs.
  System.setProperty("iceberg.scan.plan-in-worker-pool", "false")

  def hadoop: Configuration = context.hadoopConfiguration

  /** A name for a database that no play has had, and its folder. */
  def newDatabase(): (String, File) = {
    plays += 1
    (s"shop$plays", new File(root, s"shop$plays"))
  }

  def newSession(platform: Platform): SparkSession = {
    val session = catalogs.getOrElseUpdate(platform, open(platform)).newSession()
    session.udf.register(Platform.UserFunction, (n: Long) => n * 2)
    session.experimental.extraStrategies = Seq(InOneTask)
    session
  }

  override def close(): Unit = {
    context.setLogLevel("ERROR")
    Configurator.setLevel("io.precast", Level.WARN)
    context.stop()
    SparkSession.clearActiveSession()
    SparkSession.clearDefaultSession()
    FileUtils.deleteQuietly(root)
  }

  private def open(platform: Platform): SparkSession = {
    val (extensions, options) = platform match {
      case Platform.Files => (Nil, Nil)
      case Platform.Hive => (Nil, Seq("spark.sql.catalogImplementation" -> "hive"))
      case Platform.Iceberg =>
        val lake = "spark.sql.catalog.lake"
        Seq("org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions") -> Seq(
          lake -> "org.apache.iceberg.spark.SparkCatalog",
          s"$lake.type" -> "hadoop",
          s"$lake.cache-enabled" -> "false",
          s"$lake.warehouse" -> root.toString)
      case Platform.Delta =>
        Seq("io.delta.sql.DeltaSparkSessionExtension") -> Seq(
          "spark.sql.catalog.spark_catalog" -> "org.apache.spark.sql.delta.catalog.DeltaCatalog",
          "spark.databricks.delta.retentionDurationCheck.enabled" -> "false",
          "spark.sql.sources.parallelPartitionDiscovery.parallelism" -> "1",
          "spark.databricks.delta.snapshotPartitions" -> "1"
        )
    }
    SparkSession.clearActiveSession()
    SparkSession.clearDefaultSession()
    val builder = SparkSession.builder()
    options.foreach { case (key, value) => builder.config(key, value) }
    (extensions :+ "io.precast.PrecastExtensions").foreach { name =>
      val extension = Class.forName(name).getConstructor().newInstance()
      builder.withExtensions(extension.asInstanceOf[SparkSessionExtensions => Unit])
    }
    builder.getOrCreate()
  }

  /** Every scan copies and compresses them all, which takes longer than reading its files. */
  private def dropHadoopDefaults(): Unit = {
    val few = new Configuration(false)
    context.getConf.getAllWithPrefix("spark.hadoop.").foreach(entry => few.set(entry._1, entry._2))
    few.set("hadoop.tmp.dir", s"$root/hadoop")
    FieldUtils.writeField(context, "_hadoopConfiguration", few, true)
  }

  private def settings: Seq[(String, String)] = Seq(
    "spark.driver.host" -> "127.0.0.1",
    "spark.ui.enabled" -> "false",
    "spark.ui.retainedJobs" -> "10",
    "spark.ui.retainedStages" -> "10",
    "spark.broadcast.blockSize" -> "64k",
    "spark.broadcast.compress" -> "false",
    "spark.buffer.pageSize" -> "256k",
    "spark.shuffle.compress" -> "false",
    "spark.shuffle.checksum.enabled" -> "false",
    "spark.hadoop.fs.AbstractFileSystem.file.impl" -> "org.apache.hadoop.fs.local.LocalFs",
    "spark.hadoop.fs.file.impl" -> classOf[QuickLocalFileSystem].getName,
    "spark.hadoop.fs.file.impl.disable.cache" -> "true",
    "spark.hadoop.hive.exec.dynamic.partition.mode" -> "nonstrict",
    "spark.hadoop.hive.exec.scratchdir" -> s"$root/scratch",
    "spark.hadoop.javax.jdo.option.ConnectionURL" -> s"jdbc:derby:memory:${root.getName};create=true",
    "spark.precast.listener.enabled" -> "false",
    "spark.precast.refresh.signedShare" -> "1000",
    "spark.precast.rewrite.costCheck" -> "false",
    "spark.precast.rewrite.timeout" -> "2min",
    "spark.precast.rewrite.trustedRules" -> InOneTask.getClass.getName,
    "spark.sql.adaptive.enabled" -> "false",
    "spark.sql.artifact.isolation.enabled" -> "false",
    "spark.sql.autoBroadcastJoinThreshold" -> "-1",
    "spark.sql.maxSinglePartitionBytes" -> Long.MaxValue.toString,
    "spark.sql.codegen.cache.maxEntries" -> "5000",
    "spark.sql.codegen.factoryMode" -> "NO_CODEGEN",
    "spark.sql.codegen.wholeStage" -> "false",
    "spark.sql.datetime.java8API.enabled" -> "true",
    "spark.sql.files.openCostInBytes" -> "1",
    "spark.sql.files.minPartitionNum" -> "1",
    "spark.sql.orc.columnarReaderBatchSize" -> "64",
    "spark.sql.parquet.columnarReaderBatchSize" -> "64",
    "spark.sql.parquet.datetimeRebaseModeInWrite" -> "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite" -> "CORRECTED",
    "spark.sql.shuffle.partitions" -> "1",
    "spark.sql.ui.explainMode" -> "simple",
    "spark.sql.ui.retainedExecutions" -> "10",
    "spark.sql.warehouse.dir" -> s"$root/warehouse"
  )
}

/** Hive insists on Hadoop's own class for the local disk. */
final class QuickLocalFileSystem extends LocalFileSystem(new QuickFileSystem) {
  setWriteChecksum(false)
  setVerifyChecksum(false)
}
