"""Gymnasium environments: recognising those that can run natively, and stepping the rest."""
