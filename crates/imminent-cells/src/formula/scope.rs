//! The names that a cell's formulas can use.

use imminent_config::arguments::ArgumentContext;
use imminent_formula::{Binding, Error, Formula, HostFunction, Node, Number, Scope};
use indexmap::{IndexMap, IndexSet};

use super::program::SpecialVariable::{Coordinate, Detail, Input, NeighborType, Now, Received};
use super::program::{Bindings, Reduction, Slot};
use crate::layout::Layout;

/// The names that are in scope for all the cells of a space.
pub(super) struct SymbolTable<'a> {
    pub context: ArgumentContext<'a>,
    pub layout: &'a Layout,
    pub fields: IndexSet<String>,
    /// The cell types, followed by the symbols in states and configs. The value of each is its index.
    pub symbols: IndexSet<&'a str>,
    /// The names of the input ports of all cells.
    pub ports: IndexSet<&'a str>,
}

/// The purpose of a formula, which determines what it can read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FormulaRole {
    InitialState,
    Rule,
    Delay,
    Measure,
}

pub(super) struct CellScope<'a> {
    pub symbol_table: &'a SymbolTable<'a>,
    pub config: &'a IndexMap<String, Binding>,
    pub cell_type: usize,
    pub lets: IndexMap<String, Binding>,
    pub bindings: Bindings,
    pub role: FormulaRole,
    /// Whether a reduction's arguments are being bound, in which names refer to the neighbor.
    pub is_in_reduction: bool,
}

const AXES: [&str; 3] = ["x", "y", "z"];

impl CellScope<'_> {
    fn bind_variable(&mut self, slot: Slot) -> Binding {
        self.bindings.slots.push(slot);
        Binding::Variable(self.bindings.slots.len() - 1)
    }

    fn has_neighbors(&self) -> bool {
        matches!(self.role, FormulaRole::Rule | FormulaRole::Delay)
    }

    fn bind_let(&self, name: &str) -> Option<Binding> {
        Some(match self.lets.get(name)? {
            Binding::Variable(_) if self.role != FormulaRole::Rule => {
                Binding::Rejected(format!("`{name}` is a `let` that varies, so only a `rule` can read it"))
            }
            binding => binding.clone(),
        })
    }

    fn bind_field(&mut self, name: &str, is_of_neighbor: bool) -> Option<Binding> {
        let fields = &self.symbol_table.fields;
        let Some(field) = fields.get_index_of(name) else {
            return bind_array(name, |name| fields.contains(name));
        };
        let slot = if is_of_neighbor { Slot::NeighborField(field) } else { Slot::CellField(field) };
        Some(self.bind_variable(slot))
    }

    /// Binds `cell_type` or a coordinate.
    fn bind_property(&mut self, name: &str, is_of_neighbor: bool) -> Option<Binding> {
        if name == "cell_type" {
            let own = Binding::Constant(Number::from(self.cell_type as i64));
            return Some(if is_of_neighbor { self.bind_variable(Slot::Special(NeighborType)) } else { own });
        }
        let axis = AXES.iter().position(|axis| *axis == name)?;
        let exists = self.symbol_table.layout.grid.as_ref().is_some_and(|grid| axis < grid.shape().len());
        Some(match exists {
            true => self.bind_variable(Slot::Special(Coordinate { axis, is_of_neighbor })),
            false => Binding::Rejected(format!("the cells of this space have no coordinate `{name}`")),
        })
    }

    /// Binds a variable that exists only during a transition.
    fn bind_transition_variable(&mut self, name: &str) -> Option<Binding> {
        let SymbolTable { layout, ports, .. } = self.symbol_table;
        let slot = match name.split_once('.') {
            None if name == "t" => Slot::Special(Now),
            None if name == "vicinity" => Slot::Vicinity,
            Some(("vicinity", detail)) if layout.has_detail(detail) => Slot::Special(Detail(detail.into())),
            Some(("input", port)) if ports.contains(port) => Slot::Special(Input(port.into())),
            Some(("received", port)) if ports.contains(port) => Slot::Special(Received(port.into())),
            _ => return None,
        };
        Some(if !self.has_neighbors() {
            reject_outside_transition(name)
        } else if name.starts_with("vicinity") && !self.is_in_reduction {
            Binding::Rejected(format!("`{name}` is a neighbor's, so it needs a reduction such as `total`"))
        } else {
            self.bind_variable(slot)
        })
    }

    /// Binds the arguments of a reduction. Returns it, and whether it is random.
    fn bind_reduction(&mut self, form: &HostFunction<'_>) -> Result<(Reduction, bool), Error> {
        let mut is_random = false;
        let mut bind = |scope: &mut Self, node: &Node| {
            form.bind(node, scope).inspect(|formula: &Formula| is_random |= formula.is_random())
        };
        let reduction = match (form.name, form.arguments) {
            ("count", [condition]) => Reduction::Count(bind(self, condition)?),
            ("total", [value]) => Reduction::Total(bind(self, value)?),
            ("highest" | "lowest", [key, value @ ..]) if value.len() < 2 => Reduction::ArgMax {
                sign: if form.name == "highest" { 1.0 } else { -1.0 },
                key: bind(self, key)?,
                value: value.first().map(|value| bind(self, value)).transpose()?,
            },
            ("at", [offset @ .., value]) if !offset.is_empty() => {
                Reduction::At { offset: self.bind_offset(form, offset)?, value: bind(self, value)? }
            }
            (name, arguments) => {
                let usage = match name {
                    "count" => "condition",
                    "total" => "value",
                    "at" => "dx, dy, value",
                    _ => "key, value = key",
                };
                let error =
                    Error::new(&form.span, format!("`{name}` cannot take {} arguments", arguments.len()));
                return Err(error.with_help(format!("write `{name}({usage})`")));
            }
        };
        Ok((reduction, is_random))
    }

    fn bind_offset(&mut self, form: &HostFunction<'_>, steps: &[Node]) -> Result<u32, Error> {
        let mut bind_step = |node: &Node| {
            let step = form.bind(node, self)?.constant().and_then(Number::to_integer);
            step.ok_or_else(|| Error::new(&node.span, "an offset is a whole constant"))
        };
        let offset = steps.iter().map(&mut bind_step).collect::<Result<Vec<_>, _>>()?;
        let (layout, reject) = (self.symbol_table.layout, |message: String| Error::new(&form.span, message));
        layout.grid.iter().try_for_each(|grid| grid.validate_dimension(&offset)).map_err(reject)?;
        layout.find_offset_id(&offset).ok_or_else(|| reject("no cell has a neighbor at this offset".into()))
    }
}

