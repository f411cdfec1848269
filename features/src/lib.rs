//! The workload window, and the candidate views drawn from it.
