"""The sample shop, and the demo that runs on it."""
