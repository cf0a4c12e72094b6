//! Splits text into tokens.

use crate::{Binary, Error, Number, Span, Symbol};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Token {
    Number(Number),
    Text(Symbol),
    Name,
    Operator(Binary),
    /// One of `( ) [ ] , !`
    Punctuation(char),
    End,
}

/// Longer symbols come before their prefixes.
const OPERATORS: [(&str, Binary); 14] = [
    ("<=", Binary::LessOrEqual),
    (">=", Binary::GreaterOrEqual),
    ("==", Binary::Equal),
    ("!=", Binary::NotEqual),
    ("&&", Binary::And),
    ("||", Binary::Or),
    ("<", Binary::Less),
    (">", Binary::Greater),
    ("+", Binary::Add),
    ("-", Binary::Subtract),
    ("*", Binary::Multiply),
    ("/", Binary::Divide),
    ("%", Binary::Remainder),
    ("^", Binary::Power),
];

/// Returns the first token at or after the byte offset `from`.
pub(crate) fn next_token(text: &str, from: usize) -> Result<(Token, Span), Error> {
    let rest = text[from..].trim_start();
    let start = text.len() - rest.len();
    let span = |length| start..start + length;
    let Some(first) = rest.chars().next() else { return Ok((Token::End, from..from)) };
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        let length = measure_number(rest);
        let number = rest[..length].parse().map_err(|error| Error { span: span(length), ..error })?;
        Ok((Token::Number(number), span(length)))
    } else if first.is_alphabetic() || first == '_' {
        Ok((Token::Name, span(measure_name(rest))))
    } else if matches!(first, '\'' | '"') {
        let create_error = || Error::new(&span(1), format!("this {first} is never closed"));
        let (content, _) = rest[1..].split_once(first).ok_or_else(create_error)?;
        let span = span(content.len() + 2);
        Ok((Token::Text(Symbol::try_new(content).map_err(|reason| Error::new(&span, reason))?), span))
    } else if rest.starts_with("**") {
        Err(Error::new(&span(2), "unexpected `**`").with_help("write `^` for a power"))
    } else if let Some((symbol, op)) = OPERATORS.iter().find(|(symbol, _)| rest.starts_with(symbol)) {
        Ok((Token::Operator(*op), span(symbol.len())))
    } else if "()[],!".contains(first) {
        Ok((Token::Punctuation(first), span(1)))
    } else {
        Err(create_character_error(first, &span(first.len_utf8())))
    }
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '.'
}

/// A name continues through an index that a dot follows, as in `line[n - 1].wait`. The scope interprets that index.
fn measure_name(text: &str) -> usize {
    let mut length = 0;
    loop {
        length += text[length..].find(|c| !is_name_character(c)).unwrap_or(text.len() - length);
        let index = text[length..].strip_prefix('[').and_then(|rest| Some(&rest[rest.find(['[', ']'])?..]));
        match index.and_then(|rest| rest.strip_prefix(']')).filter(|rest| rest.starts_with('.')) {
            Some(rest) => length = text.len() - rest.len(),
            None => return length,
        }
    }
}

/// Includes trailing letters, so that `2x` and `1.2.3` are each rejected as one token.
fn measure_number(text: &str) -> usize {
    let is_hex = text.starts_with("0x");
    let in_exponent = |at, c| matches!(c, '+' | '-') && !is_hex && text[..at].ends_with(['e', 'E']);
    text.char_indices()
        .find(|&(at, c)| !is_name_character(c) && !in_exponent(at, c))
        .map_or(text.len(), |(at, _)| at)
}

fn create_character_error(character: char, span: &Span) -> Error {
    let replacement = match character {
        '=' => Some("=="),
        '&' => Some("&&"),
        '|' => Some("||"),
        '−' | '–' => Some("-"),
        '×' | '·' => Some("*"),
        '÷' => Some("/"),
        '≤' => Some("<="),
        '≥' => Some(">="),
        '≠' => Some("!="),
        '‘' | '’' | '“' | '”' => Some("'"),
        '?' => Some("if(condition, then, otherwise)"),
        _ => None,
    };
    let error = Error::new(span, format!("unexpected character `{}`", character.escape_debug()));
    Error { help: replacement.map(|replacement| format!("write `{replacement}`")), ..error }
}
