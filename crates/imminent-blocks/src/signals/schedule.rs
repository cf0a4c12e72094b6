use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;

use imminent::dynamic::MessageType;
use imminent::prelude::*;
use imminent::{EventList, Traversal};
use imminent_config::arguments::{Argument, Arguments, ParseResult, Table, Value, ValueKind, collect_all};
use imminent_config::catalog::BlockType;
use imminent_config::input::is_table_job;
use imminent_config::values::{ExactTime, Job, Period};

use super::{Delay, Function};
use crate::bag::downcast;
use crate::persist::persist_fields;
use crate::queueing::{Assign, Batch, Gate, JobGenerator, Join, Measure, Resource, Router, Server};

/// Emits each value at its time.
#[derive(Clone, Ports)]
#[output(output: T)]
#[checkpoint(custom)]
pub struct Schedule<T> {
    /// The events, sorted by time.
    events: Arc<[(Time, T)]>,
    repeat: Option<Period>,
    /// For each scheduled time, the index of its first event and the number of its cycle.
    pending: EventList<(usize, u64)>,
    /// The index of the first event whose value is sent at time 0, as the end of an earlier cycle.
    initial: Option<usize>,
    /// The identity of the component, which becomes the generator of the jobs from a table.
    identity: u64,
}

impl<T: Message> Schedule<T> {
    /// Creates a schedule of `events`, which can be in any order.
    pub fn new(events: impl IntoIterator<Item = (Time, T)>) -> Self {
        let mut events: Vec<_> = events.into_iter().collect();
        events.sort_by_key(|(time, _)| *time);
        let mut schedule = Schedule {
            events: events.into(),
            repeat: None,
            pending: EventList::new(),
            initial: None,
            identity: 0,
        };
        schedule.schedule_group(0, 0);
        schedule
    }

    /// Repeats each event after every `period`.
    #[must_use]
    pub fn repeat(self, period: impl Into<Period>) -> Self {
        Schedule { repeat: Some(period.into()), ..self }
    }

    fn schedule_group(&mut self, first: usize, cycle: u64) {
        let shift = if cycle == 0 {
            Some(Time::ZERO.into())
        } else {
            self.repeat.map(|period| period.multiply(cycle))
        };
        if let (Some((time, _)), Some(shift)) = (self.events.get(first), shift) {
            self.pending.add((ExactTime::at(*time) + shift).tick - self.pending.now(), (first, cycle));
        }
    }

    /// Returns the index of the first event of the time that would be the latest at time 0, if the schedule had always
    /// been repeating. Returns `None` if it does not repeat, or has an event at time 0.
    fn find_last_of_cycle(&self) -> Option<usize> {
        let period = self.repeat?.rounded();
        if self.events.first()?.0 == Time::ZERO || period == Time::ZERO || period > Time::MAX {
            return None;
        }
        let finite = self.events.iter().take_while(|(time, _)| *time <= Time::MAX);
        let ages = finite.map(|(time, _)| (period.ticks() - time.ticks() % period.ticks()) % period.ticks());
        ages.zip(0..).min().map(|(_, index)| index)
    }

    /// Returns the values of the events that have the same time as the event at index `first`.
    fn iter_group(&self, first: usize) -> impl Iterator<Item = &T> {
        let time = self.events[first].0;
        self.events[first..].iter().take_while(move |(other, _)| *other == time).map(|(_, value)| value)
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("schedule", |arguments| {
            let events = read_events::<T>(arguments);
            let repeat = arguments.optional("repeat", Argument::period)?;
            let events = events?;
            if let Some(usage) = arguments.context().names.get_job_usage() {
                // A table without rows does not show which attributes its jobs would have.
                if events.is_empty() && TypeId::of::<T>() == TypeId::of::<Job>() {
                    usage.record_unknown_source();
                }
                usage.record_jobs(events.iter().map_while(|(_, value)| downcast::<Job>(value)));
            }
            Ok(Schedule { repeat, ..Schedule::new(events) })
        })
        .about(
            "Emits each value at its time. The events can be listed in any order, and those with equal times leave in \
             one step. If it repeats, has no event at 0 and sets a `rate`, `servers`, `capacity`, `open` or the `inputs` of a job block, directly or through \
             `function` or `delay`, it emits the last value of its cycle at time 0.",
        )
        .optional("events", "A list of `[time, value]`")
        .optional("file", "Instead of `events`: a table of times and values or of jobs, or a Cadmium event file")
        .optional("column", "The column of `file` that holds the values, if it has several")
        .optional("repeat", "The period with which the events repeat")
        .with_type_inference(infer_message_type)
    }
}

