//! Binds the formulas of a `cell_space` to the entries of its scenario.

use std::collections::HashMap;
use std::sync::Arc;

use imminent_config::arguments::{
    Argument, Arguments, Diagnostic, ErrorReported, ParseResult, Value, ValueKind, collect_all,
};
use imminent_config::values::Draw;
use imminent_formula::{Binding, Formula, Number};
use indexmap::{IndexMap, IndexSet};

use super::fields::Fields;
use super::program::{Bindings, Delay, FormulaRule, Program, Slot, create_unused_prng};
use super::scope::{CellScope, FormulaRole, SymbolTable};
use crate::cell::Behavior;
use crate::scenario::{Entry, Scenario, collect_leaves};

/// The values of one of the block's tables, such as `rule`, by name.
type NamedValues<'a> = IndexMap<String, &'a Value>;
type Config = IndexMap<String, Binding>;

pub(super) struct Compiler<'a> {
    pub symbol_table: SymbolTable<'a>,
    pub totals: NamedValues<'a>,
    scenario: &'a Scenario,
    /// Whether the scenario is in the model file, where text is a formula. In a Cadmium file, text is a symbol.
    is_inline: bool,
    types: Arc<[f64]>,
    defaults: NamedValues<'a>,
    overrides: NamedValues<'a>,
    lets: NamedValues<'a>,
    rules: NamedValues<'a>,
    /// The formula for each output of the space.
    outputs: Vec<Option<&'a Value>>,
    delay: Argument<'a>,
}

impl<'a> Compiler<'a> {
    pub fn new(arguments: &Arguments<'a>, scenario: &'a Scenario, is_inline: bool) -> ParseResult<Self> {
        let table = |key| -> ParseResult<NamedValues<'a>> {
            let table = arguments.optional(key, |table| table.table().and(table.value()))?;
            Ok(collect_leaves(table).into_iter().collect())
        };
        let [defaults, overrides, lets, rules, totals, outputs] =
            ["state", "config", "let", "rule", "totals", "outputs"].map(table);
        let (defaults, outputs, entries) = (defaults?, outputs?, &scenario.entries);

        // In a graph, each cell may have a complete state, and `default` none.
        let state =
            if let ValueKind::Table(default) = &scenario.default.kind { default.get("state") } else { None };
        let state = state.or(entries[0].get("state").filter(|_| defaults.is_empty()));
        let fields =
            defaults.keys().cloned().chain(collect_leaves(state).into_iter().map(|(name, _)| name)).collect();

        let mut symbols: IndexSet<_> = entries.iter().map(Entry::cell_type).collect();
        let types = entries.iter().map(|entry| symbols.insert_full(entry.cell_type()).0 as f64).collect();
        if !is_inline {
            let tables = entries.iter().flat_map(|entry| [entry.get("state"), entry.get("config")]);
            symbols.extend(tables.flat_map(collect_leaves).filter_map(|(_, value)| as_symbol(value)));
        }
        let connections = || entries.iter().map(|entry| &entry.connections);
        let ports = connections().flat_map(|kind| &kind.inputs).map(|(_, to)| to.as_str()).collect();
        let exported: IndexSet<_> = connections().flat_map(|kind| kind.outputs.iter().cloned()).collect();

