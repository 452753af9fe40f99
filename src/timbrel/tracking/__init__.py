"""Runs and their artifacts, on MLflow."""
