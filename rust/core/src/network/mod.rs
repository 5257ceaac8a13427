//! A small multilayer network.
