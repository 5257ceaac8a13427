//! Exact solvers for finite models.
