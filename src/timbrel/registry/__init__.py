"""Registered versions, the gate between them, and their cards."""
