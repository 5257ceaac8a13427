"""Keeping work in files that run no code when they are loaded."""

from .saving import load, save

__all__ = ["load", "save"]
