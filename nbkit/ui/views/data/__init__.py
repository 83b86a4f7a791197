"""Views of profiles, schemas and preparers."""
