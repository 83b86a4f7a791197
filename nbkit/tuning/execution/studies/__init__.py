"""Studies: which trials wait for what, and how their points have ended."""
