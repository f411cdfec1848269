package io.precast.functions

import scala.util.Try

import org.apache.spark.{SparkConf, SparkEnv}
import org.apache.spark.sql.catalyst.expressions.{BoundReference, Expression}

/** An aggregate function of Precast's own. Like the digests of rows, it needs the jar on executors. */
private[precast] trait OwnAggregate

private[precast] object OwnAggregate {
  private val JarLists = Seq(
    "spark.jars",
    "spark.yarn.dist.jars",
    "spark.yarn.secondary.jars",
    "spark.executor.extraClassPath")

  /** YARN renames an application's own jar to this, and gives it to every executor. */
  private val YarnApplication = "__app__.jar"

  private lazy val jar: Option[String] =
    Try(getClass.getProtectionDomain.getCodeSource.getLocation.getPath.split('/').last).toOption

  /** Stands for an argument in a function that one of these wraps. */
  def parameter(position: Int, argument: Expression): Expression =
    BoundReference(position, argument.dataType, nullable = true)

  def canRun(e: Expression): Boolean = !e.exists(_.isInstanceOf[OwnAggregate]) || executorsHaveJar

  def executorsHaveJar: Boolean =
    Option(SparkEnv.get).exists(env => reachesExecutors(jar, env.conf))

  private[functions] def reachesExecutors(jar: Option[String], conf: SparkConf): Boolean =
    conf.get("spark.master", "").matches("""local(\[.*\])?""") || jar.exists { name =>
      name == YarnApplication || JarLists.exists(conf.get(_, "").contains(name))
    }
}
