//! Automatic checks for modeling errors, which need no expected values.

mod baseline;
mod couplings;
mod debug_text;
mod discarded;
mod lockstep;
mod probe;
mod report;
mod test_inputs;
mod ties;

use imminent_core::dynamic::{TestInput, UntypedCoupled};
use imminent_core::{BagOrder, Error, Settings, Simulation, StopReason, Time};

use baseline::BaselineRun;
pub use debug_text::excerpt_difference;
use lockstep::Difference;
pub use probe::{is_probing, report_finding};
pub use report::{Finding, FindingKind, Report};
pub use ties::{Tie, TieKind};

/// Reversal swaps every pair. Shuffles detect symmetric dependencies, such as selecting the middle of three messages.
const ALTERNATIVE_ORDERS: [BagOrder; 4] =
    [BagOrder::Reversed, BagOrder::Shuffled(1), BagOrder::Shuffled(2), BagOrder::Shuffled(3)];

/// Without an end time, a run stops after this many transitions, plus `BUDGET_PER_COMPONENT` for each component.
const TRANSITION_BUDGET: usize = 200_000;
const BUDGET_PER_COMPONENT: usize = 4;

type SimulationBuilder<'a> = Box<dyn Fn(Settings) -> Result<Simulation, Error> + 'a>;

/// Builds and runs a model several times and reports each [`Finding`], as `imminent check` does.
///
/// ```
/// # extern crate imminent_core as imminent;
/// # use imminent::prelude::*;
/// # use imminent_analysis::check::Check;
/// # #[derive(Debug, Ports)]
/// # struct Clock;
/// # impl Atomic for Clock { fn time_advance(&self) -> Time { Time::whole(1) } }
/// # fn shop() -> Coupled { let mut shop = Coupled::new(); shop.add("clock", Clock); shop }
/// Check::new(shop).until(Time::whole(1000)).run().assert_passed();
/// ```
pub struct Check<'a> {
    build: SimulationBuilder<'a>,
    settings: Settings,
    until: Time,
    lists_ties: bool,
}

impl<'a> Check<'a> {
    /// Creates a check of the coupled model that `model` returns.
    pub fn new<M: Into<UntypedCoupled>>(model: impl Fn() -> M + 'a) -> Self {
        Check::of_simulation(move |settings| Simulation::with_settings(model(), settings))
    }

    /// Creates a check of a model that needs input. `build` must use the given settings, and may inject messages.
    pub fn of_simulation(build: impl Fn(Settings) -> Result<Simulation, Error> + 'a) -> Self {
        Check {
            build: Box::new(build),
            settings: Settings::default(),
            until: Time::INFINITY,
            lists_ties: false,
        }
    }

    /// Sets the end time. By default a run ends when the model is passive, or after about 200,000 transitions.
    pub fn until(self, until: Time) -> Self {
        Check { until, ..self }
    }

    /// Sets the seed, the warm-up and the limits.
    pub fn settings(self, settings: Settings) -> Self {
        Check { settings, ..self }
    }

    /// Also lists the [`Tie`]s: where confluent transitions and bags of several senders occur.
    pub fn list_ties(self) -> Self {
        Check { lists_ties: true, ..self }
    }

    /// Runs all checks. If the model receives no external input, they are repeated for each declared test input.
    pub fn run(&self) -> Report {
        let mut report = Report::default();
        if let Err(error) = self.run_checks(&mut report) {
            report.findings.push(error.into());
        }
        report
    }

    fn run_checks(&self, report: &mut Report) -> Result<(), Error> {
        let run = self.create_run(BagOrder::Fixed, &[])?;
        report.unconnected = couplings::list_uncoupled_ports(&run);
        report.findings = couplings::find_unreachable(&run);
        let (test_inputs, has_inputs) =
            (test_inputs::collect_test_inputs(&run), !run.interface().inputs.ports().is_empty());
        if self.check_with_inputs(run, &[], report)? {
            return Ok(());
        }
        for inputs in &test_inputs {
            if !report.passed() {
                break;
            }
            self.check_with_inputs(self.create_run(BagOrder::Fixed, inputs)?, inputs, report)?;
            let name = &inputs[0].name;
            report.findings.iter_mut().for_each(|it| it.message += &format!("\nthe test input was `{name}`"));
            report.test_inputs.push(name.clone());
        }
        if report.transitions == 0 && report.passed() {
            report.findings.push(report_no_transition(has_inputs));
        } else if has_inputs && test_inputs.is_empty() {
            let warning = "the model's inputs got no message, so its response is unchecked; give `--inputs`";
            report.warnings.push(warning.into());
        }
        Ok(())
    }

