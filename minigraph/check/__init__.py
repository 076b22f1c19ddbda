"""The gradient checker and its diagnoses."""
