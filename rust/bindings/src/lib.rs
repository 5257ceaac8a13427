//! The `tdzero._core` extension: convert, release the GIL, call the engine.

use pyo3::prelude::*;

mod action_array;
mod allocator;
mod bandits;
mod bonus;
mod call;
mod exclusive;
mod file;
mod models;
mod network;
mod planning;
mod reading;
mod training;
mod user;

type Register = fn(&Bound<PyModule>) -> PyResult<()>;

const AREAS: [(&str, Register); 6] = [
    ("bandits", bandits::register),
    ("bonus", bonus::register),
    ("training", training::register),
    ("models", models::register),
    ("network", network::register),
    ("planning", planning::register),
];

#[pymodule]
fn _core(core: &Bound<PyModule>) -> PyResult<()> {
    core.add("__version__", env!("CARGO_PKG_VERSION"))?;
    // As a package, it lets old pickles ask for submodules that have since been renamed.
    core.setattr("__path__", Vec::<String>::new())?;
    call::register(core)?;
    let modules = core.py().import("sys")?.getattr("modules")?;
    for (name, register) in AREAS {
        let path = format!("tdzero._core.{name}");
        let area = PyModule::new(core.py(), &path)?;
        register(&area)?;
        core.add(name, &area)?;
        // Listed so that `import` and `pickle` can find it.
        modules.set_item(path, area)?;
    }
    Ok(())
}
