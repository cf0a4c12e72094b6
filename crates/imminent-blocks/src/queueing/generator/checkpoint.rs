//! The saved state of a job generator.

use imminent::checkpoint::{
    FixedParameters, Persist, StateError, StateFormat, StateReader, StateWriter, is_default,
};
use imminent::{Prng, Time};
use imminent_config::values::{Job, Period, SavedDraw, SavedLets};
use serde::{Deserialize, Serialize};

use super::JobGenerator;
use super::countdown::Countdown;
use super::inputs::WaitStart;

#[derive(Serialize, Deserialize)]
struct SavedGenerator {
    interval: SavedDraw,
    /// The time until the first job, if it has not been used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first: Option<Period>,
    /// The stream of each attribute, before the next job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attributes: Vec<Option<Prng>>,
    #[serde(default, skip_serializing_if = "SavedLets::is_empty")]
    lets: SavedLets,
    running: bool,
    countdown: Countdown,
    advance: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    was_restarted: bool,
    next_job: Job,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wait_start: Option<Box<WaitStart>>,
}

impl Persist for JobGenerator {
    fn get_format(&self) -> StateFormat {
        StateFormat::new("job_generator", 1).with_added_ports(1, 0)
    }

    fn list_fixed_parameters(&self, parameters: &mut FixedParameters) {
        // A changed interval applies to the next wait, which an infinite one never reaches.
        parameters.add("interval", &(self.interval.constant() == Some(f64::INFINITY)));
        parameters.add("first", &self.first);
        parameters.add("limit", &self.limit);
        parameters.add("running", &self.running);
        parameters.add("attributes", &Vec::from_iter(self.attributes.iter().map(|it| it.attribute.name())));
        self.lets.list_fixed_parameters(parameters);
    }

    fn save(&self, writer: StateWriter<'_>) -> Result<(), StateError> {
        writer.write(&SavedGenerator {
            interval: self.interval.save(),
            first: self.first,
            attributes: self.attributes.iter().map(|attribute| attribute.saved_stream.clone()).collect(),
            lets: self.lets.save(),
            running: self.running,
            countdown: self.countdown.clone(),
            advance: self.advance,
            was_restarted: self.was_restarted,
            next_job: self.next_job.clone(),
            wait_start: self.wait_start.clone(),
        })
    }

    fn restore(&mut self, reader: &mut StateReader<'_>) -> Result<(), StateError> {
        let saved: SavedGenerator = reader.read()?;
        self.interval.restore(saved.interval);
        self.lets.restore(saved.lets);
        self.countdown.restore(saved.countdown);
        for (attribute, stream) in self.attributes.iter_mut().zip(saved.attributes) {
            attribute.saved_stream = stream.or(attribute.saved_stream.take());
        }
        (self.first, self.running, self.was_restarted) = (saved.first, saved.running, saved.was_restarted);
        (self.advance, self.next_job, self.wait_start) = (saved.advance, saved.next_job, saved.wait_start);
        self.fast_path_limit = 0;
        // This gives the same attributes again, unless their formulas or their streams have changed.
        self.draw_attributes();
        Ok(())
    }
}
