//! The standard catalog.

use imminent::Message;
use imminent_config::catalog::Catalog;

use crate::*;

/// Extends [`Catalog`] with the blocks of this crate.
pub trait StandardCatalog {
    /// Returns a catalog of the blocks of this crate, and the message types `number`, `job`, `name` and `pair`.
    fn standard() -> Self;

    /// Registers `T` as the message type `name`, and makes `delay`, `display` and `schedule` available for it.
    #[must_use]
    fn with_message<T: Message>(self, name: &'static str) -> Self;
}

impl StandardCatalog for Catalog {
    fn standard() -> Catalog {
        let blocks = [
            Assign::block_type(),
            Differencer::block_type(),
            FireOnceNeuron::block_type(),
            Function::block_type(),
            Gate::block_type(),
            JobFrame::block_type(),
            JobGenerator::block_type(),
            Join::block_type(),
            LevelFrame::block_type(),
            Measure::block_type(),
            PulseGenerator::block_type(),
            RateEstimator::block_type(),
            RateGenerator::block_type(),
            Router::block_type(),
            Stop::block_type(),
            Stopwatch::block_type(),
            Sum::block_type(),
            Tally::block_type(),
            Threshold::block_type(),
            TimeAverage::block_type(),
            Timer::block_type(),
            Transducer::block_type(),
            Unbatch::block_type(),
        ];
        blocks
            .into_iter()
            .map(|block| block.sets_attributes(&[]))
            .chain([
                Batch::block_type().sets_attributes(&["batch_size"]),
                Resource::block_type().sets_attributes(&["held."]),
                Server::block_type().sets_attributes(&["remaining"]),
            ])
            .fold(Catalog::default(), Catalog::with_block)
            .with_message::<f64>("number")
            .with_message::<Job>("job")
            .with_message::<String>("name")
            .with_message::<[f64; 2]>("pair")
    }

    fn with_message<T: Message>(self, name: &'static str) -> Catalog {
        let blocks = [Delay::<T>::block_type(), Display::<T>::block_type(), Schedule::<T>::block_type()];
        self.with_message_type::<T>(name, blocks.map(|block| block.sets_attributes(&[])))
    }
}
