//! The test bench, on a processor and a tandem of two.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use imminent::Handle;
use imminent::prelude::*;
use imminent_analysis::check::Check;
use imminent_analysis::testing::Bench;

const SERVICE_TIME: Time = Time::whole(3);

#[derive(Debug, Ports)]
#[input(job: u32)]
#[output(done: u32)]
struct Processor {
    queue: VecDeque<u32>,
    remaining: Time,
}

fn create_processor() -> Processor {
    Processor { queue: VecDeque::new(), remaining: SERVICE_TIME }
}

impl Atomic for Processor {
    fn time_advance(&self) -> Time {
        if self.queue.is_empty() { Time::INFINITY } else { self.remaining }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.done.send(self.queue[0]);
    }

    fn internal(&mut self) {
        self.queue.pop_front();
        self.remaining = SERVICE_TIME;
    }

    fn external(&mut self, elapsed: Time, x: &Inputs<Self>) {
        if !self.queue.is_empty() {
            self.remaining -= elapsed;
        }
        self.queue.extend(x.job.iter().map(|&job| if job == 13 { fail!("invalid job") } else { job }));
    }

    fn test_inputs(&self, tests: &mut TestInputs<Self>) {
        tests.add("two jobs", tests.ports().job, 1);
        tests.add("two jobs", tests.ports().job, 2);
    }
}

#[derive(Ports)]
#[input(job: u32)]
#[output(done: u32)]
struct Tandem;

fn create_tandem() -> (Coupled<Tandem>, Handle<Processor>) {
    let mut tandem = Coupled::with_ports(Tandem);
    let (first, second) = (tandem.add("first", create_processor()), tandem.add("second", create_processor()));
    tandem.connect(tandem.ports().job, first.job);
    tandem.connect(first.done, second.job);
    tandem.connect(second.done, tandem.ports().done);
    tandem.test_input("a job", tandem.ports().job, 9);
    (tandem, second)
}

fn capture_panic_message(test: impl FnOnce(&mut Bench<Processor>)) -> String {
    let mut bench = Bench::new(create_processor());
    *catch_unwind(AssertUnwindSafe(|| test(&mut bench))).unwrap_err().downcast().unwrap()
}

#[test]
fn atomic_model_receives_input_after_elapsed_time() {
    let mut bench = Bench::new(create_processor());
    let cpu = bench.ports();
    bench.expect_passive().input(Time::whole(5), cpu.job, 1).expect_phase("active");
    bench.input(Time::whole(1), cpu.job, 2).expect_no_output().expect_time_advance(Time::whole(2));
    bench.step().expect_time(Time::whole(8)).expect_output(cpu.done, [1]);
    bench.expect_state(|cpu| cpu.queue.len(), 1);
    bench.wait(Time::whole(1)).expect_no_output().expect_time_advance(Time::whole(2));
}

#[test]
fn input_to_imminent_model_is_confluent() {
    let mut bench = Bench::new(create_processor());
    let cpu = bench.ports();
    bench.input(Time::ZERO, cpu.job, 1).wait(SERVICE_TIME).give(cpu.job, 2).give(cpu.job, 3).step();
    bench.expect_output(cpu.done, [1]).expect_state(|cpu| cpu.queue.clone(), [2, 3].into());
    assert_eq!(bench.simulation().transitions(), 2);
}

#[test]
fn coupled_model_runs_to_next_output() {
    let (tandem, second) = create_tandem();
    let mut bench = Bench::new(tandem);
    let ports = bench.ports();
    bench.test_input(Time::whole(1), "a job").step().expect_state_of(second, |cpu| cpu.queue.len(), 1);
    bench.next_output().expect_time(Time::whole(7)).expect_output(ports.done, [9]).expect_passive();
}

#[test]
fn test_inputs_with_one_name_arrive_together() {
    let mut bench = Bench::new(create_processor());
    bench.test_input(Time::ZERO, "two jobs").run_until(Time::whole(10));
    assert_eq!(bench.outputs(bench.ports().done), [(Time::whole(3), 1), (Time::whole(6), 2)]);
}

#[test]
fn failed_assertion_prints_trajectory() {
    let expected = "\
at time 4: expected the output on `done` to be [8], but it is [7]

trajectory:
         0  model initial: passive, Processor { queue: [], remaining: 3 }
         1  model.job <- 7
         1  model external: active until 4, Processor { queue: [7], remaining: 3 }
         4  model.done -> 7
         4  model internal: passive, Processor { queue: [], remaining: 3 }
";
    let message = capture_panic_message(|bench| {
        let cpu = bench.ports();
        bench.input(Time::whole(1), cpu.job, 7).step().expect_output(cpu.done, [8]);
    });
    assert_eq!(message, expected);
}

#[test]
fn model_errors_and_invalid_actions_panic() {
    let message = capture_panic_message(|bench| _ = bench.input(SERVICE_TIME, bench.ports().job, 13));
    assert!(message.contains("`external` at time 3: invalid job"));
    assert!(capture_panic_message(|bench| _ = bench.step()).contains("nothing is scheduled"));
    let message = capture_panic_message(|bench| _ = bench.test_input(SERVICE_TIME, "jobs"));
    assert!(message.contains("it has [\"two jobs\""));
}

#[test]
fn check_reports_time_of_bag_that_caused_divergence() {
    let report = Check::of_simulation(|settings| {
        let (tandem, _) = create_tandem();
        let ports = tandem.ports();
        let mut simulation = Simulation::with_settings(tandem, settings)?;
        for (time, job) in [(0, 1), (0, 1), (10, 2), (10, 3), (11, 4), (11, 4)] {
            simulation.inject(Time::whole(time), ports.job, job)?;
        }
        Ok(simulation)
    });
    let expected = "\
bag order: `first` depends on the order of the messages that reach it together at time 10
  at time 13 it sends 2 on `done`
  with another order it sends 3 on `done`
failed: 1 mistake in 17 transitions, up to time 25";
    assert_eq!(report.run().to_string(), expected);
}

#[test]
#[should_panic(expected = "at time 1: expected the output on `output` to be [0.6] ± 0.01, but it is [0.5]")]
fn numbers_are_compared_within_a_tolerance() {
    let mut bench = Bench::new(imminent_blocks::Sum::new(0.1 + 0.2));
    let sum = bench.ports();
    bench.step().expect_output_near(sum.output, [0.3], 1e-12);
    bench.input(Time::whole(1), sum.input, 0.2).step().expect_output_near(sum.output, [0.6], 0.01);
}
