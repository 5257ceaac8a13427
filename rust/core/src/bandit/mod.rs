//! Bandits: rules written once for any number of lanes, and their simulation with a run to a lane.

mod batch;
mod draws;
mod gamma;
mod lanes;
mod problem;
mod ranking;
mod rules;
mod simulation;
mod table;
mod tally;

pub use simulation::{Ledger, Simulation};
pub use tally::Tally;
