"""Views of explainers and explanations."""
