package io.precast.source

import java.lang.ref.SoftReference

/** The last few results of costly work, for as long as memory is not short. */
private[source] final class Recent[K, V <: AnyRef] {
  private val entries = new java.util.LinkedHashMap[K, SoftReference[V]](16, 0.75f, true) {
    override def removeEldestEntry(eldest: java.util.Map.Entry[K, SoftReference[V]]): Boolean =
      size > Recent.Capacity
  }

  def get(key: K): Option[V] = synchronized(Option(entries.get(key)).flatMap(e => Option(e.get)))

  def put(key: K, value: V): Unit = synchronized(entries.put(key, new SoftReference(value)))

  def getOrPut(key: K)(compute: => V): V = get(key).getOrElse {
    val value = compute
    put(key, value)
    value
  }

  /** A failure is not kept, as it may pass. */
  def getOrTry(key: K)(compute: => Option[V]): Option[V] = get(key).orElse {
    val value = compute
    value.foreach(put(key, _))
    value
  }
}

private object Recent {
  private val Capacity = 64
}
