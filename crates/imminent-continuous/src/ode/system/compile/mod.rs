//! Binds and compiles each formula, once for each element of its array.

mod events;

use std::collections::{BTreeMap, BTreeSet};

use imminent_config::diagnostics::Diagnostic;
use imminent_config::values::Period;
use imminent_core::Time;
use imminent_core::memory_limit::require_memory;
use imminent_formula::{Binary, Expr, Formula, Scope, Syntax, did_you_mean};

use super::modes::{ModeExtractor, create_chain, create_mode_condition};
use super::symbols::{ElementScope, Symbol};
use super::{CompiledEvent, Mode, SymbolTable, System, TIME_SLOT};
use crate::ode::equations::Definition;
use crate::ode::error::{convert_formula_error, create_diagnostic};
use crate::ode::tape::{Program, Role, Slot};
use crate::ode::{Equations, MAX_TERMS};

/// Lower bounds on the memory of a state, an input or an event with its solver data, and on that of a term.
const BYTES_PER_ELEMENT: usize = 500;
const BYTES_PER_TERM: usize = 40;

/// Adds the formulas of `equations` to `system`, for the method in its `accuracy`. Returns every diagnostic.
pub(super) fn compile_formulas(
    system: &mut System,
    equations: &Equations,
    outer: &mut dyn Scope,
    [variables, events]: [&SymbolTable; 2],
) -> Vec<Diagnostic> {
    let state_count =
        variables.symbols.get(equations.states.len()).map_or(variables.len, |inputs| inputs.first);
    if let Err(error) = require_memory(variables.len + events.len, BYTES_PER_ELEMENT) {
        return vec![create_diagnostic(&["states"], error.to_string())];
    }
    (system.derivatives, system.is_algebraic) = (vec![None; state_count], vec![false; state_count]);
    let scope = ElementScope { outer, variables, index: None, lets: Default::default() };
    let (lets, let_indices, is_continuous, mode_formulas, mode_states) = Default::default();
    Compiler { system, scope, lets, let_indices, is_continuous, mode_formulas, mode_states, term_count: 0 }
        .compile_all(equations, events)
}

struct Compiler<'a> {
    system: &'a mut System,
    scope: ElementScope<'a>,
    lets: Vec<(&'a str, Syntax)>,
    let_indices: BTreeMap<&'a str, usize>,
    /// Whether each variable has a derivative.
    is_continuous: Vec<bool>,
    /// The formula of each mode, and the state that it belongs to.
    mode_formulas: Vec<Expr>,
    mode_states: Vec<usize>,
    term_count: usize,
}

impl<'a> Compiler<'a> {
    fn compile_all(&mut self, equations: &'a Equations, events: &SymbolTable) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<_> =
            equations.lets.iter().filter_map(|entry| self.compile_let(entry).err()).collect();
        if !diagnostics.is_empty() {
            return diagnostics;
        }
        let states = equations.states.iter().map(|state| ("states", &state.initial));
        let inputs = equations.inputs.iter().map(|input| ("inputs", &input.initial));
        for ((table, initial), group) in states.chain(inputs).zip(&self.scope.variables.symbols) {
            diagnostics
                .extend(self.compile_initial_value(&[table, &initial.name], &initial.formula, group).err());
        }
        // The continuous states must be known before any formula is compiled.
        self.is_continuous = vec![false; self.scope.variables.len];
        let derivatives = equations.derivatives.iter().map(|entry| ("derivatives", entry));
        let entries = derivatives.chain(equations.algebraic.iter().map(|entry| ("algebraic", entry)));
        let entries: Vec<_> =
            entries.map(|(table, entry)| (table, entry, self.mark_continuous(table, &entry.name))).collect();
        for (table, entry, group) in entries {
            diagnostics.extend(group.and_then(|group| self.compile_equation(table, entry, group)).err());
        }
        for (event, group) in equations.events.iter().zip(&events.symbols) {
            diagnostics.extend(self.compile_event(event, group));
        }
        self.compile_modes();
        match equations.sample.as_deref().map(|period| self.compile_period(period)).transpose() {
            Ok(period) => self.system.sample = period,
            Err(diagnostic) => diagnostics.push(diagnostic),
        }
        diagnostics
    }

