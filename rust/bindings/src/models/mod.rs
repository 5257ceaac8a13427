//! Finite models: `tdzero._core.models`.

use pyo3::prelude::*;

mod exploration;
mod model;
mod shocks;
pub mod sources;
mod table;

pub use model::PyModel;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<PyModel>()?;
    module.add_class::<exploration::Exploration>()?;
    module.add_function(wrap_pyfunction!(sources::from_matrix, module)?)?;
    module.add_function(wrap_pyfunction!(sources::with_rewards, module)?)?;
    module.add_function(wrap_pyfunction!(shocks::from_shocks, module)?)?;
    module.add_function(wrap_pyfunction!(sources::from_listing, module)?)?;
    module.add_function(wrap_pyfunction!(table::from_table, module)?)
}
