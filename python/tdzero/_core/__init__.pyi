from . import bandits, bonus, models, network, planning, training

__all__ = [
    "__version__",
    "available_threads",
    "bandits",
    "bonus",
    "ensure_memory",
    "models",
    "network",
    "planning",
    "simd_level",
    "training",
]

__version__: str

def available_threads() -> int: ...
def ensure_memory(size: float, what: str, fix: str) -> None: ...
def simd_level() -> str: ...
