//! Dynamic structure: a platform starts an instance for a request if none is idle, and removes an instance that has
//! been idle for `keep_alive`. A new instance needs a cold start before its first request.

use std::collections::{BTreeMap, VecDeque};

use imminent::Template;
use imminent::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Ports)]
#[input(request: Job)]
#[output(response: Job)]
struct Platform;

/// Serves one request at a time, and then sends its `id` on `idle`.
#[derive(Debug, Ports, Serialize, Deserialize)]
#[input(request: Job)]
#[output(response: Job, idle: u64)]
#[checkpoint]
struct Instance {
    id: u64,
    cold_start: Time,
    service: Time,
    request: Option<Job>,
    served_count: u64,
}

impl Atomic for Instance {
    fn time_advance(&self) -> Time {
        match self.request {
            None => Time::INFINITY,
            Some(_) if self.served_count == 0 => self.cold_start + self.service,
            Some(_) => self.service,
        }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.response.send_all(self.request.clone());
        y.idle.send(self.id);
    }

    fn internal(&mut self) {
        (self.request, self.served_count) = (None, self.served_count + 1);
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.request = x.request.iter().next().cloned();
    }

    fn results(&self, _: Time, out: &mut Results) {
        out.report("served", self.served_count);
    }
}

/// Couples its output to one instance for each request.
#[derive(Debug, Ports, Serialize, Deserialize)]
#[input(request: Job, idle: u64)]
#[output(dispatch: Job)]
#[checkpoint]
struct Dispatcher {
    template: Template<u64, Instance>,
    keep_alive: Time,
    clock: Clock,
    requests: VecDeque<Job>,
    instances: BTreeMap<u64, Handle<Instance>>,
    next_id: u64,
    /// The time of removal and the `id` of each idle instance, in ascending order.
    idle: VecDeque<(Time, u64)>,
    /// The instance that `dispatch` is coupled to, and the request for it until that has been sent.
    target: Option<(Handle<Instance>, Option<Job>)>,
}

impl Atomic for Dispatcher {
    const CHANGES_STRUCTURE: bool = true;

    fn initialize(&mut self, setup: &mut Setup) {
        self.clock = setup.clock();
    }

    fn time_advance(&self) -> Time {
        match self.target {
            Some(_) => Time::ZERO,
            None => self.idle.front().map_or(Time::INFINITY, |&(removal, _)| removal - self.clock.now()),
        }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.dispatch.send_all(self.target.as_ref().and_then(|(_, request)| request.clone()));
    }

    fn internal(&mut self) {
        self.target.iter_mut().for_each(|(_, request)| *request = None);
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        self.requests.extend(x.request.iter().cloned());
        self.idle.extend(x.idle.iter().map(|&id| (x.now() + self.keep_alive, id)));
        self.idle.make_contiguous().sort_unstable();
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        let (own, platform) = (structure.own(), structure.ports::<Platform>());
        if let Some((instance, _)) = self.target.take_if(|(_, request)| request.is_none()) {
            structure.disconnect(own.dispatch, instance.request);
        }
        if self.target.is_none()
            && let Some(request) = self.requests.pop_front()
        {
            let instance = self.idle.pop_back().map(|(_, id)| self.instances[&id]).unwrap_or_else(|| {
                let instance = structure.add_from(self.template, self.next_id);
                structure.connect(instance.response, platform.response);
                structure.connect(instance.idle, own.idle);
                self.instances.insert(self.next_id, instance);
                self.next_id += 1;
                instance
            });
            structure.connect(own.dispatch, instance.request);
            self.target = Some((instance, Some(request)));
        }
        while let Some((_, id)) = self.idle.pop_front_if(|(removal, _)| *removal <= self.clock.now()) {
            self.instances.remove(&id).into_iter().for_each(|instance| structure.remove(instance));
        }
    }
}

fn build(parameters: &Parameters) -> Scenario {
    let (cold_start, service) =
        (parameters.time("cold_start", Time::whole(2)), parameters.time("service", Time::whole(1)));
    let mut platform = Coupled::with_ports(Platform).dynamic();
    let dispatcher = Dispatcher {
        template: platform.template("instance", move |&id| Instance {
            id,
            cold_start,
            service,
            request: None,
            served_count: 0,
        }),
        keep_alive: parameters.time("keep_alive", Time::whole(5)),
        clock: Clock::default(),
        requests: VecDeque::new(),
        instances: BTreeMap::new(),
        next_id: 0,
        idle: VecDeque::new(),
        target: None,
    };
    let dispatcher = platform.add("dispatcher", dispatcher);
    platform.connect(platform.ports().request, dispatcher.request);

    let mut model = Coupled::new();
    let intervals = Draw::formula("exponential(0.5)").expect("the formula is valid");
    let clients = model.add("clients", JobGenerator::every(intervals));
    let platform = model.add("platform", platform);
    let stats = model.add("stats", Transducer::new());
    model.connect(clients.output, platform.request);
    model.connect(clients.output, stats.arrived);
    model.connect(platform.response, stats.solved);
    Scenario::new(model).until(Time::whole(1000))
}

fn main() -> std::process::ExitCode {
    imminent::main(build)
}

#[cfg(test)]
mod tests {
    use imminent::experiment::Sweep;
    use imminent::realtime::{FakeClock, RealTime, Speed};
    use imminent::recipe::{Overrides, Recipe};
    use imminent::testing::Check;

    use super::*;

    const END: Time = Time::whole(200);

    fn start_simulation(settings: Settings) -> Result<Simulation, imminent::Error> {
        build.build(&Overrides::new()).unwrap().start(settings)
    }

    fn run_to_end(mut simulation: Simulation) -> Results {
        simulation.run_until(END).unwrap();
        simulation.results().unwrap()
    }

    #[test]
    fn the_instances_serve_each_request_once_also_those_that_were_removed() {
        let results = run_to_end(start_simulation(Settings::default()).unwrap());
        assert_eq!(results.number("platform.instance[*].served.sum"), results.number("stats.solved"));
        assert!(results.number("platform.instance[*].count") > Some(20.0));
    }

    #[test]
    fn every_request_has_a_cold_start_without_keep_alive() {
        let report = Sweep::new().vary("keep_alive", [0, 1000]).replications(2).run(&build).unwrap();
        let [cold, warm] =
            [0, 1].map(|index| report.estimate(&report.points()[index], "stats.turnaround").mean.unwrap());
        assert!(cold == 3.0 && (1.0..1.05).contains(&warm), "{cold} and {warm}");
    }

    #[test]
    fn the_model_passes_check() {
        Check::of_simulation(start_simulation).until(END).run().assert_passed();
    }

    #[test]
    fn real_time_gives_the_results_of_an_unpaced_run() {
        let [mut paced, unpaced] = [(); 2].map(|()| start_simulation(Settings::default()).unwrap());
        RealTime::with_clock(Speed::new(1.0).unwrap(), FakeClock::default()).run(&mut paced, END).unwrap();
        assert_eq!(paced.results().unwrap(), run_to_end(unpaced));
    }

    #[test]
    fn a_restored_run_gives_the_results_of_an_uninterrupted_one() {
        let [mut first, mut second] =
            [(); 2].map(|()| start_simulation(Settings::default().enable_checkpoints()).unwrap());
        first.run_until(Time::whole(77)).unwrap();
        second.restore(&first.save().unwrap()).unwrap();
        assert_eq!(run_to_end(second), run_to_end(first));
    }
}
