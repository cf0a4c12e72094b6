//! Sets the options of a [`Breakdown`], from Rust or from a model file.

use imminent_config::arguments::{Argument, Arguments, ParseResult, ValueKind, collect_all};
use imminent_config::catalog::BlockType;
use imminent_config::values::Draw;

use super::{Breakdown, Histogram};

const MAX_LEVEL_COUNT: usize = 8;
const MAX_PERCENTILE_COUNT: usize = 101;

impl<S: Default> Breakdown<S> {
    pub fn add_level(&mut self, name: &str, key: Draw) -> Result<(), String> {
        let levels = &mut self.0.get_or_insert_default().levels;
        let is_name =
            name.starts_with(char::is_alphabetic) && name.chars().all(|it| it.is_alphanumeric() || it == '_');
        if !is_name || name == "histogram" {
            return Err(format!(
                "`{name}` cannot name groups; use letters, digits and `_`, and not `histogram`"
            ));
        }
        if levels.len() >= MAX_LEVEL_COUNT {
            return Err(format!("`by` has at most {MAX_LEVEL_COUNT} levels"));
        }
        levels.push((name.into(), key));
        Ok(())
    }

    pub fn set_percentiles(&mut self, percentiles: impl IntoIterator<Item = f64>) -> Result<(), String> {
        let mut percentiles =
            Vec::from_iter(percentiles.into_iter().take(MAX_PERCENTILE_COUNT + 1).map(|it| it + 0.0));
        if let Some(invalid) = percentiles.iter().find(|it| !(0.0..=100.0).contains(*it)) {
            return Err(format!("a percentile must be from 0 to 100, not {invalid}"));
        }
        if percentiles.len() > MAX_PERCENTILE_COUNT {
            return Err(format!("there can be at most {MAX_PERCENTILE_COUNT} percentiles"));
        }
        percentiles.sort_by(f64::total_cmp);
        percentiles.dedup();
        self.0.get_or_insert_default().percentiles = Some(percentiles);
        Ok(())
    }

    pub fn set_histogram(&mut self, histogram: Histogram) {
        self.0.get_or_insert_default().histogram = Some(histogram);
    }

    pub fn set_limit(&mut self, limit: Draw) {
        self.0.get_or_insert_default().limit = Some(limit);
    }

    /// Reads the options that are present. `read_limit` converts the argument `within`.
    pub fn read(
        arguments: &Arguments<'_>,
        read_limit: impl FnOnce(Argument<'_>) -> ParseResult<Draw>,
    ) -> ParseResult<Breakdown<S>> {
        let mut breakdown = Breakdown::default();
        let levels = arguments.optional("by", |by| {
            let is_table = matches!(by.value()?.kind, ValueKind::Table(_));
            let entries = if is_table { by.table()?.collect() } else { vec![by] };
            collect_all(entries.into_iter().map(|entry| {
                let key = entry.draw()?;
                if key.constant().is_some() && !is_table {
                    return Err(entry.reject("expected a formula that varies, such as `job.class`"));
                }
                breakdown.add_level(entry.name(), key).map_err(|message| entry.reject(message))
            }))
        });
        let percentiles = arguments.optional("percentiles", |list| {
            let percentiles = collect_all(list.list()?.map(Argument::number))?;
            breakdown.set_percentiles(percentiles).map_err(|message| list.reject(message))
        });
        let histogram = arguments.optional("histogram", Histogram::read);
        arguments.optional("within", read_limit)?.into_iter().for_each(|limit| breakdown.set_limit(limit));
        histogram?.into_iter().for_each(|histogram| breakdown.set_histogram(histogram));
        levels.and(percentiles).map(|_| breakdown)
    }
}

/// Declares the parameter `by`, and its results.
pub(crate) fn declare_groups(block: BlockType) -> BlockType {
    block
        .optional(
            "by",
            "A formula whose values are the groups, such as `job.class` or `floor(t / 60) % 24`. A table of named \
             formulas gives nested groups",
        )
        .result("by[KEY].…", "The same results for each group that occurred")
}

/// Declares the parameters `percentiles`, `histogram` and `within`, and their results.
pub(crate) fn declare_distribution(block: BlockType) -> BlockType {
    block
        .optional("percentiles", "The percentiles to report instead of `[50, 95, 99]`")
        .optional("histogram", "The edges of bins: a list, or `{ from = 0, to = 60, width = 5 }`")
        .optional("within", "A limit, for the result `within`")
        .result("within", "The share that is at most the limit `within`")
        .result("histogram[EDGE].share", "The share in the bin with this lower edge")
}

/// Defines the builder methods of a meter that has a field `breakdown`.
macro_rules! define_builders {
    (groups) => {
        /// Also reports each result for each value of `key`, as `name[KEY].…`. A second call divides those groups.
        ///
        /// # Panics
        /// Panics as by [`fail!`](imminent::fail) if `name` is not an identifier, or at the ninth call.
        #[must_use]
        pub fn by(mut self, name: &str, key: impl Into<imminent_config::values::Draw>) -> Self {
            self.breakdown.add_level(name, key.into()).unwrap_or_else(|message| imminent::fail!("{message}"));
            self
        }

        /// Reports the share of the values that are at most `limit`, which is evaluated for each value.
        #[must_use]
        pub fn within(mut self, limit: impl Into<imminent_config::values::Draw>) -> Self {
            self.breakdown.set_limit(limit.into());
            self
        }
    };
    (distribution) => {
        /// Reports these percentiles instead of the 50th, 95th and 99th.
        ///
        /// # Panics
        /// Panics as by [`fail!`](imminent::fail) if one is not from 0 to 100, or if there are more than 101.
        #[must_use]
        pub fn percentiles(mut self, percentiles: impl IntoIterator<Item = f64>) -> Self {
            self.breakdown
                .set_percentiles(percentiles)
                .unwrap_or_else(|message| imminent::fail!("{message}"));
            self
        }

        /// Reports the share in each bin of `histogram`.
        #[must_use]
        pub fn histogram(mut self, histogram: $crate::meters::Histogram) -> Self {
            self.breakdown.set_histogram(histogram);
            self
        }
    };
}

pub(crate) use define_builders;