    fn compile_let(&mut self, entry: &'a Definition) -> Result<(), Diagnostic> {
        let key = ["let", &entry.name];
        let syntax = parse_formula(&key, &entry.formula)?;
        // An entry that depends on `i` can be validated only where it is used.
        let is_indexed =
            self.find_used_lets(&syntax).iter().any(|entry| entry.1.uses_name("i")) || syntax.uses_name("i");
        let checked =
            if is_indexed { Ok(Vec::new()) } else { self.bind_elements(&key, &entry.formula, [None]) };
        self.let_indices.insert(&entry.name, self.lets.len());
        self.lets.push((&entry.name, syntax));
        checked?.iter().try_for_each(|formula| reject_random(&key, formula))
    }

    fn compile_initial_value(&mut self, key: &[&str], text: &str, group: &Symbol) -> Result<(), Diagnostic> {
        for formula in self.bind_elements(key, text, group.indices())? {
            let mut is_constant = true;
            formula
                .tree()
                .walk(&mut |expr| is_constant &= !matches!(expr, Expr::Variable(_) | Expr::HostFunction(_)));
            if !is_constant {
                return Err(create_diagnostic(
                    key,
                    "an initial value cannot depend on states, inputs or `t`",
                ));
            }
            self.system.initial.push(formula.tree());
        }
        Ok(())
    }

    fn mark_continuous(&mut self, table: &str, name: &str) -> Result<&'a Symbol, Diagnostic> {
        let key = [table, name];
        let is_state = |group: &&Symbol| group.first + group.count.unwrap_or(1) <= self.system.state_count();
        let Some(group) = self.scope.variables.get_symbol(name).filter(is_state) else {
            let states =
                self.scope.variables.symbols.iter().filter(is_state).map(|group| group.name.as_str());
            let help = did_you_mean(name, states);
            return Err(Diagnostic {
                help,
                ..create_diagnostic(&key, format!("there is no state `{name}`"))
            });
        };
        let is_continuous = &mut self.is_continuous[group.first..][..group.count.unwrap_or(1)];
        if is_continuous.contains(&true) {
            return Err(create_diagnostic(
                &key,
                format!("`{name}` already has a derivative or an algebraic equation"),
            ));
        }
        is_continuous.fill(true);
        Ok(group)
    }

    /// Compiles an entry of the table `derivatives` or `algebraic`.
    fn compile_equation(
        &mut self,
        table: &str,
        entry: &Definition,
        group: &Symbol,
    ) -> Result<(), Diagnostic> {
        let (key, method) = ([table, &entry.name], self.system.accuracy.method);
        for (formula, state) in
            self.bind_elements(&key, &entry.formula, group.indices())?.iter().zip(group.first..)
        {
            reject_random(&key, formula)?;
            let mut tree = formula.tree();
            if table == "algebraic" {
                tree = convert_to_residual(&key, tree)?;
                self.system.is_algebraic[state] = true;
            }
            if !method.is_quantized() {
                let is_continuous = &|slot| slot == TIME_SLOT || self.is_continuous[slot];
                let (first_variable, formulas) = (self.scope.variables.len, &mut self.mode_formulas);
                tree = ModeExtractor { is_continuous, first_variable, formulas }.extract_modes(&tree).0;
                self.mode_states.resize(self.mode_formulas.len(), state);
            }
            self.system.derivatives[state] =
                Some(self.add_program(&tree, Role::Value, method.order().min(3) - 1));
        }
        Ok(())
    }

    /// Adds the variable and the event of each mode, after the user's own.
    fn compile_modes(&mut self) {
        for (mode, formula) in std::mem::take(&mut self.mode_formulas).iter().enumerate() {
            let condition = create_mode_condition(formula, self.scope.variables.len + mode);
            let condition = self.add_program(&condition, Role::Condition, 3);
            let formula = self.add_program(formula, Role::Value, 3);
            self.system.compiled_events.push(CompiledEvent { condition, input: None, assignments: 0..0 });
            self.system.modes.push(Mode { formula, state: self.mode_states[mode] });
            self.system.initial.push(Expr::Constant(0.0));
        }
    }

    fn compile_period(&mut self, text: &str) -> Result<Period, Diagnostic> {
        let period = self.bind_elements(&["sample"], text, [None])?[0].constant();
        let is_valid = |period: &Period| (Time::TICK..=Time::MAX).contains(&period.rounded());
        let period = period.and_then(|number| Period::try_from(number).ok()).filter(is_valid);
        period.ok_or_else(|| {
            create_diagnostic(&["sample"], "`sample` must be a finite constant of at least one tick")
        })
    }

    /// `degree` is that of the polynomials on which the formula will be evaluated.
    fn add_program(&mut self, formula: &Expr, role: Role, degree: usize) -> Program {
        let slots = |slot| match slot {
            TIME_SLOT => Slot::Time,
            _ if self.is_continuous.get(slot) == Some(&true) => Slot::Continuous(degree as u8),
            _ => Slot::Discrete,
        };
        self.system.programs.add(formula, role, &slots)
    }

    /// Binds a formula for each of these values of `i`.
    fn bind_elements(
        &mut self,
        key: &[&str],
        text: &str,
        indices: impl IntoIterator<Item = Option<usize>>,
    ) -> Result<Vec<Formula>, Diagnostic> {
        let (syntax, indices) = (parse_formula(key, text)?, indices.into_iter());
        let (lets, count) = (self.find_used_lets(&syntax), indices.size_hint().0);
        let mut formulas = Vec::with_capacity(count);
        for index in indices {
            self.scope.select_element(index, &lets);
            let formula = syntax.bind(&mut self.scope).map_err(|error| convert_formula_error(key, error))?;
            let mut size = 0;
            formula.tree().walk(&mut |_| size += 1);
            if self.term_count + size * (count - formulas.len()) > MAX_TERMS {
                return Err(create_diagnostic(
                    key,
                    format!(
                        "after expanding arrays and `let` entries, the formulas have more than {MAX_TERMS} terms"
                    ),
                ));
            }
            // The first and the last elements of an array are often special cases.
            if formulas.len() == 1 {
                require_memory(count, size * BYTES_PER_TERM)
                    .map_err(|error| create_diagnostic(key, error.to_string()))?;
            }
            self.term_count += size;
            formulas.push(formula);
        }
        Ok(formulas)
    }

    /// Returns the `let` entries that a formula uses, directly or transitively, in declaration order.
    fn find_used_lets(&self, syntax: &Syntax) -> Vec<(&'a str, Syntax)> {
        let (mut pending, mut used_lets) = (BTreeSet::new(), Vec::new());
        let add_reads = |syntax: &Syntax, earlier_count: usize, pending: &mut BTreeSet<usize>| {
            syntax.root().for_each_name(&mut |name, _| {
                pending.extend(self.let_indices.get(name).filter(|&&index| index < earlier_count));
            });
        };
        add_reads(syntax, self.lets.len(), &mut pending);
        while let Some(index) = pending.pop_last() {
            add_reads(&self.lets[index].1, index, &mut pending);
            used_lets.push(self.lets[index].clone());
        }
        used_lets.reverse();
        used_lets
    }
}

