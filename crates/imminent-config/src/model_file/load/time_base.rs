//! Parses the keys that relate model time to dates: `time_unit`, `start` and `date_order`.

use crate::arguments::{
    Argument, ArgumentContext, Diagnostic, Diagnostics, ParseResult, Table, Value, ValueKind,
};
use crate::input::{DateOrder, Start, TimeBase, TimeUnit};
use crate::model_file::definition::Definition;

pub fn take_time_base(table: &mut Table, context: ArgumentContext<'_>) -> TimeBase {
    let [unit, start, date_order] = ["time_unit", "start", "date_order"].map(|key| table.remove(key));
    TimeBase {
        unit: unit.and_then(|value| parse_unit(context.argument("time_unit", &value)).ok()),
        start: start.and_then(|value| parse_start(context.argument("start", &value)).ok()),
        date_order: date_order
            .and_then(|it| context.argument("date_order", &it).word(&DateOrder::NAMES).ok()),
    }
}

fn parse_unit(argument: Argument<'_>) -> ParseResult<TimeUnit> {
    TimeUnit::find(argument.text()?).map_or_else(|| argument.word(&TimeUnit::NAMES), Ok)
}

fn parse_start(argument: Argument<'_>) -> ParseResult<Start> {
    let text = match &argument.value()?.kind {
        ValueKind::Text(text) => text.as_str().into(),
        _ => argument.exact()?.to_string(),
    };
    text.parse().map_err(|reason: String| argument.reject(reason))
}

/// Removes the value of `key`. A date is replaced by its model time.
pub fn take_time(
    table: &mut Table,
    key: &str,
    time_base: &TimeBase,
    context: ArgumentContext<'_>,
) -> Option<Value> {
    let value = table.remove(key)?;
    let is_quoted = value.span.source.text[value.span.range.clone()].starts_with(['"', '\'']);
    match &value.kind {
        ValueKind::Text(date) if !is_quoted => match time_base.parse_date(date.as_str()) {
            Ok(time) => Some(Value::text(time.to_string(), value.span)),
            Err(reason) => {
                context.argument(key, &value).reject(reason);
                None
            }
        },
        _ => Some(value),
    }
}

/// Rejects an included file whose `time_unit` differs from that of the top-level file.
pub fn validate_units(definitions: &[Definition], diagnostics: &Diagnostics) {
    let Some(top_unit) = definitions[0].time_base.unit else { return };
    for Definition { name, time_base, .. } in definitions {
        if let Some(unit) = time_base.unit.filter(|&unit| unit != top_unit) {
            let message =
                format!("the `time_unit` of `{name}` is `{unit}`, but that of the model is `{top_unit}`");
            diagnostics.add(Diagnostic::without_span(message));
        }
    }
}
