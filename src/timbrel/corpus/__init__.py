"""Manifests, known corpora, checks and splits."""
