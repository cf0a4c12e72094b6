//! Registers the `plot` block for model files.

use imminent_blocks::StandardCatalog;
use imminent_config::arguments::{Argument, Arguments, ParseResult, collect_all};
use imminent_config::catalog::{BlockType, Catalog};

use super::Plot;
use crate::chart::data::{Axis, GridCell, Weighting};

impl Plot {
    /// Adds the block type `plot` and the message type `mark` to `catalog`.
    pub fn register(catalog: Catalog) -> Catalog {
        let block = BlockType::new("plot", parse_plot)
            .with_element_type::<f64>()
            .about(
                "A sink that the viewer, `--plot` and reports draw. Other runs do not record its input. A `time` \
                 or `pulse` plot takes numbers on `input`. So do a `histogram`, which counts the values after the \
                 warm-up, and a `time_histogram`, which weights each by how long it held. A `phase` or `grid` plot takes numbers on `x` and `y`, \
                 or pairs on `point`. A `grid` also takes `{ x, y, color, text }` on `mark`.",
            )
            .default("kind", "time", "`time`, `pulse`, `histogram`, `time_histogram`, `phase` or `grid`")
            .one_of(&list_kinds())
            .optional("title", "The heading")
            .optional("inputs", "Except for `phase` and `grid`, port names that replace `input`, with one series each")
            .optional("chart", "A chart name. Plots with the same name share a chart")
            .optional("label", "The name in the legend; the default is the component's path")
            .optional("x_label", "The label of the x axis")
            .optional("y_label", "The label of the y axis")
            .optional("x_range", "`[low, high]`; without it the axis fits the data")
            .optional("y_range", "The same for y")
            .default("dim_after", "inf", "The age beyond which points are dimmed")
            .default("interpolate", "false", "Whether a `time` plot interpolates linearly instead of drawing steps");
        catalog.with_message::<GridCell>("mark").with_block(block)
    }
}

fn list_kinds() -> [(&'static str, Plot); 6] {
    [
        ("time", Plot::time()),
        ("pulse", Plot::pulse()),
        ("histogram", Plot::histogram(Weighting::Count)),
        ("time_histogram", Plot::histogram(Weighting::Time)),
        ("phase", Plot::phase()),
        ("grid", Plot::grid()),
    ]
}

fn parse_plot(arguments: &Arguments<'_>) -> ParseResult<Plot> {
    let plot = arguments.get("kind").word(&list_kinds());
    let has_series = plot.as_ref().map_or(true, Plot::has_series);
    let inputs = arguments.optional("inputs", |list| parse_input_names(list, has_series));
    let text = |name| arguments.optional(name, |it| it.text().map(String::from));
    let axis = |label, range_key| {
        let (label, range) = (text(label), arguments.optional(range_key, parse_range));
        Ok(Axis { label: label?.unwrap_or_default(), range: range?, names: Vec::new() })
    };
    let (x, y) = (axis("x_label", "x_range"), axis("y_label", "y_range"));
    let (title, chart, label) = (text("title"), text("chart"), text("label"));
    let (dim_after, interpolate) = (arguments.get("dim_after").time(), arguments.get("interpolate").flag());

    let plot =
        plot?.title(title?.unwrap_or_default()).axes(x?, y?).dim_after(dim_after?).interpolate(interpolate?);
    Ok(Plot { names: inputs?.unwrap_or(plot.names), shared_chart: chart?, label: label?, ..plot })
}

fn parse_input_names(list: Argument<'_>, has_series: bool) -> ParseResult<Vec<String>> {
    if !has_series {
        return Err(list.reject("a `phase` or `grid` plot does not take `inputs`"));
    }
    let names = collect_all(list.list()?.map(|name| name.text().map(String::from)))?;
    // A model file infers a port's message type from its name, before it parses any argument.
    if let Some(name) = names.iter().find(|name| ["point", "mark"].contains(&name.as_str())) {
        return Err(list.reject(format!("`{name}` is a port of phase and grid plots; choose another name")));
    }
    match names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
        Some((_, name)) => Err(list.reject(format!("`{name}` is listed twice"))),
        None => Ok(names),
    }
}

fn parse_range(argument: Argument<'_>) -> ParseResult<[f64; 2]> {
    let [low, high] = argument.tuple(["low", "high"])?.map(Argument::number);
    let (low, high) = (low?, high?);
    match low < high && (high - low).is_finite() {
        true => Ok([low, high]),
        false => Err(argument.reject("`low` and `high` must be finite, with `low` less than `high`")),
    }
}
