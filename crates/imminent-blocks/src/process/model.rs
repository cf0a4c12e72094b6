//! The atomic model that hosts processes.

use std::fmt;

use imminent::derive::{BagFactory, Declaration, SenderFactory};
use imminent::dynamic::{ChildId, Elements, Interface, SilentSteps, UntypedCoupled};
use imminent::prelude::*;

use super::engine::{Engine, enter};
use super::executor::run_processes;
use super::ports::{PortBuffers, deliver_message};
use super::{Context, report};

/// An atomic model whose behavior is a set of processes. `P` declares its ports, as it does for a [`Coupled`].
///
/// Its first process, `main`, starts with the component. Each transition runs processes until none can proceed.
pub struct ProcessModel<P: Ports = ()> {
    ports: P,
    /// It is `None` once the model has been initialized.
    main: Option<Box<dyn Main>>,
    /// It is `None` before initialization.
    engine: Option<Box<Engine>>,
    lookahead: Time,
    /// The time of the next internal event.
    next_time: Time,
    advance: Time,
    /// Whether the next step waits for the end of the instant, and expires timeouts.
    is_deferred: bool,
}

/// Creates the first process.
trait Main: Send {
    fn spawn(self: Box<Self>, context: Context, own_id: ChildId);
    fn clone_boxed(&self) -> Box<dyn Main>;
}

impl<F: FnOnce(Context, ChildId) + Clone + Send + 'static> Main for F {
    fn spawn(self: Box<Self>, context: Context, own_id: ChildId) {
        self(context, own_id);
    }

    fn clone_boxed(&self) -> Box<dyn Main> {
        Box::new(self.clone())
    }
}

impl ProcessModel {
    /// Creates a model without ports, whose first process is `main`.
    pub fn new<F>(main: impl FnOnce(Context) -> F + Clone + Send + 'static) -> ProcessModel
    where
        F: Future<Output = ()> + Send + 'static,
    {
        ProcessModel::with_ports((), |context, ()| main(context))
    }
}

impl<P: Ports> ProcessModel<P> {
    /// Creates a model with the ports of `ports`. `main` gets them for [`Context::send`] and [`Context::receive`].
    pub fn with_ports<F>(
        ports: P,
        main: impl FnOnce(Context, P::Inside) -> F + Clone + Send + 'static,
    ) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        // `main` itself may create objects and processes before it returns its future.
        let spawn = |context: Context, own_id| drop(context.spawn("main", main(context, P::inside(own_id))));
        let main = Some(Box::new(spawn) as _);
        ProcessModel {
            ports,
            main,
            engine: None,
            lookahead: Time::ZERO,
            next_time: Time::ZERO,
            advance: Time::ZERO,
            is_deferred: false,
        }
    }

    /// Declares a lower bound on the time from an input to any output that it causes. See [`Atomic::lookahead`].
    #[must_use]
    pub fn with_lookahead(mut self, lookahead: Time) -> Self {
        self.lookahead = lookahead;
        self
    }

    #[inline(always)]
    fn has_unsent_messages(engine: &Engine) -> bool {
        !P::OUTPUTS.is_empty() && engine.has_unsent_messages
    }

    /// Applies the internal event: the clock advances, and the messages that `output` has sent are removed.
    #[inline(always)]
    fn begin_internal(&mut self) {
        let Some(engine) = &mut self.engine else { return };
        engine.last_time = engine.last_time.max(self.next_time);
        if Self::has_unsent_messages(engine) {
            engine.has_unsent_messages = false;
            PortBuffers::of_mut(engine).clear_unsent();
        }
    }

    /// Runs the processes that can proceed, and schedules the next event.
    #[inline(always)]
    fn run_processes(&mut self, is_end_of_instant: bool) {
        let Some(engine) = &mut self.engine else { return };
        let expiry_end = match is_end_of_instant {
            // Without inputs, nothing at its instant can prevent a timeout.
            _ if P::INPUTS.is_empty() => Time::INFINITY,
            true => engine.last_time + Time::TICK,
            false => Time::ZERO,
        };
        run_processes(engine, expiry_end);
        let (now, next_time) = (engine.last_time, engine.scheduler.get_next_time());
        self.next_time = if Self::has_unsent_messages(engine) { now } else { next_time };
        self.advance = self.next_time.saturating_sub(now);
        if !P::INPUTS.is_empty() {
            self.is_deferred = self.next_time == now && !engine.has_unsent_messages;
        }
    }
}

