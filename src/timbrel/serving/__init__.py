"""Predictions from files, from Python and over HTTP."""
