//! Name resolution for a block's formulas.

use std::collections::BTreeMap;

use imminent_formula::{Binding, Number, Scope, Syntax};

/// The slot of `t`. Every other slot is the index of a variable.
pub(crate) const TIME_SLOT: usize = usize::MAX;

/// A named scalar or array, and its range of indices.
#[derive(Clone, Debug)]
pub(crate) struct Symbol {
    pub name: String,
    pub first: usize,
    /// The element count, or `None` for a scalar.
    pub count: Option<usize>,
}

impl Symbol {
    /// Returns the value of `i` for each element.
    pub fn indices(&self) -> impl Iterator<Item = Option<usize>> + use<> {
        let count = self.count;
        (0..count.unwrap_or(1)).map(move |index| count.and(Some(index)))
    }

    pub fn get_label(&self, index: Option<usize>) -> String {
        index.map_or_else(|| self.name.clone(), |index| format!("{}[{index}]", self.name))
    }
}

/// Scalars and arrays with consecutive indices.
#[derive(Clone, Debug, Default)]
pub(crate) struct SymbolTable {
    pub symbols: Vec<Symbol>,
    positions: BTreeMap<String, usize>,
    pub len: usize,
}

impl SymbolTable {
    pub fn push(&mut self, name: &str, count: Option<usize>) {
        self.positions.insert(name.into(), self.symbols.len());
        self.symbols.push(Symbol { name: name.into(), first: self.len, count });
        self.len = self.len.saturating_add(count.unwrap_or(1));
    }

    pub fn get_symbol(&self, name: &str) -> Option<&Symbol> {
        self.positions.get(name).map(|&position| &self.symbols[position])
    }

    /// Returns the index of a label such as `h` or `x[3]`.
    pub fn find(&self, label: &str) -> Option<usize> {
        let Some((name, index)) = label.strip_suffix(']').and_then(|label| label.split_once('[')) else {
            return self.get_symbol(label).filter(|group| group.count.is_none()).map(|group| group.first);
        };
        let (group, index) = (self.get_symbol(name)?, index.parse::<usize>().ok()?);
        (index < group.count?).then_some(group.first + index)
    }

    pub fn get_label(&self, flat_index: usize) -> String {
        let group = &self.symbols[self.symbols.partition_point(|group| group.first <= flat_index) - 1];
        group.get_label(group.count.and(Some(flat_index - group.first)))
    }
}

/// The scope of one element's formulas: `i`, `t`, the `let` entries and the variables, and then the model's names.
pub(super) struct ElementScope<'a> {
    pub outer: &'a mut dyn Scope,
    pub variables: &'a SymbolTable,
    pub index: Option<usize>,
    pub lets: BTreeMap<&'a str, Binding>,
}

impl<'a> ElementScope<'a> {
    /// Selects an array element, and binds `lets` for it. An error in a `let` entry is reported where the entry is
    /// used.
    pub fn select_element(&mut self, index: Option<usize>, lets: &[(&'a str, Syntax)]) {
        self.index = index;
        self.lets.clear();
        for (name, syntax) in lets {
            let reject = |error| Binding::Rejected(format!("in `let.{name}`: {error}"));
            let binding = syntax.bind(self).map_or_else(reject, Binding::Formula);
            self.lets.insert(name, binding);
        }
    }
}

impl Scope for ElementScope<'_> {
    fn lookup(&mut self, name: &str) -> Option<Binding> {
        match (name, self.index) {
            ("t", _) => Some(Binding::Variable(TIME_SLOT)),
            ("i", Some(index)) => Some(Binding::Constant(Number::from(index as i64))),
            _ => match self.variables.get_symbol(name) {
                Some(group) => Some(group.count.map_or(Binding::Variable(group.first), Binding::Array)),
                None => self.lets.get(name).cloned().or_else(|| self.outer.lookup(name)),
            },
        }
        .or_else(|| {
            (name == "i")
                .then(|| Binding::Rejected("`i` is the index in an array, which needs a `count`".into()))
        })
    }

    fn names(&self) -> Vec<String> {
        let variables = self.variables.symbols.iter().map(|group| group.name.as_str());
        let own = variables.chain(self.lets.keys().copied()).chain(["t"]);
        own.map(String::from).chain(self.outer.names()).collect()
    }

    fn element(&mut self, name: &str, index: usize) -> Option<Binding> {
        match self.variables.get_symbol(name) {
            Some(group) => Some(Binding::Variable(group.first + index)),
            None => self.outer.element(name, index),
        }
    }
}
