//! Reads the values of a scenario's table by key.

use imminent_config::arguments::{
    Argument, ArgumentContext, ParseResult, Table, Value, ValueKind, collect_all,
};

use crate::layout::Coordinates;

#[derive(Clone, Copy)]
pub(super) struct TableReader<'a> {
    whole: Argument<'a>,
    table: &'a Table,
    pub context: ArgumentContext<'a>,
}

impl<'a> TableReader<'a> {
    pub fn new(
        name: &'a str,
        value: &'a Value,
        context: ArgumentContext<'a>,
    ) -> ParseResult<TableReader<'a>> {
        let whole = context.argument(name, value);
        match &value.kind {
            ValueKind::Table(table) => Ok(TableReader { whole, table, context }),
            _ => Err(whole.reject(format!("expected a table, but this is {}", value.describe_kind()))),
        }
    }

    pub fn nested(self, argument: Argument<'a>) -> ParseResult<TableReader<'a>> {
        TableReader::new(argument.name(), argument.value()?, self.context)
    }

    pub fn get(self, key: &'a str) -> Option<Argument<'a>> {
        self.table.get(key).map(|value| self.context.argument(key, value))
    }

    pub fn required(self, key: &'a str) -> ParseResult<Argument<'a>> {
        self.get(key).ok_or_else(|| self.whole.reject(format!("it needs `{key}`")))
    }

    /// Reads the value of `key`, or returns `default` if it is absent.
    pub fn read_or<T>(
        self,
        key: &'a str,
        default: T,
        read: impl FnOnce(Argument<'a>) -> ParseResult<T>,
    ) -> ParseResult<T> {
        self.get(key).map_or(Ok(default), read)
    }

    /// Reads the items of the list at `key`. An absent list is empty.
    pub fn read_list<T>(
        self,
        key: &'a str,
        read: impl FnMut(Argument<'a>) -> ParseResult<T>,
    ) -> ParseResult<Vec<T>> {
        self.read_or(key, Vec::new(), |list| collect_all(list.list()?.map(read)))
    }
}

pub(super) fn read_integer(argument: Argument<'_>) -> ParseResult<i32> {
    let number = argument.exact()?;
    let whole = number.to_integer().and_then(|whole| whole.try_into().ok());
    whole.ok_or_else(|| argument.reject(format!("{number} is not a whole number within ±{}", i32::MAX)))
}

pub(super) fn read_coordinates(argument: Argument<'_>) -> ParseResult<Coordinates> {
    argument.list()?.map(|number| read_integer(number).map(i64::from)).collect()
}