/// Turns `left == right` into `left - right`. Any other formula that is not a condition is its own residual.
fn convert_to_residual(key: &[&str], equation: Expr) -> Result<Expr, Diagnostic> {
    use Binary::*;
    let Expr::Chain(first, steps) = &equation else { return Ok(equation) };
    let mut steps = steps.to_vec();
    match steps.last_mut() {
        Some((op @ Equal, _)) => *op = Subtract,
        Some((Less | LessOrEqual | Greater | GreaterOrEqual | NotEqual | And | Or, _)) => {
            return Err(create_diagnostic(
                key,
                "an algebraic equation is `left == right`, or a formula that must be 0",
            ));
        }
        _ => {}
    }
    Ok(create_chain(Expr::clone(first), steps))
}

fn parse_formula(key: &[&str], text: &str) -> Result<Syntax, Diagnostic> {
    Syntax::parse(text).map_err(|error| convert_formula_error(key, error))
}

fn reject_random(key: &[&str], formula: &Formula) -> Result<(), Diagnostic> {
    let (mut is_special, mut reads_list) = (false, false);
    formula.tree().walk(&mut |expr| {
        is_special |= matches!(expr, Expr::HostFunction(_));
        reads_list |= matches!(expr, Expr::List(_));
    });
    if reads_list && !formula.is_random() {
        let help = Some("copy the element into a state, in an event's `set`".into());
        let message = "this formula is evaluated continuously, so an index into a list must be constant";
        return Err(Diagnostic { help, ..create_diagnostic(key, message) });
    }
    if formula.is_random() || is_special {
        let help = Some("draw the value into a state, in `states` or in an event's `set`".into());
        return Err(Diagnostic {
            help,
            ..create_diagnostic(key, "this formula is evaluated continuously, so it cannot be random")
        });
    }
    Ok(())
}
