package io.precast.common

import java.util.concurrent.{Executors, FutureTask, ScheduledExecutorService, ThreadFactory}

import scala.util.Try

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.precast.Internals

private[precast] object Threads {

  /** Daemon threads, so that a hung store or broker cannot keep the application alive. */
  def named(name: String): ThreadFactory = { work =>
    val thread = new Thread(work, s"precast-$name")
    thread.setDaemon(true)
    thread
  }

  def scheduler(name: String): ScheduledExecutorService =
    Executors.newSingleThreadScheduledExecutor(named(name))

  /** Runs `work` as the caller would, while `body` runs, which may wait for its result. Both end first. */
  def beside[A, B](name: String, spark: SparkSession)(work: => A)(body: (() => A) => B): B = {
    val asCaller = Internals.withCallerContext(spark)(work)
    val task = new FutureTask[Try[A]](() => Try(asCaller()))
    val thread = named(name).newThread(task)
    thread.start()
    try body(() => task.get().get)
    finally thread.join()
  }
}
