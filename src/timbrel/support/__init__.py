"""Plumbing that any layer may use: files, errors, progress, workers and escaping."""
