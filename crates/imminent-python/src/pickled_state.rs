//! Saves the state of a Python model in a checkpoint, as a pickle.

use std::sync::OnceLock;

use imminent::checkpoint::FixedParameters;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::get_type_name;
use crate::message::describe_value;
use crate::tracked::Tracked;

/// Calls the class `StateCodec` of a Python module, for one component.
pub struct StatePickler {
    module: &'static str,
    /// Whether the state includes those of the global random generators. One component of a model saves them.
    saves_generators: bool,
    /// It is created at the first use, which precedes `initialize`.
    codec: OnceLock<Tracked>,
}

impl StatePickler {
    pub fn new(module: &'static str, saves_generators: bool) -> StatePickler {
        StatePickler { module, saves_generators, codec: OnceLock::new() }
    }

    /// Calls `work` with the codec of `model`, and converts an exception to its text.
    fn with_codec<T>(
        &self,
        model: &Py<PyAny>,
        work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>,
    ) -> Result<T, String> {
        Python::attach(|py| match self.codec.get() {
            Some(codec) => work(codec.bind(py)),
            None => {
                let codec =
                    py.import(self.module)?.call_method1("StateCodec", (model, self.saves_generators))?;
                work(self.codec.get_or_init(|| Tracked::new(&codec)).bind(py))
            }
        })
        .map_err(|error| error.to_string())
    }

    /// Returns the pickle of the state of `model`, or the text of the exception.
    pub fn save(&self, model: &Py<PyAny>) -> Result<Vec<u8>, String> {
        self.with_codec(model, |codec| codec.call_method0("save")?.extract())
    }

    /// Replaces the state of `model` in place. With `new_seed`, its random streams are reseeded.
    pub fn load(&self, model: &Py<PyAny>, state: &[u8], new_seed: Option<u64>) -> Result<(), String> {
        self.with_codec(model, |codec| {
            codec.call_method1("load", (PyBytes::new(codec.py(), state), new_seed)).map(drop)
        })
    }

    /// Lists the initial attributes of `model`. Restoring replaces all of them, so a changed one could have no effect.
    pub fn list_fixed_parameters(&self, model: &Py<PyAny>, parameters: &mut FixedParameters) {
        // `save` reports any exception.
        let _ = self.with_codec(model, |codec| {
            parameters.add("class", &get_type_name(model.bind(codec.py())));
            let attributes: Vec<(String, Bound<'_, PyAny>)> =
                codec.call_method0("list_attributes")?.extract()?;
            for (name, value) in attributes {
                // A description does not depend on the process, as the pickle of a set does, but may omit items.
                match describe_value(&value) {
                    Ok(text) if !text.replace("(...)", "").contains("...") => parameters.add(&name, &text),
                    _ => {
                        let pickle =
                            codec.call_method1("dump", (value,)).and_then(|it| it.extract::<Vec<u8>>());
                        parameters.add(&name, &pickle.ok());
                    }
                }
            }
            Ok(())
        });
    }
}
