//! The store's formats: manifests, build records and checkpoints.
