"""The workspace: versioned data and models, runs and lineage."""
