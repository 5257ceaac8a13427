//! A process whose pairs share their rows, as those of a model with shocks do.
