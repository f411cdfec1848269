//! Object stores by URI, and chains of numbered files.
