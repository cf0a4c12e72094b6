//! The bins of a histogram.

use imminent_config::arguments::{Argument, ParseResult, ValueKind, collect_all};

/// The bins of a histogram. Each includes its lower edge. One more bin lies below the first edge, and one from the last.
///
/// ```
/// use imminent_blocks::{Histogram, Tally};
///
/// Tally::new().histogram(Histogram::uniform(0.0, 60.0, 5.0)?);
/// Tally::new().histogram(Histogram::from_edges([0.0, 1.0, 10.0])?);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Histogram {
    edges: Vec<f64>,
}

impl Histogram {
    /// The maximum number of bins between the first and the last edge.
    pub const MAX_BIN_COUNT: usize = 1000;

    /// Creates bins with these edges.
    ///
    /// # Errors
    /// Fails unless there are 1 to 1,001 edges, which are finite and increasing.
    pub fn from_edges(edges: impl IntoIterator<Item = f64>) -> Result<Histogram, String> {
        let edges =
            Vec::from_iter(edges.into_iter().take(Histogram::MAX_BIN_COUNT + 2).map(|edge| edge + 0.0));
        if edges.len() > Histogram::MAX_BIN_COUNT + 1 {
            Err(format!("a histogram has at most {} bins", Histogram::MAX_BIN_COUNT))
        } else if !edges.is_empty()
            && edges.iter().all(|edge| edge.is_finite())
            && edges.is_sorted_by(|a, b| a < b)
        {
            Ok(Histogram { edges })
        } else {
            Err("the edges of a histogram must be one or more finite numbers in increasing order".into())
        }
    }

    /// Creates bins of equal `width` from `from` on, whose last edge is at or just beyond `to`.
    ///
    /// # Errors
    /// Fails unless `width` is positive and `to` exceeds `from`, or if there would be more than 1,000 bins.
    pub fn uniform(from: f64, to: f64, width: f64) -> Result<Histogram, String> {
        if !(width > 0.0 && to > from) {
            return Err(format!(
                "`width` must be positive and `to` must exceed `from`, but they are {width}, {to} and {from}"
            ));
        }
        let bin_count = ((to - from) / width * (1.0 - 1e-12)).ceil() as usize;
        // Rounding makes the fourth edge of a width of 0.1 equal to 0.3, and not 0.30000000000000004.
        let decimals =
            [from, width].map(|it| it.to_string().split_once('.').map_or(0, |(_, digits)| digits.len()));
        let round = |edge: f64| format!("{edge:.*}", decimals[0].max(decimals[1])).parse().unwrap_or(edge);
        Histogram::from_edges((0..=bin_count).map(|index| round(from + index as f64 * width)))
    }

    pub(super) fn read(argument: Argument<'_>) -> ParseResult<Histogram> {
        let histogram = match argument.value()?.kind {
            ValueKind::List(_) => Histogram::from_edges(collect_all(argument.list()?.map(Argument::finite))?),
            ValueKind::Table(_) => {
                let (mut from, mut to, mut width) = (0.0, None, 1.0);
                for entry in argument.table()? {
                    match entry.name() {
                        "from" => from = entry.finite()?,
                        "to" => to = Some(entry.finite()?),
                        "width" => width = entry.finite()?,
                        _ => return Err(entry.reject("the keys of a histogram are `from`, `to` and `width`")),
                    }
                }
                Histogram::uniform(from, to.ok_or_else(|| argument.reject("it needs `to`"))?, width)
            }
            _ => {
                Err("expected a list of edges, or a table such as `{ from = 0, to = 60, width = 5 }`".into())
            }
        };
        histogram.map_err(|message| argument.reject(message))
    }

    /// Returns the number of bins, including the two that are unbounded.
    pub(super) fn count_bins(&self) -> usize {
        self.edges.len() + 1
    }

    pub(super) fn find_bin(&self, value: f64) -> usize {
        self.edges.partition_point(|&edge| edge <= value)
    }

    pub(super) fn iter_lower_edges(&self) -> impl Iterator<Item = f64> {
        [f64::NEG_INFINITY].into_iter().chain(self.edges.iter().copied())
    }
}
