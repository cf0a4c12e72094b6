//! Parses and formats numbers without converting them to floats.

use std::fmt;
use std::str::FromStr;

use super::{Number, Ratio};
use crate::Error;

/// Parses a number in the syntax of TOML or of formulas: `-1_000`, `1e-12`, `.5`, `0xff`, `inf`.
impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let create_error = |cause| Error::new(&(0..text.len()), format!("`{text}` is {cause}"));
        let stripped = text.replace('_', "");
        for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
            if let Some(Ok(integer)) =
                stripped.strip_prefix(prefix).map(|remainder| u64::from_str_radix(remainder, radix))
            {
                return Ok(Ratio::from_integer(integer.into()).into());
            }
        }
        let unsigned = stripped.strip_prefix(['+', '-']).unwrap_or(&stripped);
        let is_decimal = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let float = stripped.parse::<f64>().ok().filter(|_| is_decimal || unsigned == "inf");
        let float = float.ok_or_else(|| create_error("not a number"))?;
        match is_decimal.then(|| parse_exact_decimal(unsigned)).flatten() {
            Some(ratio) => Ok(if float < 0.0 { ratio.negated() } else { ratio }.into()),
            None if is_decimal && float.is_infinite() => Err(create_error("too large for a number")),
            None if float == 0.0 => Err(create_error("too close to zero for a number")),
            None => Ok(float.into()),
        }
    }
}

fn parse_exact_decimal(text: &str) -> Option<Ratio> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(Ratio::from_integer(0));
    }
    let exponent =
        i128::from(exponent.parse::<i64>().ok()?) + integer.len() as i128 - significant.len() as i128;
    Ratio::from_integer(significant.parse().ok()?)
        .multiply(Ratio::from_integer(10).power(Ratio::from_integer(exponent))?)
}

/// Writes every digit of an exact decimal, and otherwise the shortest text of the nearest float.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_f64();
        match self.ratio().and_then(|(num, den)| format_decimal(num, den)) {
            Some(text) => f.pad(&text),
            None if value == 0.0 || (1e-6..1e16).contains(&value.abs()) => f.pad(&value.to_string()),
            None => f.pad(&format!("{value:e}")),
        }
    }
}

fn format_decimal(num: i128, den: i128) -> Option<String> {
    let decimal_digits =
        (0..=i128::MAX.ilog10()).find(|&decimal_digits| 10_i128.pow(decimal_digits) % den == 0)?;
    let sign = if num < 0 { "-" } else { "" };
    let (integer, fraction) = (num.abs() / den, num.abs() % den * (10_i128.pow(decimal_digits) / den));
    Some(match decimal_digits as usize {
        0 => format!("{sign}{integer}"),
        decimal_digits => format!("{sign}{integer}.{fraction:0decimal_digits$}"),
    })
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
