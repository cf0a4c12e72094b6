//! The columns of a table of visits, and their values.

pub(super) const FIXED_COLUMNS: [(&str, Source, VisitCell<'static>); 7] = [
    ("job", Source::Serial, VisitCell::Integer(0)),
    ("generator", Source::Generator, VisitCell::Integer(0)),
    ("block", Source::Block, VisitCell::Text("")),
    ("arrival", Source::Arrival, VisitCell::Number(0.0)),
    ("start", Source::Start, VisitCell::Number(0.0)),
    ("end", Source::End, VisitCell::Number(0.0)),
    ("outcome", Source::Outcome, VisitCell::Text("")),
];

/// One value of a [`VisitTable`](super::VisitTable).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VisitCell<'a> {
    /// No value.
    Null,
    /// An identifier or a count.
    Integer(u64),
    /// A time or a numeric attribute.
    Number(f64),
    /// A name or a text attribute.
    Text(&'a str),
}

/// The value of a column that is the same for all visits of one run.
#[derive(Clone)]
#[cfg_attr(not(feature = "experiment"), allow(dead_code))]
pub(super) enum Label {
    Integer(u64),
    Number(f64),
    Text(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Label(usize),
    Serial,
    Generator,
    Block,
    Arrival,
    Start,
    End,
    Outcome,
    Attribute(usize),
    OtherAttributes,
}

pub(super) struct Column {
    pub name: String,
    pub source: Source,
    /// A value of the column's type.
    pub example: VisitCell<'static>,
}

impl Column {
    #[cfg(feature = "parquet")]
    pub fn is_nullable(&self) -> bool {
        matches!(self.source, Source::Start | Source::Attribute(_) | Source::OtherAttributes)
    }
}
