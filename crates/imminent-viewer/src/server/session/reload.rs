//! Replaces the model of a session: with a changed one, or with one of its components.

use std::rc::Rc;
use std::sync::Arc;

use imminent_config::arguments::BuildError;
use imminent_config::factory::{Overrides, Recipe};

use super::injection::Injection;
use super::model::ModelSelection;
use super::probe::Probe;
use super::{Model, Session, StartError};
use crate::server::target::Target;

impl Session {
    /// Restarts with a changed model. It keeps the expansion state, and the breakpoints, plots and injected inputs that
    /// still apply. If `recipe` is an error or fails to build, the current run stays and the page shows the error.
    pub fn reload(&mut self, recipe: Result<Arc<dyn Recipe + Send>, BuildError>) {
        let model = recipe.map(|factory| Model { factory, ..self.selection.model.clone() });
        let next = model.map_err(StartError::Build).and_then(|model| self.rebuild(&model, &[]));
        self.file_error = next.map(|next| drop(self.replace_with(next))).err().map(|error| error.to_string());
        self.version += 1;
    }

    /// Restarts with the parameter `name` overridden by `value`, or at its default if that is `None`.
    pub(super) fn set_parameter(&mut self, name: &str, value: Option<String>) -> Result<(), String> {
        let others = self.selection.model.overrides.iter().filter(|(other, _)| *other != name);
        let assignments = others.chain(value.as_deref().map(|value| (name, value)));
        let overrides = assignments.fold(Overrides::new(), |all, (name, value)| all.with(name, value));
        let next = self.rebuild(&Model { overrides, ..self.selection.model.clone() }, &[]);
        self.replace_with(next.map_err(|error| error.to_string())?);
        Ok(())
    }

    /// Makes the component at `path` the whole model. With `None`, it returns to the session from before that.
    pub(super) fn isolate(&mut self, path: Option<String>) -> Result<(), String> {
        self.start_task(None);
        if let Some(path) = path {
            let paths = [&self.selection.isolated_paths[..], &[path]].concat();
            let inner = Session::open(ModelSelection::new(self.selection.model.clone(), paths), None);
            self.outer = Some(Box::new(self.replace_with(inner.map_err(|error| error.to_string())?)));
        } else if let Some(outer) = self.outer.take() {
            self.replace_with(*outer);
        }
        Ok(())
    }

    /// Returns a session for `model` with the user's settings from this one, and likewise for the outer sessions.
    /// `renames` has the old and the new path of each component whose plots and breakpoints move.
    pub(super) fn rebuild(&self, model: &Model, renames: &[(String, String)]) -> Result<Session, StartError> {
        let outer = self.outer.as_ref().map(|outer| outer.rebuild(model, renames)).transpose()?;
        let selection = ModelSelection::new(model.clone(), self.selection.isolated_paths.clone());
        let mut next = match (Session::open(selection, Some(self.diagram.expansion.clone())), outer) {
            (Err(_), Some(outer)) => return Ok(outer),
            (next, outer) => Session { outer: outer.map(Box::new), ..next? },
        };
        for (kind, old, new) in [
            ("breakpoint", &self.breakpoints, &mut next.breakpoints),
            ("plot", &self.plotted, &mut next.plotted),
        ] {
            for Probe { target, .. } in old {
                let path =
                    renames.iter().find(|(old, _)| *old == target.path).map_or(&target.path, |(_, new)| new);
                let renamed = Target { path: path.clone(), ..target.clone() };
                match Probe::new(renamed, &next.run.simulation, &next.diagram.tree) {
                    Ok(probe) => new.push(probe),
                    Err(message) => next
                        .notices
                        .push(format!("The {kind} of `{}` was removed: {message}.", target.name())),
                }
            }
        }
        if next.update_observed_outputs(false) {
            next.replay_error = next.replay_to(None).err();
        }
        next.sync_probes();
        for Injection { input, instant, serial, label, .. } in self.injections.iter().map(|it| &**it) {
            match Injection::new(&next.run.simulation, input.clone(), instant.get(), *serial).map(Rc::new) {
                Ok(injection) => {
                    next.injections.push(injection.clone());
                    next.run.schedule_injection(injection);
                }
                Err(message) => next.notices.push(format!("The injected `{label}` was removed: {message}.")),
            }
        }
        Ok(next)
    }

    /// Makes `next` the current session, with the state that does not belong to one model, and returns the old session.
    pub(super) fn replace_with(&mut self, mut next: Session) -> Session {
        (next.version, next.diagram_version) = (self.version + 1, self.version + 1);
        (next.pacer, next.file_error) = (std::mem::take(&mut self.pacer), self.file_error.take());
        next.editor = self.editor.take();
        std::mem::replace(self, next)
    }
}
