//! Breaks a tie of Classic DEVS, with the `select` methods from the top model down.

use pyo3::intern;
use pyo3::prelude::*;

use super::DEVSException;
use super::model::get_full_name;

/// Calls `select` of `parent` with `children` in order of their full names, and returns the index of its choice.
pub fn call_select(parent: &Bound<'_, PyAny>, children: &[Bound<'_, PyAny>]) -> PyResult<usize> {
    let mut named =
        children.iter().map(|child| Ok((get_full_name(child)?, child))).collect::<PyResult<Vec<_>>>()?;
    named.sort_by(|a, b| a.0.cmp(&b.0));
    let candidates = Vec::from_iter(named.into_iter().map(|(_, child)| child));
    let chosen = parent.call_method1(intern!(parent.py(), "select"), (candidates,))?;
    match children.iter().position(|child| child.is(&chosen)) {
        Some(index) => Ok(index),
        None => Err(DEVSException::new_err(format!(
            "`select` of '{}' must return one of the imminent models that it is given, not {}",
            get_full_name(parent)?,
            chosen.repr()?
        ))),
    }
}

/// Returns the one of `imminent` that makes its transition. Each is an index and an atomic model.
pub fn select_one(imminent: Vec<(usize, Bound<'_, PyAny>)>) -> PyResult<usize> {
    let get_ancestors = |(index, model): (usize, Bound<'_, PyAny>)| {
        Ok((index, model.getattr(intern!(model.py(), "select_hierarchy"))?.unbind()))
    };
    let Some(py) = imminent.first().map(|(_, model)| model.py()) else { return Ok(0) };
    let mut remaining = imminent.into_iter().map(get_ancestors).collect::<PyResult<Vec<_>>>()?;
    let mut depth = 0_usize;
    while remaining.len() > 1 {
        let parent = remaining[0].1.bind(py).get_item(depth)?;
        depth += 1;
        let owners = remaining
            .iter()
            .map(|(_, ancestors)| ancestors.bind(py).get_item(depth))
            .collect::<PyResult<Vec<_>>>()?;
        let mut seen = std::collections::HashSet::new();
        let children = Vec::from_iter(owners.iter().filter(|owner| seen.insert(owner.as_ptr())).cloned());
        let (chosen, mut owners) = (&children[call_select(&parent, &children)?], owners.iter());
        remaining.retain(|_| owners.next().is_some_and(|owner| owner.is(chosen)));
    }
    Ok(remaining[0].0)
}
