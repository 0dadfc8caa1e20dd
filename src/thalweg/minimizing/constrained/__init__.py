"""Minimizing under constraints."""
