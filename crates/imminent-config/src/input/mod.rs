//! Reads input tables, and Cadmium's event files.
//!
//! A file is split into records, its header is located, and the header's names select the time column and the layout of
//! the values. A [`TimeBase`] converts dates, clock times and other units to model time.

mod column;
mod decimal_separator;
mod error;
mod events;
mod header;
mod jobs;
mod json_float;
mod layout;
mod lookup;
mod message;
mod records;
mod rows;
mod series;
mod series_check;
mod spelling;
mod stamp;
mod table;
mod text;
mod time_base;
mod time_column;
mod time_format;
mod word_deserializer;

pub use events::{Events, TableSummary};
pub use jobs::is_table_job;
#[doc(hidden)]
pub use json_float::JsonFloat;
pub use lookup::read_lookup_table;
pub(crate) use message::deserialize_message;
pub use message::{parse_input_line, parse_message};
pub use series::{read_series, read_series_with};
pub(crate) use spelling::fold_spelling;
pub use time_base::{DateOrder, Start, TimeBase, TimeUnit};
