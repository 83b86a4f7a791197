"""Widgets. They hold no logic: whatever one does is a public call."""
