//! Compiles the conditions, the inputs and the assignments of events.

use imminent_config::diagnostics::Diagnostic;
use imminent_formula::{Expr, Formula};

use super::{Compiler, reject_random};
use crate::ode::Event;
use crate::ode::equations::Definition;
use crate::ode::error::create_diagnostic;
use crate::ode::system::symbols::Symbol;
use crate::ode::system::{Assignment, CompiledEvent, TIME_SLOT};
use crate::ode::tape::{Program, Role};

impl Compiler<'_> {
    pub(super) fn compile_event(&mut self, event: &Event, group: &Symbol) -> Vec<Diagnostic> {
        let name = event.when.name.as_str();
        let conditions = self.compile_conditions(&["events", name, "when"], &event.when.formula, group);
        let inputs =
            event.input.as_ref().map(|input| self.find_inputs(&["events", name, "on"], input, group));
        let inputs = inputs.transpose();
        let errors = [conditions.as_ref().err(), inputs.as_ref().err()];
        let (mut diagnostics, mut columns) =
            (Vec::from_iter(errors.into_iter().flatten().cloned()), Vec::new());
        for entry in &event.sets {
            match self.compile_assignments(&["events", name, "set", &entry.name], entry, group) {
                Ok(column) => columns.push(column.into_iter()),
                Err(diagnostic) => diagnostics.push(diagnostic),
            }
        }
        let mut inputs = inputs.into_iter().flatten().flatten();
        for condition in conditions.into_iter().flatten() {
            let start = self.system.assignments.len();
            self.system.assignments.extend(columns.iter_mut().filter_map(Iterator::next));
            let assignments = start..self.system.assignments.len();
            self.system.compiled_events.push(CompiledEvent { condition, input: inputs.next(), assignments });
        }
        diagnostics
    }

    fn compile_conditions(
        &mut self,
        key: &[&str],
        text: &str,
        group: &Symbol,
    ) -> Result<Vec<Program>, Diagnostic> {
        let (formulas, degree) =
            (self.bind_elements(key, text, group.indices())?, self.system.accuracy.method.order());
        let compile = |formula: Formula| {
            reject_random(key, &formula)?;
            Ok(self.add_program(&formula.tree(), Role::Condition, degree.min(3)))
        };
        formulas.into_iter().map(compile).collect()
    }

    /// Returns the input that `on` names, for each element of the event.
    fn find_inputs(&mut self, key: &[&str], name: &str, group: &Symbol) -> Result<Vec<u32>, Diagnostic> {
        let targets = self.bind_targets(key, name, group)?;
        let find_input = |target: Formula| match target.tree() {
            Expr::Variable(input) if input != TIME_SLOT && input >= self.system.state_count() => {
                Ok(input as u32)
            }
            _ => Err(create_diagnostic(
                key,
                format!("`on` must name an entry of `inputs`, and `{name}` is not one"),
            )),
        };
        targets.into_iter().map(find_input).collect()
    }

    /// Binds the name of a variable for each element of an event. The name of an array means its element `i`.
    fn bind_targets(&mut self, key: &[&str], name: &str, group: &Symbol) -> Result<Vec<Formula>, Diagnostic> {
        let is_array = self.scope.variables.get_symbol(name).is_some_and(|target| target.count.is_some());
        let target = if is_array { format!("{name}[i]") } else { name.into() };
        self.bind_elements(key, &target, group.indices()).map_err(|diagnostic| Diagnostic {
            help: diagnostic.help,
            ..create_diagnostic(key, diagnostic.message)
        })
    }

    /// Compiles one entry of `set` for each element of the event.
    fn compile_assignments(
        &mut self,
        key: &[&str],
        entry: &Definition,
        group: &Symbol,
    ) -> Result<Vec<Assignment>, Diagnostic> {
        let targets = self.bind_targets(key, &entry.name, group)?;
        let formulas = self.bind_elements(key, &entry.formula, group.indices())?;
        let assignment = |(target, formula): (Formula, Formula)| match target.tree() {
            Expr::Variable(state) if state < self.system.state_count() => {
                Ok(Assignment { state, formula: formula.tree(), is_impact: false })
            }
            _ => Err(create_diagnostic(
                key,
                format!("an event can set only states, and `{target}` is not a state"),
            )),
        };
        targets.into_iter().zip(formulas).map(assignment).collect()
    }
}
