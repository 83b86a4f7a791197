"""The base classes of `Model`: what it holds, and how it predicts."""
