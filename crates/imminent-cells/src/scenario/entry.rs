//! One entry of a scenario's `cells`.

use imminent_config::arguments::{
    Argument, ArgumentContext, BuildError, Diagnostic, Diagnostics, ParseResult, Span, Value, ValueKind,
    collect_all,
};
use serde::de::DeserializeOwned;

use super::json::collect_leaves;
use super::table_reader::{TableReader, read_coordinates};
use crate::cell::DelayType;
use crate::layout::{ErrorLocation, Neighborhood, Placement};
use crate::space::Connections;

/// An entry of a scenario's `cells`, merged over `default`. See [`CellSpace::load`](crate::CellSpace::load).
pub struct Entry {
    name: String,
    cell_type: String,
    pub(crate) delay_type: DelayType,
    pub(crate) connections: Connections,
    /// The source location of its name.
    pub(crate) span: Span,
    merged: Value,
}

const DELAY_TYPES: &[(&str, DelayType)] =
    &[("inertial", DelayType::Inertial), ("transport", DelayType::Transport), ("hybrid", DelayType::Hybrid)];

impl Entry {
    /// Returns the entry's key in `cells`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the entry's `model` or `cell_type`, or `"default"` if it has neither.
    pub fn cell_type(&self) -> &str {
        &self.cell_type
    }

    /// Deserializes the entry's `config`. Keys that `T` does not have are ignored.
    ///
    /// # Errors
    /// Fails if the value does not match `T`.
    pub fn config<T: DeserializeOwned>(&self) -> Result<T, BuildError> {
        let diagnostics = Diagnostics::default();
        let config =
            self.deserialize("config", ArgumentContext { names: &(), diagnostics: &diagnostics }, |_| {});
        diagnostics.finish(config)
    }

    /// Deserializes the value of `key`, or an empty table if it is absent. `unknown` receives each key that `T` lacks.
    pub(super) fn deserialize<T: DeserializeOwned>(
        &self,
        key: &str,
        context: ArgumentContext<'_>,
        mut unknown: impl FnMut(String),
    ) -> ParseResult<T> {
        let empty = Value { kind: ValueKind::Table(Default::default()), span: self.span.clone() };
        let argument = context.argument(key, self.get(key).unwrap_or(&empty));
        let value = serde_ignored::deserialize(argument.json()?, |path| unknown(path.to_string()));
        value.map_err(|error| argument.reject(error))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        if let ValueKind::Table(table) = &self.merged.kind { table.get(key) } else { None }
    }

    pub(super) fn read(
        name: String,
        span: Span,
        merged: Value,
        context: ArgumentContext<'_>,
    ) -> ParseResult<(Entry, Placement)> {
        let keys = TableReader::new(&name, &merged, context)?;
        let cell_type = keys.get("model").or(keys.get("cell_type")).map_or(Ok("default"), Argument::text);
        let delay_type = keys.read_or("delay", DelayType::Inertial, |word| word.word(DELAY_TYPES));
        let inputs = keys.read_list("eic", |pair| {
            let [from, to] = pair.tuple(["the space's port", "the cell's port"])?;
            Ok((from.text()?.into(), to.text()?.into()))
        });
        let outputs = keys.read_list("eoc", |port| port.text().map(String::from));
        let cells = keys.read_list("cell_map", read_coordinates);
        let neighborhoods = keys.read_or("neighborhood", Vec::new(), |all| match all.value()?.kind {
            ValueKind::Table(_) => collect_all(
                all.table()?.map(|one| apply_vicinity(Neighborhood::named(one.name()), one, context)),
            ),
            _ => collect_all(all.list()?.map(|one| read_neighborhood(keys.nested(one)?))),
        });
        let placement = Placement { name: name.clone(), cells: cells?, neighborhoods: neighborhoods? };
        let (cell_type, connections) =
            (cell_type?.into(), Connections { inputs: inputs?, outputs: outputs? });
        Ok((Entry { name, cell_type, delay_type: delay_type?, connections, span, merged }, placement))
    }

