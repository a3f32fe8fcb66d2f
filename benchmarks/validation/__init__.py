"""Estimates against published figures."""
