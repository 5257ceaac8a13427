//! Learning: `tdzero._core.training`.

mod callable;
mod cells;
mod chooser;
mod env_factory;
mod features;
mod fixed_action;
mod gymnasium;
mod learner_factory;
mod live;
mod masks;
mod policy_network;
mod replay;
mod runs;
mod stepper;
mod sweep;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<chooser::Chooser>()?;
    module.add_class::<features::PyFeatures>()?;
    crate::user::register(module)?;
    module.add_function(wrap_pyfunction!(replay::replay, module)?)?;
    module.add_function(wrap_pyfunction!(masks::read_plain_masks, module)?)?;
    module.add_function(wrap_pyfunction!(cells::number_cells, module)?)?;
    module.add_class::<live::LiveLearner>()?;
    module.add_class::<policy_network::PolicyNetwork>()?;
    module.add_class::<stepper::Stepper>()?;
    module.add_class::<runs::Runs>()?;
    module.add_class::<learner_factory::LearnerFactory>()?;
    module.add_function(wrap_pyfunction!(sweep::learner_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(sweep::sweep, module)?)?;
    module.add_class::<env_factory::EnvFactory>()
}
