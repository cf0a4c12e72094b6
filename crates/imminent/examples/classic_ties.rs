//! Classic DEVS: each job arrives just as the previous one is done, and the processor has no queue. So `select`
//! decides whether it serves every job or every second one.

use imminent::prelude::*;
use serde::{Deserialize, Serialize};

const PERIOD: Time = Time::whole(2);

/// Ignores a job that arrives while it is busy.
#[derive(Debug, Default, Ports, Serialize, Deserialize)]
#[input(job: Job)]
#[output(done: Job)]
#[checkpoint]
struct Processor {
    job: Option<Job>,
    remaining: Time,
}

impl Atomic for Processor {
    fn time_advance(&self) -> Time {
        if self.job.is_some() { self.remaining } else { Time::INFINITY }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.done.send_all(self.job.clone());
    }

    fn internal(&mut self) {
        self.job = None;
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        if self.job.is_some() {
            self.remaining -= elapsed;
        } else {
            (self.job, self.remaining) = (x.job.iter().next().cloned(), PERIOD);
        }
    }
}

fn build(parameters: &Parameters) -> Scenario {
    let mut model = Coupled::new();
    let source = model.add("source", JobGenerator::every(PERIOD));
    let cpu = model.add("cpu", Processor::default());
    let stats = model.add("stats", Transducer::new());
    model.connect(source.output, cpu.job);
    model.connect(source.output, stats.arrived);
    model.connect(cpu.done, stats.solved);
    // Without `select`, the component that was added first is selected.
    if parameters.count("cpu_first", 1) > 0 {
        model.select(move |imminent| imminent.iter().position(|candidate| candidate.is(cpu)).unwrap_or(0));
    }
    Scenario::new(model).classic().until(Time::whole(202))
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

    const END: Time = Time::whole(202);

    fn start_simulation(settings: Settings) -> Result<Simulation, imminent::Error> {
        build.build(&Overrides::new()).unwrap().start(settings)
    }

    fn count_solved(simulation: &Simulation) -> Option<f64> {
        simulation.results().unwrap().number("stats.solved")
    }

    #[test]
    fn select_decides_whether_every_second_job_is_lost() {
        let report = Sweep::new().vary("cpu_first", 0..=1).replications(1).run(&build).unwrap();
        let solved = [0, 1].map(|index| report.estimate(&report.points()[index], "stats.solved").mean);
        assert_eq!(solved, [Some(50.0), Some(100.0)]);
    }

    #[test]
    fn the_model_passes_check() {
        Check::of_simulation(start_simulation).until(END).run().assert_passed();
    }

    #[test]
    fn it_runs_in_real_time() {
        let mut simulation = start_simulation(Settings::default()).unwrap();
        RealTime::with_clock(Speed::new(1.0).unwrap(), FakeClock::default())
            .run(&mut simulation, END)
            .unwrap();
        assert_eq!(count_solved(&simulation), Some(100.0));
    }

    #[test]
    fn a_checkpoint_between_two_tied_steps_loses_neither() {
        let [mut first, mut second] =
            [(); 2].map(|()| start_simulation(Settings::default().enable_checkpoints()).unwrap());
        assert_eq!([first.step(), first.step()], [2, 4].map(|time| Ok(Some(Time::whole(time)))));
        second.restore(&first.save().unwrap()).unwrap();
        second.run_until(END).unwrap();
        assert_eq!(count_solved(&second), Some(100.0));
    }
}
