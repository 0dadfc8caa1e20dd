"""Descent methods."""
