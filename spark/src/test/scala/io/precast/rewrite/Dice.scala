package io.precast.rewrite

import scala.util.Random

/** Seeded random choices. */
final class Dice(seed: Long) {
  private val random = new Random(seed)

  def below(limit: Int): Int = random.nextInt(limit)

  def chance(percent: Int): Boolean = below(100) < percent

  def pick[A](options: Seq[A]): A = options(below(options.size))

  def oneOf[A](options: A*): A = pick(options)

  def shuffled[A](items: Seq[A]): Seq[A] = random.shuffle(items.toVector)

  /** Between `least` and `most` of the items. */
  def some[A](items: Seq[A], least: Int, most: Int): Seq[A] =
    shuffled(items).take(least + below(most - least + 1))
}
