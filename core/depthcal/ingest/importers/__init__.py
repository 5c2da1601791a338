"""Importers for prediction tables, evaluation logs and graded answers."""
