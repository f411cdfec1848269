//! Greedy choice of views under a budget.
