//! The tie-breaking function of a coupled model, for Classic DEVS.

use imminent::Candidate;
use imminent::dynamic::UntypedCoupled;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;

use crate::error::call_model;
use crate::tracked::Tracked;

/// Gives `coupled` the function `model.select`, if that is callable.
pub fn attach_select(model: &Bound<'_, PyAny>, coupled: &mut UntypedCoupled) {
    let select = model.getattr(intern!(model.py(), "select")).ok().filter(|it| it.is_callable());
    let Some(select) = select.as_ref().map(Tracked::new) else { return };
    coupled.select(move |candidates: &[Candidate]| {
        call_model(|py| {
            let names = Vec::from_iter(candidates.iter().map(|candidate| candidate.name.as_str()));
            let choice = select.bind(py).call1((&names,))?;
            match choice
                .extract::<&str>()
                .ok()
                .and_then(|choice| names.iter().position(|&name| name == choice))
            {
                Some(index) => Ok(index),
                None => Err(PyValueError::new_err(format!(
                    "`select` must return one of {names:?}, not {}",
                    choice.repr()?
                ))),
            }
        })
    });
}
