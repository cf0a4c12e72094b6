//! Tables in Arrow's format, which data frame libraries read without a copy.

use std::sync::{Arc, Mutex};

use arrow_array::builder::{ArrayBuilder, Float64Builder, Int64Builder, LargeStringBuilder, UInt64Builder};
use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator};
use arrow_schema::DataType;
use imminent::trace::{VisitCell, VisitTable};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyList, PyString};

use crate::error::lock;

/// The values of one column that are not yet in a batch.
pub enum Column {
    Float(Float64Builder),
    Integer(Int64Builder),
    Unsigned(UInt64Builder),
    Text(LargeStringBuilder),
}

/// One value. `Null` fits every column.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Float(f64),
    Integer(i64),
    Unsigned(u64),
    Text(&'a str),
}

impl From<Option<f64>> for Cell<'_> {
    fn from(number: Option<f64>) -> Self {
        number.map_or(Cell::Null, Cell::Float)
    }
}

impl<'a> From<Option<&'a str>> for Cell<'a> {
    fn from(text: Option<&'a str>) -> Self {
        text.map_or(Cell::Null, Cell::Text)
    }
}

impl<'a> From<VisitCell<'a>> for Cell<'a> {
    fn from(cell: VisitCell<'a>) -> Self {
        match cell {
            VisitCell::Null => Cell::Null,
            VisitCell::Integer(integer) => Cell::Unsigned(integer),
            VisitCell::Number(number) => Cell::Float(number),
            VisitCell::Text(text) => Cell::Text(text),
        }
    }
}

impl Column {
    /// Returns an empty column for values like `example`.
    pub fn new(example: Cell<'_>) -> Column {
        match example {
            Cell::Float(_) | Cell::Null => Column::Float(Default::default()),
            Cell::Integer(_) => Column::Integer(Default::default()),
            Cell::Unsigned(_) => Column::Unsigned(Default::default()),
            Cell::Text(_) => Column::Text(Default::default()),
        }
    }

    /// Appends `cell`, or null if it has another type.
    #[inline]
    fn push(&mut self, cell: Cell<'_>) {
        match (self, cell) {
            (Column::Float(column), Cell::Float(number)) => column.append_value(number),
            (Column::Integer(column), Cell::Integer(number)) => column.append_value(number),
            (Column::Unsigned(column), Cell::Unsigned(number)) => column.append_value(number),
            (Column::Text(column), Cell::Text(text)) => column.append_value(text),
            (Column::Float(column), _) => column.append_null(),
            (Column::Integer(column), _) => column.append_null(),
            (Column::Unsigned(column), _) => column.append_null(),
            (Column::Text(column), _) => column.append_null(),
        }
    }

    fn as_builder(&mut self) -> &mut dyn ArrayBuilder {
        match self {
            Column::Float(column) => column,
            Column::Integer(column) => column,
            Column::Unsigned(column) => column,
            Column::Text(column) => column,
        }
    }

