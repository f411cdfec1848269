//! The pure step from executions to chosen views.