impl Scope for CellScope<'_> {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        if let Some(own) = name.strip_prefix("self.") {
            return self.bind_field(own, false).or_else(|| self.bind_property(own, false));
        }
        let SymbolTable { context, symbols, .. } = self.symbol_table;
        (self.bind_let(name).or_else(|| self.bind_field(name, self.is_in_reduction)))
            .or_else(|| self.config.get(name).cloned())
            .or_else(|| bind_array(name, |name| self.config.contains_key(name)))
            .or_else(|| context.names.lookup(name))
            .or_else(|| self.bind_property(name, self.is_in_reduction))
            .or_else(|| self.bind_transition_variable(name))
            .or_else(|| Some(Binding::Constant(Number::from(symbols.get_index_of(name)? as i64))))
    }

    fn names(&self) -> Vec<String> {
        let SymbolTable { context, fields, symbols, ports, .. } = self.symbol_table;
        let simple = self.lets.keys().chain(fields).chain(self.config.keys()).map(String::as_str);
        let simple = simple.chain(symbols.iter().copied()).chain(["cell_type", "vicinity", "t"]).chain(AXES);
        (simple.map(String::from).chain(context.names.names()))
            .chain(fields.iter().map(|field| format!("self.{field}")))
            .chain(ports.iter().flat_map(|port| [format!("input.{port}"), format!("received.{port}")]))
            .collect()
    }

    fn element(&mut self, name: &str, index: usize) -> Option<Binding> {
        self.lookup(&format!("{name}[{index}]"))
    }

    fn host_functions(&self) -> &[&str] {
        &["count", "total", "highest", "lowest", "at"]
    }

    fn bind_host_function(&mut self, form: &HostFunction<'_>) -> Result<Binding, Error> {
        if !self.has_neighbors() {
            return Ok(reject_outside_transition(form.name));
        } else if self.is_in_reduction {
            let error = Error::new(&form.span, "a cell cannot read its neighbors' neighbors");
            return Err(error.with_help("to use the cell's own value here, give it a name with `let`"));
        }
        self.is_in_reduction = true;
        let reduction = self.bind_reduction(form);
        self.is_in_reduction = false;
        let (reduction, random) = reduction?;
        self.bindings.reductions.push(reduction);
        Ok(Binding::HostFunction { id: self.bindings.reductions.len() - 1, random })
    }
}

fn reject_outside_transition(name: &str) -> Binding {
    Binding::Rejected(format!("`{name}` can be used only in `let`, `rule` and `output_delay`"))
}

/// Returns an array binding if the names `name[0]`, `name[1]` and so on exist.
fn bind_array(name: &str, exists: impl Fn(&str) -> bool) -> Option<Binding> {
    let length = (0..).take_while(|index| exists(&format!("{name}[{index}]"))).count();
    (length > 0).then_some(Binding::Array(length))
}
