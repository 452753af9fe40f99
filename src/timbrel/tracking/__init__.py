"""Runs, the registry and the promotion gate, on MLflow."""
