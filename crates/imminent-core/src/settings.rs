//! The options of a run, as opposed to those of its model.

use crate::time::Time;

/// The options of a run.
///
/// ```
/// # use imminent_core::prelude::*;
/// let settings = Settings::default().seed(7).warm_up(Time::whole(500));
/// let simulation = Simulation::with_settings(Coupled::new(), settings)?;
/// # Ok::<(), imminent_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// Together with a component's path, this determines its random stream. The default is 1.
    pub seed: u64,
    /// The time at which statistics start.
    pub warm_up: Time,
    /// The limits on the model's size and activity.
    pub limits: Limits,
    /// The order within each bag.
    pub bag_order: BagOrder,
    /// Whether plots record their input. The default is `false`.
    pub records_plots: bool,
    /// Whether the simulation can be saved and restored. The default is `false`.
    pub checkpoints_enabled: bool,
    /// Whether the run has the semantics of Classic DEVS. The default is `false`.
    pub is_classic: bool,
    /// Whether jobs record their waits and their visits to blocks. The default is `false`.
    pub tracks_visits: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            seed: 1,
            warm_up: Time::ZERO,
            limits: Limits::default(),
            bag_order: BagOrder::Fixed,
            records_plots: false,
            checkpoints_enabled: false,
            is_classic: false,
            tracks_visits: false,
        }
    }
}

impl Settings {
    /// Returns the default settings for a Classic DEVS model.
    ///
    /// One imminent component makes a transition in each step, as [`Coupled::select`](crate::Coupled::select) decides.
    /// A receiver applies `external` even if it is imminent, so `confluent` is never called. The run is sequential.
    pub fn classic() -> Settings {
        Settings { is_classic: true, ..Settings::default() }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Settings {
        Settings { seed, ..self }
    }

    /// Sets when statistics start.
    pub fn warm_up(self, warm_up: Time) -> Settings {
        Settings { warm_up, ..self }
    }

    /// Makes plots record their input.
    pub fn record_plots(self) -> Settings {
        Settings { records_plots: true, ..self }
    }

    /// Lets the simulation be [saved](crate::Simulation::save) and restored. Building it then records its parameters,
    /// and fails if a component cannot be saved.
    pub fn enable_checkpoints(self) -> Settings {
        Settings { checkpoints_enabled: true, ..self }
    }

    /// Makes jobs record their waits and their visits to blocks, which `job.last_wait`, `job.total_wait` and visit
    /// records need. A model file that reads a wait sets this itself.
    pub fn track_visits(self) -> Settings {
        Settings { tracks_visits: true, ..self }
    }

    /// Sets the limits.
    pub fn limits(self, limits: Limits) -> Settings {
        Settings { limits, ..self }
    }

    /// Sets the order within each bag.
    pub fn bag_order(self, bag_order: BagOrder) -> Settings {
        Settings { bag_order, ..self }
    }
}

/// The limits on a model's size and activity. To raise one, change that field of the default.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Atomic and coupled components in all.
    pub components: usize,
    /// Couplings in all, and likewise output ports.
    pub couplings: usize,
    /// Outputs and deliveries at one time, and 2 for each step, on top of 16 for each component and route.
    ///
    /// Beyond it, the run fails only if the active components form a loop, so a cascade of any size passes.
    pub work_per_instant: usize,
    /// Messages sent in one step, on top of 4 for each component.
    ///
    /// A quarter of it limits the messages in transit, including delayed ones, while their number grows exponentially.
    pub messages_per_step: usize,
    /// Deliveries in one step. A message with ten receivers makes ten.
    pub deliveries_per_step: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            components: 100_000_000,
            couplings: 500_000_000,
            work_per_instant: 10_000_000,
            messages_per_step: 16_000_000,
            deliveries_per_step: 200_000_000,
        }
    }
}

/// The order within a bag. In DEVS a bag has none, so the others serve to find models that rely on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BagOrder {
    /// Input from outside first, and then by the sender's depth-first position and the order of sending.
    Fixed,
    /// The opposite of the fixed order.
    Reversed,
    /// Shuffled, with this seed.
    Shuffled(u64),
}
