"""Where the supported versions of a library differ: one module for each library."""
