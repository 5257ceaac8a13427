//! What several algorithms share.

mod arrival_masks;
mod control;
mod control_group;
mod experience;
mod fixed_policy;
mod gaussian;
mod history;
mod last_step;
mod model_sampler;
mod prediction;
mod prediction_group;
mod rms;
mod sweeper;
mod update;

pub use arrival_masks::ArrivalMasks;
pub use control::{Control, SOFTMAX, expected_value, state_setting};
pub use control_group::{ControlGroup, Controls};
use experience::Experience;
pub use gaussian::{Gaussian, GaussianSettings};
pub use history::{History, RETURN_SECONDS, UpdateCounts};
pub use last_step::{LastStep, cut_short};
pub use model_sampler::{ModelSampler, SampledStep};
pub use prediction::{PolicyValues, PredictionSettings};
pub use prediction_group::PredictionGroup;
pub use rms::RunningRms;
pub use sweeper::Sweeper;
pub use update::{Backup, Block, Estimate, Single, Touched, Update};
