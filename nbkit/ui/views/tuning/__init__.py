"""Views of searches and experiments."""
