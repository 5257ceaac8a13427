"""Built-in problems with finitely many states. Each is an `MDP`."""