        let (context, layout) = (arguments.context(), &*scenario.layout);
        let compiler = Compiler {
            symbol_table: SymbolTable { context, layout, fields, symbols, ports },
            totals: totals?,
            scenario,
            is_inline,
            types,
            defaults,
            overrides: overrides?,
            lets: lets?,
            rules: rules?,
            outputs: exported.iter().map(|port| outputs.get(port).copied()).collect(),
            delay: arguments.get("output_delay"),
        };
        for (port, value) in outputs.iter().filter(|(port, _)| !exported.contains(*port)) {
            let diagnostic = Diagnostic::new(&value.span, format!("no `eoc` names `{port}`"));
            compiler.reject(diagnostic.suggest(port, iter_names(&exported)));
        }
        if compiler.symbol_table.fields.is_empty() {
            let message = "the cells have no fields; give each an initial value with `state.FIELD`";
            return Err(arguments.reject(message));
        }
        Ok(compiler)
    }

    /// Returns the behavior of each entry. Entries with the same type and config share a program.
    pub fn compile_behaviors(&self) -> ParseResult<Vec<Behavior<FormulaRule, Fields>>> {
        let mut programs = HashMap::new();
        let mut behaviors =
            collect_all(self.scenario.entries.iter().zip(&*self.types).map(|(entry, &cell_type)| {
                let (config, cell_type) = (self.read_config(entry)?, cell_type as usize);
                let key = (cell_type, format!("{config:?}"));
                let create_scope = || self.create_scope(&config, cell_type);
                let program = programs.entry(key).or_insert_with(|| self.compile_program(create_scope()));
                let mut scope = create_scope();
                let formulas = self.bind_initial_values(entry, &mut scope)?;

                let state =
                    formulas.iter().map(|formula| formula.constant().map_or(0.0, Number::to_f64)).collect();
                let initial_values =
                    formulas.into_iter().enumerate().filter(|(_, formula)| !formula.is_constant()).collect();
                let rule = FormulaRule {
                    program: program.clone()?,
                    has_other_programs: false,
                    initial_values,
                    initial_bindings: scope.bindings,
                };
                Ok(Behavior { rule, state, delay_type: entry.delay_type })
            }))?;
        behaviors.iter_mut().for_each(|behavior| behavior.rule.has_other_programs = programs.len() > 1);
        Ok(behaviors)
    }

    fn create_scope(&'a self, config: &'a Config, cell_type: usize) -> CellScope<'a> {
        CellScope {
            symbol_table: &self.symbol_table,
            config,
            cell_type,
            lets: IndexMap::new(),
            bindings: Bindings { types: self.types.clone(), ..Bindings::default() },
            role: FormulaRole::InitialState,
            is_in_reduction: false,
        }
    }

    fn read_config(&self, entry: &Entry) -> ParseResult<Config> {
        let constant = |name: &str, value| self.symbol_table.context.argument(name, value).exact();
        let own = collect_leaves(entry.get("config")).into_iter().map(|(name, value)| {
            let number = self.get_symbol_value(value).map_or_else(|| constant(&name, value), Ok)?;
            Ok((name, number))
        });
        let overrides = self.overrides.iter().map(|(name, value)| Ok((name.clone(), constant(name, value)?)));
        let numbers = collect_all(own.chain(overrides))?;
        Ok(numbers.into_iter().map(|(name, number)| (name, Binding::Constant(number))).collect())
    }

    /// Returns the numeric value of a symbol in a scenario file.
    fn get_symbol_value(&self, value: &Value) -> Option<Number> {
        let index = self.symbol_table.symbols.get_index_of(as_symbol(value).filter(|_| !self.is_inline)?)?;
        Some(Number::from(index as i64))
    }

    /// Returns the formula for the initial value of each field.
    fn bind_initial_values(&self, entry: &Entry, scope: &mut CellScope<'_>) -> ParseResult<Vec<Formula>> {
        let given = collect_leaves(entry.get("state"))
            .into_iter()
            .map(|(name, value)| Ok((self.find_field(&name, value)?, value)));
        let given: HashMap<_, _> = collect_all(given)?.into_iter().collect();
        collect_all(self.symbol_table.fields.iter().enumerate().map(|(field, name)| {
            match (given.get(&field), self.defaults.get(name)) {
                (Some(value), _) if let Some(number) = self.get_symbol_value(value) => Ok(number.into()),
                (Some(value), _) | (None, Some(value)) => self.bind(name, value, scope),
                (None, None) => {
                    let diagnostic =
                        Diagnostic::new(&entry.span, format!("`{}` has no value for `{name}`", entry.name()));
                    Err(self.reject(diagnostic.with_help(format!("give it a default with `state.{name}`"))))
                }
            }
        }))
    }

    fn compile_program(&self, mut scope: CellScope<'_>) -> ParseResult<Arc<Program>> {
        scope.role = FormulaRole::Rule;
        let lets = self.bind_lets(&mut scope)?;
        let rules = collect_all(self.rules.iter().map(|(name, value)| {
            let (field, formula) = (self.find_field(name, value), self.bind(name, value, &mut scope));
            Ok((field?, formula?))
        }));

        scope.role = FormulaRole::Delay;
        let delay = self.delay.formula(&mut scope).and_then(|formula| match formula.constant() {
            None => Ok(Delay::Varying(formula)),
            Some(number) => (Draw::from(number).constant_time().map(Delay::Fixed))
                .ok_or_else(|| self.delay.reject(format!("a delay is 0 or at least one tick, not {number}"))),
        });

        scope.role = FormulaRole::Measure;
        let mut measure = |name, value| match self.bind(name, value, &mut scope)? {
            formula if formula.is_random() => {
                Err(self.symbol_table.context.argument(name, value).reject("it cannot be random"))
            }
            formula => Ok(formula),
        };
        let totals = collect_all(self.totals.iter().map(|(name, value)| measure(name, value)));
        let outputs = collect_all(
            self.outputs.iter().map(|value| value.map(|value| measure("outputs", value)).transpose()),
        );

        let rules = rules?;
        let is_random = lets.iter().chain(rules.iter().map(|(_, formula)| formula)).any(Formula::is_random);
        let (delay, totals, outputs, unused_prng) = (delay?, totals?, outputs?, create_unused_prng());
        let bindings = scope.bindings;
        Ok(Arc::new(Program { bindings, lets, rules, delay, totals, outputs, is_random, unused_prng }))
    }

    /// Returns the `let` formulas that are not constant. The constants are folded into the formulas that read them.
    fn bind_lets(&self, scope: &mut CellScope<'_>) -> ParseResult<Vec<Formula>> {
        let mut varying = Vec::new();
        for (name, value) in &self.lets {
            let formula = self.bind(name, value, scope)?;
            let binding = formula.constant().map(Binding::Constant).unwrap_or_else(|| {
                scope.bindings.slots.push(Slot::Let(varying.len()));
                varying.push(formula);
                Binding::Variable(scope.bindings.slots.len() - 1)
            });
            scope.lets.insert(name.clone(), binding);
        }
        Ok(varying)
    }

    fn bind(&self, name: &str, value: &Value, scope: &mut CellScope<'_>) -> ParseResult<Formula> {
        self.symbol_table.context.argument(name, value).formula(scope)
    }

    fn find_field(&self, name: &str, value: &Value) -> ParseResult<usize> {
        let fields = &self.symbol_table.fields;
        fields.get_index_of(name).ok_or_else(|| {
            let diagnostic = Diagnostic::new(&value.span, format!("the cells have no field `{name}`"));
            let help = imminent_formula::did_you_mean(name, iter_names(fields))
                .unwrap_or_else(|| format!("to add it, give it a default with `state.{name}`"));
            self.reject(diagnostic.with_help(help))
        })
    }

    fn reject(&self, diagnostic: Diagnostic) -> ErrorReported {
        self.symbol_table.context.diagnostics.add(diagnostic)
    }
}

/// Returns the text of `value`, unless it is a quoted number, which keeps its numeric value.
fn as_symbol(value: &Value) -> Option<&str> {
    let ValueKind::Text(text) = &value.kind else { return None };
    Some(text.as_str()).filter(|text| !text.trim().parse().is_ok_and(f64::is_finite))
}

fn iter_names(names: &IndexSet<String>) -> impl Iterator<Item = &str> {
    names.iter().map(String::as_str)
}