impl<P: Ports + Send> Atomic for ProcessModel<P> {
    fn initialize(&mut self, setup: &mut Setup) {
        let Some(main) = self.main.take() else { return };
        let interface = Interface::of(&self.ports);
        let own_id = UntypedCoupled::new(interface.clone()).self_id();
        let engine = self.engine.insert(Box::new(Engine::new(setup)));
        engine.objects.insert(None, PortBuffers::new(interface));
        self.next_time = setup.now();
        let context = Context(engine.get_id());
        enter(engine, || main.spawn(context, own_id));
    }

    #[inline]
    fn time_advance(&self) -> Time {
        self.advance
    }

    #[inline]
    fn deferral(&self) -> Deferral {
        if !P::INPUTS.is_empty() && self.is_deferred { Deferral::Expire } else { Deferral::None }
    }

    #[inline(always)]
    fn output(&self, y: &mut Outputs<Self>) {
        if let Some(engine) = self.engine.as_ref().filter(|engine| Self::has_unsent_messages(engine)) {
            PortBuffers::of(engine).iter_unsent().for_each(|(port, message)| y.send_any(port, message));
        }
    }

    #[inline(always)]
    fn internal(&mut self) {
        self.begin_internal();
        self.run_processes(self.is_deferred);
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        let Some(engine) = &mut self.engine else { return };
        engine.last_time = engine.last_time.max(x.now());
        let id = engine.get_id();
        enter(engine, || {
            id.with(|engine| x.all().for_each(|(port, message)| deliver_message(engine, port, message)))
        });
        self.run_processes(false);
    }

    fn results(&self, end: Time, out: &mut Results) {
        self.engine.iter().for_each(|engine| report::report_results(engine, end, out));
    }

    fn check_savable(&self) -> Result<(), String> {
        Err("it hosts processes, and a suspended `async` function cannot be serialized".into())
    }

    fn phase(&self) -> String {
        self.engine.as_deref().map_or("ready", report::get_phase).into()
    }

    fn lookahead(&self) -> Time {
        self.lookahead
    }

    #[inline(always)]
    fn get_silent_steps(&mut self) -> Option<&mut SilentSteps> {
        Some(&mut self.engine.as_mut()?.scheduler.steps)
    }
}

impl<P: Ports> fmt::Debug for ProcessModel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.engine.as_deref().map_or("main: ready".into(), report::describe_state))
    }
}

/// A model can be cloned until its run starts, as a block of a model file must be. After that the run fails, since a
/// suspended future cannot be copied.
impl<P: Ports + Clone> Clone for ProcessModel<P> {
    fn clone(&self) -> Self {
        let Some(main) = &self.main else {
            fail!("a process model cannot be cloned after its run has started")
        };
        ProcessModel { ports: self.ports.clone(), main: Some(main.clone_boxed()), engine: None, ..*self }
    }
}

impl<P: Ports> Drop for ProcessModel<P> {
    /// Drops the processes while their handles are valid, since their destructors may use them.
    fn drop(&mut self) {
        let Some(engine) = &mut self.engine else { return };
        let (id, keys) = (engine.get_id(), Vec::from_iter(engine.scheduler.processes.keys()));
        enter(engine, || {
            for key in keys {
                let removed = id.with(|Engine { scheduler, .. }| {
                    scheduler
                        .processes
                        .remove(key)
                        .inspect(|process| scheduler.current = process.task.clone())
                });
                removed.inspect(|process| process.drop_future());
            }
        });
    }
}

impl<P: Ports> Ports for ProcessModel<P> {
    type Bags<'step> = P::Bags<'step>;
    type Senders<'step> = P::Senders<'step>;
    type Outside = P::Outside;
    type Inside = P::Inside;

    const INPUTS: &'static [Declaration] = P::INPUTS;
    const OUTPUTS: &'static [Declaration] = P::OUTPUTS;

    fn array_sizes(&self, sizes: &mut Vec<Elements>) {
        self.ports.array_sizes(sizes);
    }

    #[inline(always)]
    fn bags(factory: BagFactory<'_>) -> Self::Bags<'_> {
        P::bags(factory)
    }

    #[inline(always)]
    fn senders(factory: SenderFactory<'_>) -> Self::Senders<'_> {
        P::senders(factory)
    }

    fn outside(child: ChildId) -> Self::Outside {
        P::outside(child)
    }

    fn inside(child: ChildId) -> Self::Inside {
        P::inside(child)
    }
}
