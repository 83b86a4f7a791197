"""Recorded and cached steps."""
