//! Builds the text of `Debug` without a formatter, for the states that a trace writes in every step.

use core::fmt::NumBuffer;
use std::fmt::{self, Write};

use imminent::Time;

use super::Scalar;

/// A value that can append its `Debug` text to a string.
pub trait DebugText {
    /// Appends the text.
    fn push_debug(&self, text: &mut String);

    /// Returns the text.
    fn to_debug_text(&self) -> String {
        let mut text = String::with_capacity(192);
        self.push_debug(&mut text);
        text
    }
}

/// Appends the text that [`fmt::DebugStruct`] would write. It needs at least one field.
pub struct StructText<'a> {
    text: &'a mut String,
    separator: &'static str,
}

impl<'a> StructText<'a> {
    /// Starts the struct called `name`.
    #[inline(always)]
    pub fn new(text: &'a mut String, name: &str) -> StructText<'a> {
        text.push_str(name);
        StructText { text, separator: " { " }
    }

    /// Appends a field.
    #[inline(always)]
    #[must_use]
    pub fn add_field(self, name: &str, value: &impl DebugText) -> StructText<'a> {
        self.add_field_with(name, |text| value.push_debug(text))
    }

    /// Appends a field whose value `push_value` appends.
    #[inline(always)]
    #[must_use]
    pub fn add_field_with(self, name: &str, push_value: impl FnOnce(&mut String)) -> StructText<'a> {
        self.text.push_str(self.separator);
        self.text.push_str(name);
        self.text.push_str(": ");
        push_value(self.text);
        StructText { text: self.text, separator: ", " }
    }

    /// Ends the struct.
    #[inline(always)]
    pub fn finish(self) {
        self.text.push_str(" }");
    }
}

impl DebugText for fmt::Arguments<'_> {
    fn push_debug(&self, text: &mut String) {
        text.write_fmt(*self).expect("writing to a `String` cannot fail");
    }
}

impl DebugText for u64 {
    fn push_debug(&self, text: &mut String) {
        match *self {
            digit @ ..10 => text.push(char::from(b'0' + digit as u8)),
            number => text.push_str(number.format_into(&mut NumBuffer::new())),
        }
    }
}

impl DebugText for bool {
    #[inline]
    fn push_debug(&self, text: &mut String) {
        text.push_str(if *self { "true" } else { "false" });
    }
}

impl DebugText for Time {
    fn push_debug(&self, text: &mut String) {
        self.push_decimal(
            #[inline(always)]
            |piece| text.push_str(piece),
        );
    }
}

impl DebugText for Scalar {
    fn push_debug(&self, text: &mut String) {
        let whole = self.to_formula_value() as u32;
        if f64::from(whole).to_bits() == self.to_formula_value().to_bits() {
            u64::from(whole).push_debug(text);
            text.push_str(".0");
        } else {
            format_args!("{self:?}").push_debug(text);
        }
    }
}
