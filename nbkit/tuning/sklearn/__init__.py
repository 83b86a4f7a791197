"""`GridSearchCV`, a replacement for scikit-learn's."""
