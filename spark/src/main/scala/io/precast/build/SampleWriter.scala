package io.precast.build

import org.apache.hadoop.fs.Path
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.catalyst.plans.logical.{Generate, LogicalPlan, Project}
import org.apache.spark.sql.types.IntegerType

import io.precast.access.Audience
import io.precast.common.Settings
import io.precast.store.{ViewData, ViewRecord}
import io.precast.view.ViewFiles

/**
 * Writes rows as a view's would be written, measures the files and deletes them. Nobody else can
 * read them meanwhile.
 *
 * @param spark
 *   a session of [[ViewWriter]]
 */
private[build] final class SampleWriter(spark: SparkSession, folders: DataFolders) {
  import SampleWriter._

  private val conf = spark.sessionState.newHadoopConf()

  def whole(view: ViewRecord, rows: LogicalPlan): Written = inFolder(view) { folder =>
    val plan = new BuildPlan(rows, view)
    ViewWriter.write(
      spark,
      plan.toWrite(isLarge = false, isGathered = false),
      view.format,
      plan.encodings,
      plan.partitionBy,
      folder)
    measure(view, plan, folder)
  }

  /** The same job writes a quarter of the rows again, which shows how the size grows with them. */
  def sample(view: ViewRecord, rows: LogicalPlan): Sample = inFolder(view) { folder =>
    val plan = new BuildPlan(rows, view)
    val part = AttributeReference(Part, IntegerType, nullable = false)()
    val parts = plan.sorted(withQuarter(plan.balanced, part), first = Seq(part))
    ViewWriter.write(spark, parts, view.format, plan.encodings, Part +: plan.partitionBy, folder)
    Sample(
      measure(view, plan, new Path(folder, s"$Part=$All")),
      measure(view, plan, new Path(folder, s"$Part=$Quarter")))
  }

  private def withQuarter(rows: LogicalPlan, part: Attribute): LogicalPlan = {
    val isRepeated = Alias(LessThan(Rand(Seed), Literal(0.25)), "repeated")()
    val parts = If(isRepeated.toAttribute, Literal(Array(All, Quarter)), Literal(Array(All)))
    val marked = Project(rows.output :+ isRepeated, rows)
    Project(rows.output :+ part, Generate(Explode(parts), Nil, false, None, Seq(part), marked))
  }

  private def inFolder[T](view: ViewRecord)(work: Path => T): T = {
    // A candidate's id is text from a manifest that nothing has checked yet.
    val folder = folders.next(view.copy(database = "precast", table = "probe"))
    try {
      if (new Settings(spark).guardsData) new Audience(conf).createClosed(folder)
      work(folder)
    } finally folders.discard(folder)
  }

  private def measure(wanted: ViewRecord, plan: BuildPlan, folder: Path): Written = {
    val view = wanted.copy(partitionBy = plan.partitionBy)
    val data =
      ViewData(folder.toString, plan.schema.json, "", exactPartitions = false, Nil, "", Map.empty)
    val files = ViewFiles(view, data, conf)
    val rows = if (files.partitions.isEmpty) 0L else new ReadBack(spark, view, files).rows()
    Written(rows, files.bytes, files.partitions.map(_.files.size).sum)
  }
}

private object SampleWriter {
  private val Part = "precast_probe_part"
  private val All = 0
  private val Quarter = 1
  private val Seed = 1000003L
}
