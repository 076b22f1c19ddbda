"""Linear and logistic regression as scikit-learn estimators."""