    pub(super) fn has_named_neighbors(&self) -> bool {
        matches!(self.get("neighborhood"), Some(Value { kind: ValueKind::Table(table), .. }) if !table.0.is_empty())
    }

    /// Creates a diagnostic at the source location of a part of the entry's placement.
    pub(super) fn locate_error(&self, location: ErrorLocation, message: String) -> Diagnostic {
        fn item(all: Option<&Value>, index: usize) -> Option<(&Value, &Span)> {
            match &all?.kind {
                ValueKind::List(items) => items.get(index).map(|item| (item, &item.span)),
                ValueKind::Table(table) => table.0.get(index).map(|entry| (&entry.value, &entry.span)),
                _ => None,
            }
        }
        let found = match location {
            ErrorLocation::Name => None,
            ErrorLocation::Cell(index) => item(self.get("cell_map"), index),
            ErrorLocation::Neighborhood(index) => item(self.get("neighborhood"), index),
            ErrorLocation::Neighbor(list_index, index) => match item(self.get("neighborhood"), list_index) {
                Some((Value { kind: ValueKind::Table(table), .. }, _)) => item(table.get("neighbors"), index),
                _ => None,
            },
        };
        Diagnostic::new(found.map_or(&self.span, |(_, span)| span), message)
    }
}

#[derive(Clone, Copy)]
enum NeighborhoodType {
    /// The order of the distance, and whether the range is rounded down to an integer.
    Ball(f64, bool),
    Minkowski,
    Relative,
    Absolute,
}

const MOORE: NeighborhoodType = NeighborhoodType::Ball(f64::INFINITY, true);
const VON_NEUMANN: NeighborhoodType = NeighborhoodType::Ball(1.0, true);
const NEIGHBORHOOD_TYPES: &[(&str, NeighborhoodType)] = &[
    ("moore", MOORE),
    ("chebyshev", MOORE),
    ("chessboard", MOORE),
    ("von_neumann", VON_NEUMANN),
    ("manhattan", VON_NEUMANN),
    ("taxicab", VON_NEUMANN),
    ("snake", VON_NEUMANN),
    ("minkowski", NeighborhoodType::Minkowski),
    ("euclidean", NeighborhoodType::Ball(2.0, false)),
    ("relative", NeighborhoodType::Relative),
    ("absolute", NeighborhoodType::Absolute),
];

fn read_neighborhood(keys: TableReader<'_>) -> ParseResult<Neighborhood> {
    let range = keys.read_or("range", 1.0, Argument::number);
    let listed = || collect_all(keys.required("neighbors")?.list()?.map(read_coordinates));
    let neighborhood = match keys.required("type")?.word(NEIGHBORHOOD_TYPES)? {
        NeighborhoodType::Ball(p, is_integral) => {
            Neighborhood::minkowski(p, if is_integral { range?.floor() } else { range? })
        }
        NeighborhoodType::Minkowski => Neighborhood::minkowski(keys.required("p")?.number()?, range?),
        NeighborhoodType::Relative => Neighborhood::relative(listed()?),
        NeighborhoodType::Absolute => Neighborhood::absolute(listed()?),
    };
    // As in Cadmium, the default vicinity is 0.
    let neighborhood = neighborhood.vicinity(0.0);
    keys.read_or("vicinity", neighborhood.clone(), |vicinity| {
        apply_vicinity(neighborhood, vicinity, keys.context)
    })
}

/// Applies `vicinity`, which is a number or a table of numbers, to `neighborhood`.
fn apply_vicinity(
    neighborhood: Neighborhood,
    vicinity: Argument<'_>,
    context: ArgumentContext<'_>,
) -> ParseResult<Neighborhood> {
    let value = vicinity.value()?;
    if !matches!(value.kind, ValueKind::Table(_)) {
        return Ok(neighborhood.vicinity(vicinity.number()?));
    }
    let mut numbers =
        collect_leaves(Some(value)).into_iter().filter(|(_, leaf)| !matches!(leaf.kind, ValueKind::Text(_)));
    numbers.try_fold(neighborhood, |all, (name, leaf)| {
        Ok(all.detail(&name, context.argument(&name, leaf).number()?))
    })
}
