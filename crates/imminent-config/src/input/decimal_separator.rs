//! Detects whether a file uses decimal points or decimal commas.

use std::borrow::Cow;

use super::error::{RowError, get_line_number, quote_cell};

/// The decimal separators that a file's numbers have used so far.
///
/// The column delimiter determines the expected separator. The other one is accepted too, unless it could be a
/// thousands separator in every number that contains it.
#[derive(Default)]
pub(crate) struct DecimalSeparator {
    pub expects_comma: bool,
    /// The offset and text of the first number with a point, and of the first with a comma.
    first: [Option<(usize, String)>; 2],
    is_alternative_confirmed: bool,
}

impl DecimalSeparator {
    /// If `cell` is a number, returns it with a decimal point and an ASCII minus sign. Otherwise returns it unchanged.
    #[inline]
    pub fn normalize_number<'a>(&mut self, cell: &'a str, offset: usize) -> Cow<'a, str> {
        let magnitude = cell.strip_prefix('\u{2212}').filter(|rest| rest.starts_with(char::is_numeric));
        if let Some(magnitude) = magnitude {
            return format!("-{}", self.normalize_number(magnitude, offset)).into();
        }
        let unsigned = cell.strip_prefix(['+', '-']).unwrap_or(cell).as_bytes();
        let (integer_part, rest) =
            unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let [separator @ (b'.' | b','), fraction @ ..] = rest else { return cell.into() };
        if !fraction.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'e' | b'E' | b'+' | b'-')) {
            return cell.into();
        }
        let is_comma = *separator == b',';
        self.first[usize::from(is_comma)].get_or_insert_with(|| (offset, cell.into()));
        if is_comma != self.expects_comma {
            let could_group = matches!(integer_part, [b'1'..=b'9', more @ ..] if more.len() < 3)
                && fraction.len() == 3
                && fraction.iter().all(u8::is_ascii_digit);
            self.is_alternative_confirmed |= !could_group;
        }
        if is_comma { cell.replace(',', ".").into() } else { cell.into() }
    }

    /// Returns an error if the numbers use inconsistent or ambiguous separators. Call it after the last number.
    pub fn find_ambiguity(&self, text: &str) -> Option<RowError> {
        let (offset, number) = self.first[usize::from(!self.expects_comma)].as_ref()?;
        let reason = match &self.first[usize::from(self.expects_comma)] {
            Some((other_offset, other)) => format!(
                "{} and {} on line {} have different decimal marks; use one, and no thousands separators",
                quote_cell(number),
                quote_cell(other),
                get_line_number(text, *other_offset)
            ),
            None if self.is_alternative_confirmed => return None,
            None => format!(
                "{} is ambiguous; write `{}` for an integer or `{number}0` for a decimal",
                quote_cell(number),
                number.replace(['.', ','], "")
            ),
        };
        Some((*offset, reason))
    }
}