fn read_events<T: Message>(arguments: &Arguments<'_>) -> ParseResult<Vec<(Time, T)>> {
    let column = arguments.optional("column", Ok)?;
    match (arguments.optional("events", Ok)?, arguments.optional("file", Ok)?) {
        (Some(_), None) if let Some(column) = column => Err(column.reject("it selects a column of `file`")),
        (Some(events), None) => collect_all(events.list()?.map(read_event)),
        (None, Some(file)) => {
            let events = arguments.read_series::<T>(file, column.map(Argument::text).transpose()?)?;
            let first_job = events.first().and_then(|(_, value)| (value as &dyn Any).downcast_ref::<Job>());
            match arguments.optional("repeat", Ok)?.filter(|_| first_job.is_some_and(is_table_job)) {
                Some(repeat) => {
                    Err(repeat.reject("the jobs of a table have fixed creation times, so they cannot repeat"))
                }
                None => Ok(events),
            }
        }
        (Some(_), Some(file)) => Err(file.reject("a `schedule` takes `events` or `file`, not both")),
        (None, None) => Err(arguments.reject("a `schedule` needs `events` or `file`")),
    }
}

fn read_event<T: Message>(event: Argument<'_>) -> ParseResult<(Time, T)> {
    let [time, value] = event.tuple(["time", "value"])?;
    let (time, value) = (time.time(), value.message());
    Ok((time?, value?))
}

/// Infers the message type from the first value: a list is a `pair`, and text that is not a formula is a `name`.
fn infer_message_type(arguments: &Table, is_name: &dyn Fn(&str) -> bool) -> Option<&'static MessageType> {
    fn get_item(list: &Value, index: usize) -> Option<&Value> {
        if let ValueKind::List(items) = &list.kind { items.get(index) } else { None }
    }
    match &get_item(get_item(arguments.get("events")?, 0)?, 1)?.kind {
        ValueKind::List(_) => Some(MessageType::of::<[f64; 2]>()),
        ValueKind::Text(text) => {
            let mut is_formula = text.syntax().is_ok() && !text.as_str().contains(['\'', '"']);
            text.syntax().iter().for_each(|syntax| {
                syntax.root().for_each_name(&mut |name, _| is_formula &= is_name(name));
            });
            (!is_formula).then_some(MessageType::of::<String>())
        }
        _ => None,
    }
}

/// Accepts the inputs that set a level of a job block, and passes through the blocks that relay a level.
fn classify_input(model_type: TypeId, port: &str) -> Traversal {
    let levels = [
        (TypeId::of::<JobGenerator>(), "rate"),
        (TypeId::of::<Server>(), "servers"),
        (TypeId::of::<Resource>(), "capacity"),
        (TypeId::of::<Gate>(), "open"),
    ];
    let blocks_with_inputs = [
        TypeId::of::<Assign>(),
        TypeId::of::<Batch>(),
        TypeId::of::<JobGenerator>(),
        TypeId::of::<Join>(),
        TypeId::of::<Measure>(),
        TypeId::of::<Resource>(),
        TypeId::of::<Router>(),
        TypeId::of::<Server>(),
    ];
    if levels.contains(&(model_type, port)) || (port == "inputs" && blocks_with_inputs.contains(&model_type))
    {
        Traversal::Accept
    } else if [TypeId::of::<Function>(), TypeId::of::<Delay<f64>>()].contains(&model_type) {
        Traversal::Continue
    } else {
        Traversal::Stop
    }
}

impl<T: Message> Atomic for Schedule<T> {
    const INSPECTS_COUPLINGS: bool = true;

    fn initialize(&mut self, setup: &mut Setup) {
        self.identity = setup.identity();
        self.initial = self.find_last_of_cycle().filter(|_| setup.search_downstream(classify_input));
    }

    fn time_advance(&self) -> Time {
        if self.initial.is_some() { Time::ZERO } else { self.pending.time_left() }
    }

    fn output(&self, y: &mut Outputs<Self>) {
        if let Some(first) = self.initial {
            return y.output.send_all(self.iter_group(first).cloned());
        }
        for &(first, _) in self.pending.due() {
            y.output.send_all(self.iter_group(first).cloned().map(|mut value| {
                let job = (&mut value as &mut dyn Any).downcast_mut::<Job>().filter(|job| is_table_job(job));
                job.into_iter().for_each(|job| job.id.generator = self.identity);
                value
            }));
        }
    }

    fn internal(&mut self) {
        if self.initial.take().is_some() {
            return;
        }
        // More than one group is imminent only if cycles overlap.
        let (mut last, mut others) = (None, Vec::new());
        self.pending.take_due(|due| others.extend(last.replace(due)));
        for (first, cycle) in others.into_iter().chain(last) {
            self.schedule_group(first, cycle + 1);
            if cycle == 0 {
                self.schedule_group(first + self.iter_group(first).count(), 0);
            }
        }
    }
}

/// Omits the events, of which there may be millions.
impl<T: Message> fmt::Debug for Schedule<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let next: Vec<_> = self.pending.due().flat_map(|&(first, _)| self.iter_group(first)).collect();
        f.debug_struct("Schedule").field("next", &next).finish_non_exhaustive()
    }
}

persist_fields! {
    impl<T> for Schedule<T> as "schedule", version 1;
    fixed |block| { "events" => *block.events, "repeat" => block.repeat }
    fields { pending, initial }
}
