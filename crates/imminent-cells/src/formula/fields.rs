//! The state of a cell whose rule consists of formulas.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const INLINE_COUNT: usize = 4;

/// A list of numbers with a fixed length. Unlike a `SmallVec`, a short one is cloned by a plain copy.
pub(super) enum Fields {
    Inline { count: u8, values: [f64; INLINE_COUNT] },
    Heap(Box<[f64]>),
}

impl Fields {
    /// Returns the field with `index`, which must exist.
    #[inline(always)]
    pub fn get(&self, index: usize) -> f64 {
        match self {
            Fields::Inline { values, .. } => values[index % INLINE_COUNT],
            Fields::Heap(values) => {
                std::hint::cold_path();
                values[index]
            }
        }
    }
}

impl Clone for Fields {
    #[inline(always)]
    fn clone(&self) -> Fields {
        match *self {
            Fields::Inline { count, values } => Fields::Inline { count, values },
            Fields::Heap(ref values) => Fields::Heap(values.clone()),
        }
    }

    #[inline(always)]
    fn clone_from(&mut self, source: &Fields) {
        match (self, source) {
            (Fields::Inline { count, values }, Fields::Inline { count: new_count, values: new_values }) => {
                (*count, *values) = (*new_count, *new_values);
            }
            (Fields::Heap(values), Fields::Heap(new_values)) => values.clone_from(new_values),
            (fields, _) => *fields = source.clone(),
        }
    }
}

impl Deref for Fields {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        match self {
            Fields::Inline { count, values } => &values[..usize::from(*count).min(INLINE_COUNT)],
            Fields::Heap(values) => values,
        }
    }
}

impl DerefMut for Fields {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        match self {
            Fields::Inline { count, values } => &mut values[..usize::from(*count).min(INLINE_COUNT)],
            Fields::Heap(values) => values,
        }
    }
}

impl FromIterator<f64> for Fields {
    fn from_iter<T: IntoIterator<Item = f64>>(numbers: T) -> Fields {
        let (numbers, mut values) = (Box::<[f64]>::from_iter(numbers), [0.0; INLINE_COUNT]);
        let Some(used) = values.get_mut(..numbers.len()) else { return Fields::Heap(numbers) };
        used.copy_from_slice(&numbers);
        Fields::Inline { count: numbers.len() as u8, values }
    }
}

impl PartialEq for Fields {
    #[inline]
    fn eq(&self, other: &Fields) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Fields, D::Error> {
        Vec::<f64>::deserialize(deserializer).map(Fields::from_iter)
    }
}
