"""The members of model files and explainer files."""
