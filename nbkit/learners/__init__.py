"""An adapter for each learner. Nothing outside this package knows which library it has."""
