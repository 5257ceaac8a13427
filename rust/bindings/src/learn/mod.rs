//! Learning: `tdzero._core.learn`.

mod callable;
mod chooser;
mod features;
mod gymnasium;
mod runs;
mod start;
mod world;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<chooser::Chooser>()?;
    module.add_class::<features::PyFeatures>()?;
    module.add_class::<runs::Runs>()?;
    module.add_class::<start::Start>()?;
    module.add_class::<world::World>()
}
