"""Exact answers for finite models."""

__all__: list[str] = []
