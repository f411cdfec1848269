package io.precast.planning

import java.security.PrivilegedAction
import java.util.concurrent.{
  ConcurrentHashMap,
  Future,
  FutureTask,
  RejectedExecutionException,
  SynchronousQueue,
  ThreadPoolExecutor,
  TimeoutException,
  TimeUnit
}

import org.apache.hadoop.security.UserGroupInformation
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.precast.Internals

import io.precast.{Problem, Threads}

/** The time that one planning may spend waiting for reads, all of them together. */
private[precast] final class Deadline(spark: SparkSession, timeoutMs: Long) {
  import Deadline._

  private var remainingNanos = TimeUnit.MILLISECONDS.toNanos(timeoutMs)

  /**
   * Runs `body` on another thread, and gives its result or the reason why there is none.
   *
   * @param what
   *   what is read. While one read of it hangs, others give up at once.
   */
  def read[T](what: String)(body: => T): Either[String, T] = {
    def late = Left(s"reading $what took longer than spark.precast.rewrite.timeout ($timeoutMs ms)")
    overdue.values.removeIf(_.isDone)
    if (remainingNanos <= 0 || overdue.containsKey(what)) {
      late
    } else {
      val started = System.nanoTime()
      val task = taskOf(body)
      try {
        readers.execute(task)
        Right(task.get(remainingNanos, TimeUnit.NANOSECONDS))
      } catch {
        case _: TimeoutException =>
          overdue.put(what, task)
          late
        case _: RejectedExecutionException => Left(s"too many reads are waiting to read $what")
        case Problem(cause) => Left(s"reading $what failed: ${Problem.describe(cause)}")
      } finally remainingNanos -= System.nanoTime() - started
    }
  }

  private def taskOf[T](body: => T): FutureTask[T] = {
    val user = UserGroupInformation.getCurrentUser
    val work = Internals.withCallerContext(spark)(body)
    val action: PrivilegedAction[T] = () => work()
    new FutureTask[T](() => user.doAs(action))
  }
}

private[planning] object Deadline {
  private val MaxReaders = 128

  private val readers = new ThreadPoolExecutor(
    0,
    MaxReaders,
    1,
    TimeUnit.MINUTES,
    new SynchronousQueue[Runnable],
    Threads.named("read"))

  private val overdue = new ConcurrentHashMap[String, Future[_]]
}
