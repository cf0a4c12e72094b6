//! Text values, which formulas carry in the payload of a NaN.

use std::collections::HashMap;
use std::fmt;
use std::sync::{LazyLock, PoisonError, RwLock};

/// A quiet NaN with a second bit set, which no arithmetic on numbers produces.
const TAG: u64 = 0x7ffc << 48;
const PAYLOAD_MASK: u64 = (1 << 50) - 1;

/// The text of each symbol, by its bits.
static TEXTS: LazyLock<RwLock<HashMap<u64, &'static str>>> = LazyLock::new(RwLock::default);

/// Interned text, such as the value of `'ambulance'`.
///
/// Its bits are a hash of the text, so they are the same in every process and release, and checkpoints may hold them.
///
/// ```
/// use imminent_formula::Symbol;
///
/// let mode = Symbol::try_new("ambulance")?;
/// assert_eq!(Symbol::from_f64(mode.to_f64()).map(Symbol::as_str), Some("ambulance"));
/// assert_eq!(Symbol::from_f64(f64::NAN), None);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(u64);

impl Symbol {
    /// The maximum number of distinct texts in a process. They are never freed.
    pub const MAX_COUNT: usize = 1_000_000;
    /// The maximum length of a text, in bytes.
    pub const MAX_LENGTH: usize = 256;

    /// Interns `text`.
    ///
    /// # Errors
    /// Fails beyond [`MAX_COUNT`](Self::MAX_COUNT) or [`MAX_LENGTH`](Self::MAX_LENGTH), or if another text has the same
    /// 50-bit hash.
    pub fn try_new(text: &str) -> Result<Symbol, String> {
        if text.len() > Symbol::MAX_LENGTH {
            return Err(format!("a text has {} bytes, and the limit is {}", text.len(), Symbol::MAX_LENGTH));
        }
        let symbol = Symbol(TAG | compute_hash(text) & PAYLOAD_MASK);
        match symbol.find_text().map_or_else(|| symbol.register(text), Ok)? {
            known if known == text => Ok(symbol),
            known => Err(format!("the texts '{known}' and '{text}' have the same hash; rename one of them")),
        }
    }

    fn register(self, text: &str) -> Result<&'static str, String> {
        let mut texts = TEXTS.write().unwrap_or_else(PoisonError::into_inner);
        if texts.len() >= Symbol::MAX_COUNT {
            return Err(format!("there are more than {} distinct texts", Symbol::MAX_COUNT));
        }
        Ok(texts.entry(self.0).or_insert_with(|| String::from(text).leak()))
    }

    fn find_text(self) -> Option<&'static str> {
        TEXTS.read().unwrap_or_else(PoisonError::into_inner).get(&self.0).copied()
    }

    /// Returns the text. It is U+FFFD for a symbol from [`from_f64`](Self::from_f64) that this process has not interned.
    pub fn as_str(self) -> &'static str {
        self.find_text().unwrap_or("\u{fffd}")
    }

    /// Returns the NaN that stands for this text in a formula.
    #[inline]
    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// Returns the text that `value` stands for, unless it is a number or an ordinary NaN.
    #[inline]
    pub fn from_f64(value: f64) -> Option<Symbol> {
        (value.to_bits() & !PAYLOAD_MASK == TAG).then(|| Symbol(value.to_bits()))
    }
}

/// FNV-1a, with the well-mixed high half folded into the low one. It must not change between releases.
fn compute_hash(text: &str) -> u64 {
    let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325, mix);
    hash ^ hash >> 32
}

/// Writes the text in single quotes, as in a formula.
impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.as_str().escape_debug())
    }
}
