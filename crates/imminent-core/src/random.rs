//! Random streams that depend on the seed and a path alone.

use std::fmt::{self, Write};
use std::ops::{Deref, DerefMut};

pub use rand::RngExt;
use rand::SeedableRng;

use crate::fail;

/// The generator behind every stream. Its output is the same on every machine and in every release.
pub type Prng = rand_xoshiro::Xoshiro256PlusPlus;

/// A component's own random stream, from [`Setup::random`](crate::Setup::random).
///
/// It works with [`RngExt`] and with the distributions of the `rand_distr` crate. The default value is a placeholder
/// until `initialize`. Drawing from it fails the run, since that would ignore the seed.
#[derive(Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Random(Option<Prng>);

impl Random {
    /// Replaces the stream by one that depends on its current state and on `seed`. Restoring a checkpoint with new
    /// random streams has this effect on each stream that serde reads. A placeholder stays one.
    pub fn reseed(&mut self, seed: u64) {
        if let Some(prng) = &mut self.0 {
            let state = postcard::to_vec(prng).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
            let words = derive_stream_state(state.expect("a generator serializes as four words"), seed);
            *prng = Prng::from_seed(std::array::from_fn(|index| words[index / 8].to_le_bytes()[index % 8]));
        }
    }
}

impl From<Prng> for Random {
    #[inline]
    fn from(prng: Prng) -> Random {
        Random(Some(prng))
    }
}

impl From<Random> for Prng {
    #[inline]
    fn from(random: Random) -> Prng {
        random.0.unwrap_or_else(|| fail_unseeded())
    }
}

impl Deref for Random {
    type Target = Prng;

    #[inline]
    fn deref(&self) -> &Prng {
        self.0.as_ref().unwrap_or_else(|| fail_unseeded())
    }
}

impl DerefMut for Random {
    #[inline]
    fn deref_mut(&mut self) -> &mut Prng {
        self.0.as_mut().unwrap_or_else(|| fail_unseeded())
    }
}

#[cold]
fn fail_unseeded() -> ! {
    fail!("it drew from a `Random` that has no seed; set it to `setup.random()` in `initialize`")
}

/// The generator's state is omitted from traces.
impl fmt::Debug for Random {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Random")
    }
}

/// Creates the random streams of one component, as its [`Setup`](crate::Setup) does.
#[derive(Clone)]
pub struct StreamFactory {
    pub(crate) path_hash: PathHash,
    pub(crate) seed: u64,
    pub(crate) stream_count: u32,
}

impl StreamFactory {
    /// Returns the next stream of [`Setup::random`](crate::Setup::random).
    pub fn create_next(&mut self) -> Random {
        self.stream_count += 1;
        self.create_for(format_args!(".{}", self.stream_count))
    }

    /// Returns the stream of [`Setup::random_for`](crate::Setup::random_for).
    pub fn create_for(&self, purpose: impl fmt::Display) -> Random {
        // No path has two dots in a row.
        self.path_hash.then_text("..").then(purpose).stream(self.seed)
    }
}

/// The 128-bit FNV-1a hash of a path. It is extended incrementally, so its cost does not depend on the depth.
#[derive(Clone, Copy)]
pub(crate) struct PathHash(u128);

impl PathHash {
    pub const EMPTY: PathHash = PathHash(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d);
    const PRIME: u128 = (1 << 88) + 0x13b;

    pub fn then(mut self, text: impl fmt::Display) -> PathHash {
        write!(self, "{text}").expect("hashing cannot fail");
        self
    }

    /// Returns the same as `then`, and is faster.
    #[inline]
    pub fn then_text(self, text: &str) -> PathHash {
        PathHash(text.bytes().fold(self.0, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(Self::PRIME)))
    }

    pub fn value(self) -> u128 {
        self.0
    }

    pub fn stream(self, seed: u64) -> Random {
        let mut scrambled = Prng::seed_from_u64(seed);
        let mut state = [0; 32];
        let (high, low) = ((self.0 >> 64) as u64, self.0 as u64);
        for word in state.as_chunks_mut::<8>().0 {
            let mixed = split_mix(split_mix(scrambled.random::<u64>() ^ high) ^ low);
            *word = mixed.to_le_bytes();
        }
        Prng::from_seed(state).into()
    }
}

/// Returns the state of a new stream, which depends on the `state` of another and on `seed`.
pub(crate) fn derive_stream_state(state: [u64; 4], seed: u64) -> [u64; 4] {
    let mut scrambled = Prng::seed_from_u64(seed);
    [(); 4].map(|()| state.into_iter().fold(scrambled.random(), |hash: u64, word| split_mix(hash ^ word)))
}

pub(crate) fn split_mix(value: u64) -> u64 {
    rand_xoshiro::SplitMix64::seed_from_u64(value).random()
}

impl Write for PathHash {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        *self = self.then_text(text);
        Ok(())
    }
}
