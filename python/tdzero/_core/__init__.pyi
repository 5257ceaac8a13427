from . import bandit, bonus, learn, model, network, plan

__all__ = [
    "__version__",
    "available_threads",
    "bandit",
    "bonus",
    "ensure_memory",
    "learn",
    "model",
    "network",
    "plan",
    "simd_level",
]

__version__: str

def available_threads() -> int: ...
def ensure_memory(size: float, what: str, fix: str) -> None: ...
def simd_level() -> str: ...
