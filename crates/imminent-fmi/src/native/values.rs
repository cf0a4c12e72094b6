//! Gets and sets variables, and converts between their types and `f64`.

use std::ffi::{c_int, c_void};

use super::instance::{Instance, Result, convert_string};
use super::library::Accessor;
use crate::description::{NumberType, Version};

const GET: usize = 0;
const SET: usize = 1;

/// Evaluates `$body` with `$type` as the C type of a [`NumberType`].
macro_rules! with_c_type {
    ($number_type:expr, $version:expr, $type:ident => $body:expr) => {
        with_c_type!(@match ($number_type, $version), $type, $body,
            (NumberType::Float32, _) => f32,
            (NumberType::Float64, _) => f64,
            (NumberType::Int8, _) => i8,
            (NumberType::UInt8, _) | (NumberType::Boolean, Version::Fmi3) => u8,
            (NumberType::Int16, _) => i16,
            (NumberType::UInt16, _) => u16,
            (NumberType::Int32, _) | (NumberType::Boolean, Version::Fmi2) => c_int,
            (NumberType::UInt32, _) => u32,
            (NumberType::Int64, _) => i64,
            (NumberType::UInt64, _) => u64)
    };
    (@match $key:expr, $type:ident, $body:expr, $($pattern:pat => $c_type:ty),*) => {
        match $key {
            $($pattern => {
                type $type = $c_type;
                $body
            })*
        }
    };
}

impl Instance {
    /// Reads all elements of one variable. `values` must have exactly as many.
    #[allow(clippy::unnecessary_cast, reason = "the macro repeats the cast for each type")]
    pub fn get_numbers(&self, number_type: NumberType, reference: u32, values: &mut [f64]) -> Result {
        let accessor = &self.library.accessors[number_type as usize][GET];
        if number_type == NumberType::Float64 {
            // SAFETY: The type is that of the accessor.
            return unsafe { self.call_accessor(accessor, reference, values) };
        }
        with_c_type!(number_type, self.library.version, CType => {
            let mut buffer = vec![CType::default(); values.len()];
            // SAFETY: The type is that of the accessor.
            unsafe { self.call_accessor(accessor, reference, &mut buffer) }?;
            values.iter_mut().zip(buffer).for_each(|(value, raw)| *value = raw as f64);
        });
        if number_type == NumberType::Boolean {
            values.iter_mut().for_each(|value| *value = f64::from(*value != 0.0));
        }
        Ok(())
    }

    /// Writes all elements of one variable. Every number other than zero is true.
    pub fn set_numbers(&self, number_type: NumberType, reference: u32, values: &[f64]) -> Result {
        let accessor = &self.library.accessors[number_type as usize][SET];
        let is_boolean = number_type == NumberType::Boolean;
        let values = values.iter().map(|&value| if is_boolean { f64::from(value != 0.0) } else { value });
        with_c_type!(number_type, self.library.version, CType => {
            let mut buffer = Vec::from_iter(values.map(|value| value as CType));
            // SAFETY: The type is that of the accessor.
            unsafe { self.call_accessor(accessor, reference, &mut buffer) }
        })
    }

    pub fn set_string(&self, reference: u32, value: &str) -> Result {
        let (accessor, value) =
            (&self.library.accessors[NumberType::NAMES.len()][SET], convert_string(value)?);
        // SAFETY: The accessor takes C strings, and copies them.
        unsafe { self.call_accessor(accessor, reference, &mut [value.as_ptr()]) }
    }

    /// # Safety
    /// `T` must be the type of the values of `accessor`.
    unsafe fn call_accessor<T>(&self, accessor: &Accessor, reference: u32, values: &mut [T]) -> Result {
        let (handle, count, pointer) =
            (self.get_handle()?, values.len(), values.as_mut_ptr().cast::<c_void>());
        match accessor {
            _ if count == 0 => Ok(()),
            Accessor::Fmi2(function) => {
                // SAFETY: FMI 2.0 accesses one value for each reference, and `values` is not empty.
                let status = unsafe { function.get_pointer()?(handle, &reference, 1, pointer) };
                self.check_status(&function.name, status)
            }
            Accessor::Fmi3(function) => {
                // SAFETY: `values` has `count` elements.
                let status = unsafe { function.get_pointer()?(handle, &reference, 1, pointer, count) };
                self.check_status(&function.name, status)
            }
        }
    }
}
