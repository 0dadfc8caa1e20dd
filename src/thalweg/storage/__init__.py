"""Saving and loading, as JSON that holds only data."""

from thalweg.storage.documents import load, save

__all__ = ["load", "save"]
