//! Arrays whose elements communicate through a `NeighborhoodBuffer` instead of couplings.

use std::fmt;
use std::sync::Arc;

use imminent::Error;
use imminent::dynamic::{AnyMessage, ElementLabels, NeighborhoodBuffer, UntypedCoupled};
use imminent::prelude::*;

/// A ring in which each element is read by the next.
#[derive(Clone)]
struct Ring(Vec<u32>);

impl NeighborhoodBuffer for Ring {
    fn publish(&mut self, element: usize, message: &dyn AnyMessage) {
        self.0[element] = *message.downcast_ref().unwrap();
    }

    fn append_subscribers(&self, element: usize, subscribers: &mut Vec<u32>) {
        subscribers.push(((element + 1) % self.0.len()) as u32);
    }

    fn fork(&self) -> Box<dyn NeighborhoodBuffer> {
        Box::new(self.clone())
    }

    fn is_savable(&self) -> bool {
        true
    }

    fn get_published(&self, element: usize) -> Option<Box<dyn AnyMessage>> {
        Some(Box::new(self.0[element]))
    }
}

impl ElementLabels for Ring {
    fn write(&self, element: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({element})")
    }

    fn find(&self, label: &str) -> Option<usize> {
        label.trim_matches(['(', ')']).parse().ok()
    }
}

/// Outputs the previous element's output plus 1.
#[derive(Debug, Ports)]
#[output(output: u32)]
pub struct Incrementer {
    pub number: u32,
    delay: Time,
    has_pending_output: bool,
}

impl Atomic for Incrementer {
    fn time_advance(&self) -> Time {
        if self.has_pending_output { self.delay } else { Time::INFINITY }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(self.number);
    }

    fn internal(&mut self) {
        self.has_pending_output = false;
    }

    fn external(&mut self, _elapsed: Time, x: &Inputs<Self>) {
        let (Ring(published), index) = x.neighborhood_buffer().unwrap();
        (self.number, self.has_pending_output) =
            (published[(index + published.len() - 1) % published.len()] + 1, true);
    }
}

pub fn build_ring(size: usize, delay: Time) -> UntypedCoupled {
    let mut model = UntypedCoupled::from(Coupled::new());
    model.add("unconnected", crate::models::Counter::default());
    let (buffer, create_element) =
        (Ring(vec![0; size]), move |index| Incrementer { number: 0, delay, has_pending_output: index == 0 });
    model.add_neighborhood_array("ring", size, create_element, Arc::new(buffer.clone()), Box::new(buffer));
    model
}

#[test]
fn a_published_message_activates_its_subscribers() {
    let mut simulation = Simulation::new(build_ring(5, Time::whole(1))).unwrap();
    simulation.run_until(Time::whole(7)).unwrap();
    let number =
        |index| simulation.find(&format!("({index})")).unwrap().state::<Incrementer>().unwrap().number;
    assert_eq!([0, 1, 2, 3, 4].map(number), [5, 6, 7, 3, 4]);
    assert_eq!(simulation.transitions(), 14);
}

#[test]
fn subscribers_are_reachable() {
    let simulation = Simulation::new(build_ring(5, Time::whole(1))).unwrap();
    assert!(simulation.find_unreachable().iter().all(|component| component.path() == "unconnected"));
}

#[test]
fn a_zero_time_loop_through_a_neighborhood_buffer_is_found() {
    let mut settings = Settings::default();
    settings.limits.work_per_instant = 1000;
    let error = Simulation::with_settings(build_ring(2, Time::ZERO), settings).unwrap().run().unwrap_err();
    assert_eq!(error, Error::ZeroTimeLoop { time: Time::ZERO, components: vec!["(0)".into(), "(1)".into()] });
}
