"""Where a file's bytes come from, and how they become UTF-8."""
