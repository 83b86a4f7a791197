"""Places to run work: this process, or ipyparallel engines. Nothing here knows machine learning."""
