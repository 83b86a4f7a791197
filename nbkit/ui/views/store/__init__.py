"""Views of the workspace, its versions, runs and lineage."""
