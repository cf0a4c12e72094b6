//! The trait that users implement, and the view of a cell that it receives.

use imminent::{Message, Prng, Random, Time};
use rand::SeedableRng;

use super::SentView;
use crate::layout::{CellPosition, Link};

/// A type that can be a cell's state. Derive `Clone`, `Debug`, `PartialEq`, `Serialize` and `Deserialize`.
pub trait State: Message + PartialEq {}

impl<S: Message + PartialEq> State for S {}

/// Defines the behavior of the cells of one kind. `I` is their input from ordinary models. The [crate] has an example.
///
/// For several types of cell in one space, use an enum or `Arc<dyn Rule<State = …>>`.
#[allow(unused_variables)]
pub trait Rule<I = f64>: Send + Sync + 'static {
    /// The state that each cell stores and sends to its neighbors.
    type State: State;

    /// Returns the next state. It is called whenever a neighbor's state or an input arrives.
    fn next(&self, cell: &mut Cell<'_, Self::State, I>) -> Self::State;

    /// Returns the delay from a state change to its output. `cell` has the new state. The default is 1.
    #[inline]
    fn delay(&self, cell: &mut Cell<'_, Self::State, I>) -> Time {
        Time::whole(1)
    }

    /// Modifies a cell's initial `state`, which is a copy of its kind's. The default does nothing.
    #[inline]
    fn initialize(&self, state: &mut Self::State, position: CellPosition<'_>, random: &mut Random) {}
}

impl<I, R: Rule<I> + ?Sized> Rule<I> for std::sync::Arc<R> {
    type State = R::State;

    #[inline]
    fn next(&self, cell: &mut Cell<'_, R::State, I>) -> R::State {
        R::next(self, cell)
    }

    #[inline]
    fn delay(&self, cell: &mut Cell<'_, R::State, I>) -> Time {
        R::delay(self, cell)
    }

    fn initialize(&self, state: &mut R::State, position: CellPosition<'_>, random: &mut Random) {
        R::initialize(self, state, position, random);
    }
}

/// The view of a cell that its [`Rule`] receives.
pub struct Cell<'a, S, I = f64> {
    /// The cell's current state, which may not have been sent yet.
    pub state: &'a S,
    /// The cell's position.
    pub position: CellPosition<'a>,
    /// The simulation time.
    pub now: Time,
    pub(crate) links: &'a [Link],
    pub(crate) sent: SentView<'a, S>,
    pub(crate) inputs: &'a [(&'a str, &'a I)],
    pub(crate) key: &'a mut u32,
}

impl<'a, S: Clone, I> Cell<'a, S, I> {
    /// Returns the neighbors in a fixed order. A range includes the cell itself, with its last sent state.
    #[inline(always)]
    pub fn neighbors(&self) -> impl ExactSizeIterator<Item = Neighbor<'a, S>> + Clone + use<'a, S, I> {
        let (position, sent) = (self.position, self.sent);
        self.links.iter().map(move |link| Neighbor::new(position, link, sent))
    }

    pub(crate) fn get_neighbor(&self, link: &'a Link) -> Neighbor<'a, S> {
        Neighbor::new(self.position, link, self.sent)
    }

    /// Returns the state of the neighbor at `offset`, or `None` if that is past an edge or outside the neighborhood.
    #[inline]
    pub fn at(&self, offset: impl AsRef<[i64]>) -> Option<&'a S> {
        Some(self.find_neighbor(self.position.layout.find_offset_id(offset.as_ref())?)?.state)
    }

    #[inline]
    pub(crate) fn find_neighbor(&self, offset_id: u32) -> Option<Neighbor<'a, S>> {
        self.links.iter().find(|link| link.offset == offset_id).map(|link| self.get_neighbor(link))
    }

    /// Returns the messages from ordinary models that have just arrived on the cell's input `port`.
    pub fn inputs(&self, port: &str) -> impl Iterator<Item = &'a I> {
        self.inputs.iter().filter(move |(name, _)| *name == port).map(|(_, message)| *message)
    }

    /// Returns a new random stream, which depends only on the seed, the cell's path and its own history.
    pub fn random(&mut self) -> Random {
        *self.key = self.key.wrapping_add(1);
        derive_random(*self.key, self.position.index, self.now).into()
    }
}

/// Returns a cell's random stream. A stream takes 32 bytes, so a cell stores only a `key`, which changes with each use.
#[inline]
pub(crate) fn derive_random(key: u32, cell: usize, now: Time) -> Prng {
    let identity = u64::from(key) << 32 | cell as u64;
    Prng::seed_from_u64(rand::Rng::next_u64(&mut Prng::seed_from_u64(identity)) ^ now.ticks())
}

/// One neighbor of a [`Cell`].
pub struct Neighbor<'a, S> {
    /// The neighbor's last sent state.
    pub state: &'a S,
    /// The neighbor's weight.
    pub vicinity: f64,
    /// The neighbor's position.
    pub position: CellPosition<'a>,
    link: &'a Link,
}

impl<'a, S> Neighbor<'a, S> {
    #[inline(always)]
    fn new(CellPosition { layout, index }: CellPosition<'a>, link: &'a Link, sent: SentView<'a, S>) -> Self
    where
        S: Clone,
    {
        let index = index.wrapping_add_signed(link.step as isize);
        let state = sent.get_sent(index);
        Neighbor { state, vicinity: link.weight, position: CellPosition { layout, index }, link }
    }

    /// Returns the offset to the neighbor, the shortest on a wrapped grid, or `None` for an absolute or named neighbor.
    pub fn offset(&self) -> Option<&'a [i64]> {
        self.position.layout.offset(self.link)
    }

    /// Returns the value `name` of the vicinity, if [`Neighborhood::detail`](crate::Neighborhood::detail) has set one.
    pub fn detail(&self, name: &str) -> Option<f64> {
        self.position.layout.detail(self.link, name)
    }
}
