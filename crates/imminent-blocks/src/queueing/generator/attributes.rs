//! The attributes that a generator assigns to its jobs.

use imminent::{Prng, Setup};
use imminent_config::values::{Attribute, Draw, EvaluationContext, Job, LetBindings};

/// The source of one attribute. A job is created before its output time. If that time changes, the attribute is
/// evaluated again with the same random numbers.
#[derive(Clone)]
pub(super) struct AttributeDraw {
    pub attribute: Attribute,
    draw: Draw,
    /// The state of the random stream before the pending job.
    pub saved_stream: Option<Prng>,
}

impl AttributeDraw {
    pub fn new(attribute: Attribute, draw: Draw) -> AttributeDraw {
        AttributeDraw { attribute, draw, saved_stream: None }
    }

    pub fn initialize(&mut self, setup: &Setup) {
        self.draw.initialize(setup, &format!("attributes.{}", self.attribute.name()));
        self.commit();
    }

    pub fn apply(&mut self, job: &mut Job, lets: &LetBindings) {
        if let (Some(stream), Some(saved_stream)) = (self.draw.prng_mut(), &self.saved_stream) {
            stream.clone_from(saved_stream);
        }
        let value =
            self.draw.sample_scalar(&lets.extend_context(EvaluationContext::new(job.created, Some(job))));
        job.set_scalar(self.attribute, value);
    }

    /// Saves the stream's state after the pending job is sent, so that the next job gets new random numbers.
    pub fn commit(&mut self) {
        self.saved_stream = self.draw.prng_mut().cloned();
    }
}

impl std::fmt::Debug for AttributeDraw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} = {:?}", self.attribute, self.draw)
    }
}
