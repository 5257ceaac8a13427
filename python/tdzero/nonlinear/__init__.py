"""Values that are not linear in features: networks and regressors."""

__all__: list[str] = []
