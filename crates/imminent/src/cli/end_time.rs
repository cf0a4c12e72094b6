//! The value of `--until`.

use std::fmt;
use std::str::FromStr;

use imminent_config::arguments::Diagnostic;
use imminent_config::input::TimeBase;
use imminent_core::{Time, TimeError};

#[derive(Clone)]
pub enum EndTime {
    Time(Time),
    /// Only the model's time base can parse it.
    Date(String),
}

impl EndTime {
    pub fn resolve(&self, time_base: &TimeBase) -> Result<Time, Diagnostic> {
        match self {
            EndTime::Time(time) => Ok(*time),
            EndTime::Date(text) => time_base
                .parse_date(text)
                .map_err(|message| Diagnostic::without_span(format!("invalid `--until`: {message}"))),
        }
    }
}

impl FromStr for EndTime {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<EndTime, TimeError> {
        let is_date =
            ['-', '/', '.', ' '].iter().any(|&separator| text.trim().matches(separator).count() >= 2);
        if is_date { Ok(EndTime::Date(text.into())) } else { text.parse().map(EndTime::Time) }
    }
}

impl fmt::Display for EndTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            EndTime::Time(time) => time.fmt(f),
            EndTime::Date(text) => text.fmt(f),
        }
    }
}