    /// Runs all checks with one set of test inputs. Returns whether `first_run` received external input.
    fn check_with_inputs(
        &self,
        first_run: Simulation,
        inputs: &[TestInput],
        report: &mut Report,
    ) -> Result<bool, Error> {
        let ((last_time, has_external_input), mut findings) =
            probe::collect_findings(|| self.run_baseline(first_run, report));
        report.findings.append(&mut findings);
        if let Some(until) = last_time {
            let run = self.create_run(BagOrder::Fixed, inputs)?;
            report.findings.extend(discarded::find_discarded(run, until));
            report.findings.extend(self.compare_runs(inputs, until)?);
        }
        Ok(has_external_input)
    }

    fn compare_runs(&self, inputs: &[TestInput], until: Time) -> Result<Option<Finding>, Error> {
        let create = |order| self.create_run(order, inputs);
        let create_pair = |order| Ok::<_, Error>([create(BagOrder::Fixed)?, create(order)?]);
        // A dependence on bag order is only detectable if runs with the same order are identical.
        if let Some(difference) = lockstep::find_first_difference(create_pair(BagOrder::Fixed)?, until) {
            return Ok(Some(report_not_repeatable(difference)));
        }
        for order in ALTERNATIVE_ORDERS {
            if let Some(difference) = lockstep::find_first_difference(create_pair(order)?, until) {
                let runs = create_pair(order)?;
                let path = difference.component.as_ref();
                let time = path.and_then(|path| lockstep::find_divergence_time(runs, path, difference.time));
                return Ok(Some(report_order_dependence(difference, time)));
            }
        }
        Ok(None)
    }

    /// Executes the baseline run. Returns the last completed time, and whether the model received external input.
    fn run_baseline(&self, mut run: Simulation, report: &mut Report) -> (Option<Time>, bool) {
        let budget = TRANSITION_BUDGET + BUDGET_PER_COMPONENT * run.components().len();
        let mut baseline = BaselineRun::new((!self.until.is_finite()).then_some(budget));
        baseline.ties = self.lists_ties.then(Default::default);
        let mut result = run.run_until_with(self.until, &mut baseline);
        if result == Ok(StopReason::Paused) {
            // Completes the current instant, which may contain a zero-time loop.
            result = run.run_until_with(run.now(), &mut baseline);
            report.is_truncated |= result.is_ok() && run.next_time().is_finite();
        }
        report.time = report.time.max(run.now());
        report.transitions = report.transitions.max(run.transitions());
        report.findings.append(&mut baseline.findings);
        if let Some(recorder) = baseline.ties {
            report.ties.get_or_insert_default().extend(recorder.ties);
        }
        let last_time = match result.and_then(|_| run.results()) {
            Ok(results) => {
                report.add_warnings(results.warnings(), run.now());
                Some(run.now())
            }
            Err(error) => {
                report.findings.push(error.into());
                run.now().checked_sub(Time::TICK)
            }
        };
        (last_time, baseline.has_external_input)
    }

    /// Builds a simulation that receives `inputs` at time 0.
    fn create_run(&self, order: BagOrder, inputs: &[TestInput]) -> Result<Simulation, Error> {
        let mut run = (self.build)(self.settings.bag_order(order))?;
        inputs.iter().try_for_each(|input| run.inject_any(run.now(), input.port, &*input.message))?;
        Ok(run)
    }
}

fn report_no_transition(has_inputs: bool) -> Finding {
    let hint = match has_inputs {
        true => "give the model's inputs messages with `--inputs`, or declare test inputs",
        false => "raise `--until`, or give the model an event source, or `inputs` that `--inputs` can feed",
    };
    let message = format!("no component made a transition, so nothing was checked\n{hint}");
    Finding { kind: FindingKind::NoTransition, component: None, time: None, message }
}

fn format_component(component: Option<&String>) -> String {
    component.map_or("the model".into(), |path| format!("`{path}`"))
}

fn report_not_repeatable(difference: Difference) -> Finding {
    let Difference { component, time, descriptions: [first, second] } = difference;
    let [first, second] = debug_text::excerpt_difference(&first, &second);
    let message = format!(
        "{} differs at time {time} between two runs with the same seed\n\
         in one it {first}\nin the other it {second}\n\
         look for a global variable, the wall clock, the order of a hash map, or random numbers that are not from `setup.random()`",
        format_component(component.as_ref())
    );
    Finding { kind: FindingKind::NotRepeatable, component, time: Some(time), message }
}

fn report_order_dependence(difference: Difference, divergence_time: Option<Time>) -> Finding {
    let Difference { component, time, descriptions: [first, second] } = difference;
    let [first, second] = debug_text::excerpt_difference(&first, &second);
    let divergence_time = divergence_time.unwrap_or(time);
    let message = format!(
        "{} depends on the order of the messages that reach it together at time {divergence_time}\n\
         at time {time} it {first}\nwith another order it {second}",
        format_component(component.as_ref())
    );
    Finding { kind: FindingKind::BagOrder, component, time: Some(divergence_time), message }
}
