"""Reads a user's file as columns of numbers."""
