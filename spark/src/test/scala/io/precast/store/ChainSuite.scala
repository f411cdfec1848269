package io.precast.store

import java.nio.file.Files
import java.util.UUID

import org.apache.hadoop.conf.Configuration
import org.apache.hadoop.fs.Path
import org.scalatest.funsuite.AnyFunSuite

class ChainSuite extends AnyFunSuite {
  private val conf = new Configuration
  private val once = Map("mv" -> ViewUsage(1, None, 0))

  private def onEachStorage(name: String)(body: (Path, Store) => Unit): Unit = {
    def within(root: Path): Unit =
      try body(new Path(root, "usage"), new Store(root.toString, conf))
      finally root.getFileSystem(conf).delete(root, true)
    test(s"on disk: $name")(within(new Path(Files.createTempDirectory("precast-test").toUri)))
    test(s"on HDFS: $name") {
      val hdfs = sys.env.getOrElse("PRECAST_TEST_HDFS", cancel("PRECAST_TEST_HDFS is not set"))
      within(new Path(s"$hdfs/chain-${UUID.randomUUID()}"))
    }
  }

  onEachStorage("racing writers lose no update, and old files are pruned") { (folder, store) =>
    val writers = Seq.fill(4)(new Thread(() =>
      (1 to 6).foreach(_ => store.usage.update(Usage())(_.plus(once)))))
    writers.foreach(_.start())
    writers.foreach(_.join())
    assert(store.currentUsage().views("mv").uses == 24 && store.usage.head().get.number == 24)
    assert(folder.getFileSystem(conf).listStatus(folder).length == Chain.Kept)
  }

  onEachStorage("a writer that slept until its number was pruned tries again") { (_, store) =>
    var attempts = 0
    store.usage.update(Usage()) { usage =>
      attempts += 1
      if (attempts == 1) (0 to Chain.Kept).foreach(_ => store.usage.update(Usage())(_.plus(once)))
      usage.plus(once)
    }
    assert(attempts == 2 && store.currentUsage().views("mv").uses == Chain.Kept + 2)
  }

  onEachStorage("strangers are ignored, and damage is named and kept") { (folder, store) =>
    def write(name: String, text: String): Unit = {
      val out = folder.getFileSystem(conf).create(new Path(folder, name))
      try out.writeBytes(text)
      finally out.close()
    }
    write("7.json", "notes")
    write(f"${1}%020d.json", """{"format":"precast.usage","version":1,"views":{},"later":1}""")
    assert(store.currentUsage() == Usage())
    write(f"${2}%020d.json", """{"format":"precast.usage","ver""")
    val refusal = intercept[io.precast.PrecastException](store.usage.update(Usage())(_.plus(once)))
    assert(refusal.getMessage.contains("00000000000000000002.json is damaged"))
    assert(store.usage.head().get.number == 2)
  }
}