    /// Converts `values` to the narrowest type that holds all of them. Anything but numbers becomes text.
    fn extract(values: &[Bound<'_, PyAny>]) -> PyResult<Column> {
        let has_values = values.iter().any(|value| !value.is_none());
        let to_integers = || convert_all(values, Cell::Integer(0), |it| it.extract().ok().map(Cell::Integer));
        let to_unsigned =
            || convert_all(values, Cell::Unsigned(0), |it| it.extract().ok().map(Cell::Unsigned));
        let to_floats = || convert_all(values, Cell::Null, |it| it.extract().ok().map(Cell::Float));
        let numbers = has_values.then(|| to_integers().or_else(to_unsigned)).flatten().or_else(to_floats);
        numbers.map(Ok).unwrap_or_else(|| {
            let mut column = Column::new(Cell::Text(""));
            for value in values {
                let text = (!value.is_none()).then(|| value.str()).transpose()?;
                column.push(text.as_ref().map(|text| text.to_string_lossy()).as_deref().into());
            }
            Ok(column)
        })
    }
}

fn convert_all(
    values: &[Bound<'_, PyAny>],
    example: Cell<'_>,
    convert: impl Fn(&Bound<'_, PyAny>) -> Option<Cell<'static>>,
) -> Option<Column> {
    let mut column = Column::new(example);
    for value in values {
        column.push(if value.is_none() { Cell::Null } else { convert(value)? });
    }
    Some(column)
}

struct Rows {
    columns: Vec<(String, Column)>,
    batches: Vec<RecordBatch>,
    /// The number of rows in `batches`.
    batched_row_count: usize,
}

impl Rows {
    /// Returns the number of rows that are not yet in a batch.
    fn count_pending(&mut self) -> usize {
        self.columns.first_mut().map_or(0, |(_, column)| column.as_builder().len())
    }
}

/// The data of an `imminent.Table`. Clones share it, so a recorder can append to a table that Python holds.
#[pyclass(frozen, module = "imminent._native")]
#[derive(Clone)]
pub struct Columns(Arc<Mutex<Rows>>);

impl Columns {
    /// Returns an empty table. Each column has the type of its example value.
    pub fn with_schema<'a>(schema: impl IntoIterator<Item = (&'a str, Cell<'a>)>) -> Columns {
        Columns::from_columns(
            schema.into_iter().map(|(name, example)| (name.into(), Column::new(example))).collect(),
        )
    }

    /// Returns a copy of `visits`.
    pub fn from_visits(visits: &VisitTable) -> Columns {
        let schema = visits.list_columns();
        let table =
            Columns::with_schema(schema.iter().map(|(name, example)| (name.as_str(), (*example).into())));
        let mut rows = lock(&table.0);
        visits.visit_rows(|cells| {
            for ((_, column), &cell) in rows.columns.iter_mut().zip(cells) {
                match (&column, cell) {
                    (Column::Text(_), VisitCell::Number(number)) => {
                        column.push(Cell::Text(&format!("{number:?}")))
                    }
                    _ => column.push(cell.into()),
                }
            }
        });
        drop(rows);
        table
    }

    fn from_columns(columns: Vec<(String, Column)>) -> Columns {
        Columns(Arc::new(Mutex::new(Rows { columns, batches: Vec::new(), batched_row_count: 0 })))
    }

    /// Appends a row, which has one cell for each column.
    #[inline]
    pub fn push_row(&self, row: &[Cell<'_>]) {
        lock(&self.0).columns.iter_mut().zip(row).for_each(|((_, column), &cell)| column.push(cell));
    }

    /// Returns an `imminent.Table` of this data.
    pub fn into_table(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        py.import("imminent._table")?.call_method1("Table", (self,))
    }

    /// Returns all rows so far, in at least one batch.
    fn collect_batches(&self) -> PyResult<Vec<RecordBatch>> {
        let rows = &mut *lock(&self.0);
        let (pending_count, Rows { columns, batches, batched_row_count }) = (rows.count_pending(), rows);
        if batches.is_empty() || pending_count > 0 {
            *batched_row_count += pending_count;
            let arrays =
                columns.iter_mut().map(|(name, column)| (name.clone(), column.as_builder().finish(), true));
            batches.push(match arrays.len() {
                0 => RecordBatch::new_empty(arrow_schema::Schema::empty().into()),
                _ => RecordBatch::try_from_iter_with_nullable(arrays)
                    .map_err(|error| PyValueError::new_err(error.to_string()))?,
            });
        }
        Ok(batches.clone())
    }
}

#[pymethods]
impl Columns {
    #[new]
    fn new(columns: Vec<(String, Vec<Bound<'_, PyAny>>)>) -> PyResult<Columns> {
        let columns = columns.into_iter().map(|(name, values)| Ok((name, Column::extract(&values)?)));
        let table = Columns::from_columns(columns.collect::<PyResult<_>>()?);
        table.collect_batches().map(|_| table)
    }

    fn __len__(&self) -> usize {
        let mut rows = lock(&self.0);
        rows.batched_row_count + rows.count_pending()
    }

    fn list_names(&self) -> Vec<String> {
        lock(&self.0).columns.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Return a list for each column, or only for the column `name`, of its first `row_count` values.
    #[pyo3(signature = (row_count, name = None))]
    fn to_dict<'py>(
        &self,
        py: Python<'py>,
        row_count: usize,
        name: Option<&str>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (batches, dictionary) = (self.collect_batches()?, PyDict::new(py));
        let fields = batches[0].schema_ref().fields().iter().enumerate();
        for (index, field) in fields.filter(|(_, field)| name.is_none_or(|name| name == field.name())) {
            let list = PyList::empty(py);
            for array in batches.iter().map(|batch| batch.column(index)) {
                append_values(&list, &array.slice(0, array.len().min(row_count - list.len())))?;
            }
            dictionary.set_item(PyString::new(py, field.name()), list)?;
        }
        Ok(dictionary)
    }

    /// Return a capsule of Arrow's C stream interface.
    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = self.collect_batches()?;
        let schema = batches[0].schema();
        let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(
            batches.into_iter().map(Ok),
            schema,
        )));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }
}

fn append_values(list: &Bound<'_, PyList>, array: &ArrayRef) -> PyResult<()> {
    match array.data_type() {
        DataType::Float64 => {
            array.as_primitive::<Float64Type>().iter().try_for_each(|value| list.append(value))
        }
        DataType::Int64 => array.as_primitive::<Int64Type>().iter().try_for_each(|value| list.append(value)),
        DataType::UInt64 => {
            array.as_primitive::<UInt64Type>().iter().try_for_each(|value| list.append(value))
        }
        _ => array.as_string::<i64>().iter().try_for_each(|value| list.append(value)),
    }
}
