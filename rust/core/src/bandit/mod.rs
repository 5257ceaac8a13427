//! Bandit rules, their simulation and their live use.
