package io.precast.common

import java.util.Locale

import org.apache.spark.network.util.JavaUtils

/**
 * One `spark.precast.*` setting. The table in docs/spark.md is made from these.
 *
 * @param default
 *   its text, or else how the manual describes what applies without it
 */
private[precast] final class Setting[T] private (
    val name: String,
    kind: Setting.Kind[T],
    val default: Either[String, String],
    val scope: Setting.Scope,
    val meaning: String) {
  val key: String = Setting.Prefix + name

  private val defaultValue = default.toOption.map(kind.parse)

  /** The value of a text that may be absent or blank, or else the default. */
  def parse(text: Option[String]): Option[T] =
    text.map(_.trim).filter(_.nonEmpty).fold(defaultValue) { value =>
      try Some(kind.parse(value))
      catch {
        case _: IllegalArgumentException =>
          throw new PrecastException(s"$key must be ${kind.expected}, not '$value'")
      }
    }
}

private[precast] object Setting {
  val Prefix: String = "spark.precast."

  sealed trait Scope
  case object Session extends Scope

  /** It reaches other users' data, so on a shared server it is the application's. */
  case object Guarded extends Scope
  case object Application extends Scope

  final case class Kind[T](expected: String)(val parse: String => T)

  val Text: Kind[String] = Kind("a text")(identity)
  val Flag: Kind[Boolean] = Kind("true or false")(_.toBoolean)
  val Size: Kind[Long] = Kind("a size such as 500m or 2g")(JavaUtils.byteStringAsBytes)
  val Names: Kind[Set[String]] = Kind("a list")(_.split(',').map(_.trim).filter(_.nonEmpty).toSet)
  val Time: Kind[Long] = Kind("a time such as 30s or 24h") { text =>
    val millis = JavaUtils.timeStringAsMs(text)
    require(millis >= 0)
    millis
  }

  val Count: Kind[Int] = Kind("a whole number")(_.toInt)

  val Share: Kind[Double] = Kind("a number such as 0.5") { text =>
    require(text.toDouble >= 0)
    text.toDouble
  }

  private def oneOf(words: String*): Kind[String] = Kind(words.mkString(" or ")) { text =>
    val word = text.toLowerCase(Locale.ROOT)
    require(words.contains(word))
    word
  }

  private val declared = Vector.newBuilder[Setting[_]]

  private def declare[T](
      name: String,
      kind: Kind[T],
      default: Either[String, String],
      scope: Scope = Session)(meaning: String): Setting[T] = {
    val setting = new Setting(name, kind, default, scope, meaning.trim.replaceAll("\\s+", " "))
    declared += setting
    setting
  }

  val StoreUri: Setting[String] =
    declare("store", Text, Left("`_precast` in the warehouse"), Guarded)(
      "The store's URI. Every driver reads it, and writes to `usage/`.")
  val Location: Setting[String] =
    declare("location", Text, Left("`data` in the store"), Guarded)("Where views' files go.")
  val Format: Setting[String] = declare("format", oneOf("parquet", "orc"), Right("parquet"))(
    "`parquet` or `orc`, for new views.")
  val GracePeriod: Setting[Long] = declare("gracePeriod", Time, Right("24h"), Guarded)(
    "How long replaced files stay, for queries that are running.")
  val ViewReaders: Setting[String] =
    declare("permissions", oneOf("sources", "inherit"), Right("sources"), Guarded)(
      "[Who can read views' data](access.md#who-can-read-a-views-data). An object store needs `inherit`.")
  val TimedStorage: Setting[Set[String]] =
    declare("timedStorage", Names, Right("gs,s3,s3n,wasb,wasbs,adl,oss,cosn,obs"))(
      "The schemes of storage that gives no ETag, but [a new time to every write](freshness.md#tables-of-files).")
  val Admins: Setting[Set[String]] =
    declare("admins", Names, Left("everyone; on a shared server, its own user"), Application)(
      "[Who may change views](access.md#shared-servers).")

  val RewriteEnabled: Setting[Boolean] =
    declare("rewrite.enabled", Flag, Right("true"))("Whether queries are rewritten.")
  val CostCheck: Setting[Boolean] = declare("rewrite.costCheck", Flag, Right("true"))(
    """Whether to decline a view that is estimated, or [was measured](measuring.md#the-guard), to cost
       more than the tables.""")
  val Partial: Setting[Boolean] =
    declare("rewrite.partial", Flag, Right("true"))("""Whether a view is used while
       [some rows of its tables have changed](freshness.md#queries-between-refreshes).""")
  val Tolerance: Setting[Long] = declare("rewrite.tolerance", Time, Left("none"))(
    "The [age](freshness.md#tolerance) up to which a view's data is accepted.")
  val Timeout: Setting[Long] = declare("rewrite.timeout", Time, Right("5s"))(
    """The most that Precast adds to one planning, or to the check before a run. Raise it for
       thousands of partitions on an object store.""")
  val RefreshInterval: Setting[Long] = declare("rewrite.refreshInterval", Time, Right("5s"))(
    """How long a driver may miss another driver's changes to views, up to 30 seconds. Freshness
       does not depend on it.""")
  val Shadow: Setting[Boolean] = declare("rewrite.shadow", Flag, Right("false"))(
    "Whether matches are only counted, and no query is changed. See [rolling out](rollout.md).")
  val RewriteUsers: Setting[Set[String]] =
    declare("rewrite.users", Names, Left("everyone"))("The users whose queries are rewritten.")
  val Queues: Setting[Set[String]] = declare("rewrite.queues", Names, Left("all"))(
    "The YARN queues or Kubernetes namespaces whose queries are rewritten, beside those users'.")
  val TrustedRules: Setting[Set[String]] =
    declare("rewrite.trustedRules", Names, Left("none"), Application)(
      "Late rules of [other extensions](access.md#other-extensions) that check no access.")

  val SignedShare: Setting[Double] = declare("refresh.signedShare", Share, Right("0.5"))(
    """The most that a [`signed` refresh](freshness.md#the-choice-by-cost) may be estimated to cost, as
       a share of the next method. With 0 there are none.""")
  val SharedFrom: Setting[Int] = declare("refresh.sharedFrom", Count, Right("32"))(
    "How many views must wait for a MERGE before SYNC [reads its files once](freshness.md#merge-update-and-delete) for all.")

  val SyncDatabase: Setting[String] = declare("sync.database", Text, Right("precast"), Guarded)(
    "The database of managed views. SYNC creates it.")
  val SyncSettings: Setting[String] =
    declare("sync.settings", oneOf("readers", "own"), Right("readers"))(
      "[Whose settings](#whose-settings) SYNC builds under: those of most queries, or its `own`.")
  val SyncTimeLimit: Setting[Long] =
    declare("sync.timeLimit", Time, Right("1h"))("When a run cancels its build and stops.")
  val ProbeTimeLimit: Setting[Long] = declare("sync.probeTimeLimit", Time, Right("10min"))(
    "The most of a run that goes into [probes](measuring.md#probes). With 0 there are none.")
  val WitnessTimeLimit: Setting[Long] = declare("sync.witnessTimeLimit", Time, Right("10min"))(
    "The most of a run that goes into timing [witnesses](measuring.md#witnesses).")
  val Approval: Setting[Boolean] = declare("sync.approval", Flag, Right("false"), Guarded)(
    "Whether SYNC builds only the views that an admin has approved.")
  val MaxBuildSize: Setting[Long] = declare("sync.maxBuildSize", Size, Left("the budget"))(
    "The size at which a build is cancelled.")
  val MaxRetiredSize: Setting[Long] = declare("sync.maxRetiredSize", Size, Left("ten budgets"))(
    "The cap on managed views' retired data.")

  val ListenerEnabled: Setting[Boolean] = declare("listener.enabled", Flag, Right("true"))(
    "Whether this session's executions are [reported](events.md). The use of views is counted either way.")
  val StripLiterals: Setting[Boolean] = declare("listener.stripLiterals", Flag, Right("false"))(
    """Whether events [leave out literals and text](privacy.md#stripping). A session cannot turn it
       off against its application.""")
  val QueueSize: Setting[Long] = declare("listener.queueSize", Size, Right("32m"), Application)(
    "The most that waits for Kafka, beside the producer's own buffer.")
  val FlushTimeout: Setting[Long] =
    declare("listener.flushTimeout", Time, Right("10s"), Application)(
      "How long the application waits for Kafka when it ends.")
  val Brokers: Setting[String] = declare(
    "kafka.bootstrap.servers",
    Text,
    Left("none"),
    Application)(
    """The brokers that events are sent to. Any other producer setting goes under `kafka.` too, with
       Kafka's classes named as in its manual.""")
  val Topic: Setting[String] = declare("kafka.topic", Text, Right("precast-events"), Application)(
    "The topic. The key is the application id.")

  val all: Seq[Setting[_]] = declared.result()
}
