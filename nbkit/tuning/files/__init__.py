"""Search results as files, and their list in the workspace."""
