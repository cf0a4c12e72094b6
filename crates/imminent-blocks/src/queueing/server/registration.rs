//! The catalog entry of `server`.

use imminent::Time;
use imminent_config::arguments::{Argument, Arguments, ParseResult};
use imminent_config::catalog::BlockType;
use imminent_config::values::LetBindings;

use super::{FailureClock, Failures, Preempt, Server};
use crate::queueing::{Discipline, QueuePolicy};

const PREEMPT: [(&str, Preempt); 4] = [
    ("none", Preempt::None),
    ("resume", Preempt::Resume),
    ("restart", Preempt::Restart),
    ("resample", Preempt::Resample),
];
const PROCESSOR_SHARING: &str = "processor_sharing";
/// With processor sharing, the jobs beyond `sharing_limit` wait in order of arrival.
const DISCIPLINES: [(&str, Discipline); 3] =
    [("fifo", Discipline::Fifo), ("lifo", Discipline::Lifo), (PROCESSOR_SHARING, Discipline::Fifo)];
const FAILURE_CLOCKS: [(&str, FailureClock); 2] =
    [("elapsed", FailureClock::Elapsed), ("busy", FailureClock::Busy)];
const WHEN_FULL: [(&str, bool); 2] = [("drop", false), ("block", true)];

/// Each key that has an effect only together with another.
const DEPENDENCIES: [(&str, &str); 7] = [
    ("setup", "setup_key"),
    ("setup_key", "setup"),
    ("initial_key", "setup"),
    ("time_to_failure", "time_to_repair"),
    ("time_to_repair", "time_to_failure"),
    ("failure_clock", "time_to_failure"),
    ("on_failure", "time_to_failure"),
];

impl Server {
    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::new("server", read)
            .about(
                "Serves jobs from one queue. The input `servers` changes their number, for shifts and breakdowns. When \
                 that number falls, or a job with a lower `priority` value arrives, `preempt` applies to the least \
                 urgent job in service. A preempted job returns to its position in the queue, and is never dropped and \
                 never reneges. `waiting` and `present` emit the number of jobs at time 0 and on each change. For \
                 blocking after service, set `hold`, and couple `accepted` of the next server to `release`.",
            )
            .required(
                "service",
                "The service time, sampled on arrival or, if it reads `t` or an input, when the job gets a server",
            )
            .default("servers", "1", "The number of parallel servers, from 0 to `inf`")
            .default("shift_overlap", "false", "Whether a number on `servers` replaces the busy servers while they finish")
            .default(
                "preempt",
                "none",
                "`none` completes a service; `resume` continues it; `restart` repeats it; `resample` samples a new one",
            )
            .one_of(&PREEMPT)
            .default("interruptible", "false", "Whether a job on `interrupt` is removed, and leaves on `interrupted`")
            .optional("setup", "The time that a server needs when `setup_key` changes. It can read `last_key`")
            .optional("setup_key", "Sampled for each job when it gets a server")
            .optional("initial_key", "The key for which each server is set up at first; that of its first job by default")
            .optional("time_to_failure", "Sampled for each server at the start and after each repair")
            .optional("time_to_repair", "Sampled at each failure. The job stays with its server")
            .default("failure_clock", "elapsed", "Which time counts toward a failure: all `elapsed` time, or `busy` time")
            .one_of(&FAILURE_CLOCKS)
            .optional("on_failure", "`resume`, `restart` or `resample`; by default `preempt`, or else `resume`")
            .one_of(&PREEMPT[1..])
            .default("hold", "false", "Whether a job keeps its server after its service, until it arrives on `release`")
            .default("when_full", "drop", "`drop` an arrival, or `block` it until it fits and then emit it on `accepted`")
            .one_of(&WHEN_FULL)
            .default("discipline", "fifo", "`fifo` or `lifo`, among jobs of equal priority, or `processor_sharing`")
            .one_of(&DISCIPLINES)
            .default("sharing_limit", "inf", "With `processor_sharing`, the maximum number of jobs in service")
            .result("utilization", "Service time over available time. A removed server counts until its job completes")
            .result("setup", "With `setup`, the share of the available time that is spent in setups")
            .result("setups", "With `setup`, their number")
            .result("down", "With `time_to_failure`, the share of the available time that is spent in repairs")
            .result("failures", "With `time_to_failure`, their number")
            .result("blocked", "With `hold`, the share of the available time between a service's end and its release");
        QueuePolicy::declare_parameters(block)
    }
}

fn read(arguments: &Arguments<'_>) -> ParseResult<Server> {
    let (servers, preempt) = (arguments.get("servers").limit(), arguments.get("preempt").word(&PREEMPT));
    let (warm_up, lets) = (arguments.optional("warm_up", Argument::time), arguments.read_inputs_and_lets()?);
    let service = arguments.get("service").draw_time(&lets);
    let policy = QueuePolicy::read(arguments, &DISCIPLINES, [&lets, &lets]);
    let server = read_options(arguments, &lets, Server::new(service?))?;
    let server = server.servers(servers?).queue_policy(policy?).preempt(preempt?);
    let conflict =
        server.parameters.options.as_ref().map(|options| options.validate(server.parameters.preempt));
    conflict.transpose().map_err(|message| arguments.reject(message))?;
    Ok(warm_up?.into_iter().fold(server.inputs(lets), Server::warm_up))
}

/// Applies the keys that need a station.
fn read_options(arguments: &Arguments<'_>, lets: &LetBindings, mut server: Server) -> ParseResult<Server> {
    for argument in arguments.iter() {
        if let Some((_, required)) = DEPENDENCIES.iter().find(|(key, _)| *key == argument.name())
            && arguments.optional(required, Ok)?.is_none()
        {
            return Err(argument.reject(format!("it needs `{required}`")));
        }
    }
    let read_flag = |name| arguments.optional(name, Argument::flag);
    let flags = [
        (read_flag("hold"), Server::hold as fn(Server) -> Server),
        (read_flag("interruptible"), Server::interruptible),
        (read_flag("shift_overlap"), Server::overlap_shifts),
        (arguments.optional("when_full", |it| it.word(&WHEN_FULL)), Server::block_when_full),
    ];
    for (flag, enable) in flags {
        server = if flag? == Some(true) { enable(server) } else { server };
    }
    if let Some(time) = arguments.optional("setup", Ok)? {
        let time = time.draw_time(&QueuePolicy::create_selection_scope(lets));
        let key = arguments.get("setup_key").draw_with(lets);
        let initial_key = arguments.optional("initial_key", |argument| match argument.draw()? {
            draw if draw.reads_job() => {
                Err(argument.reject("it applies before the first job, so it cannot read one"))
            }
            draw => Ok(draw),
        });
        server = initial_key?.into_iter().fold(server.setup(time?, key?), Server::initial_key);
    }
    if arguments.optional("time_to_failure", Ok)?.is_some() {
        server = server.failures(read_failures(arguments, &lets.without_entries())?);
    }
    let is_shared = arguments.optional("discipline", Argument::text)? == Some(PROCESSOR_SHARING);
    match arguments.optional("sharing_limit", Ok)? {
        _ if is_shared => match arguments.get("sharing_limit").limit()? {
            0 => Err(arguments.get("sharing_limit").reject("it must be at least 1")),
            limit => Ok(server.processor_sharing(limit)),
        },
        Some(limit) => Err(limit.reject(format!("it needs `discipline = \"{PROCESSOR_SHARING}\"`"))),
        None => Ok(server),
    }
}

fn read_failures(arguments: &Arguments<'_>, inputs: &LetBindings) -> ParseResult<Failures> {
    let [time_to_failure, time_to_repair] = ["time_to_failure", "time_to_repair"].map(|name| {
        let argument = arguments.get(name);
        match argument.draw_time(inputs)? {
            draw if draw.reads_job() => {
                Err(argument.reject("it is sampled for a server, so it cannot read a job"))
            }
            draw if name == "time_to_failure" && draw.constant_time() == Some(Time::ZERO) => {
                Err(argument.reject("it must be positive; `inf` disables failures"))
            }
            draw => Ok(draw),
        }
    });
    let clock = arguments.get("failure_clock").word(&FAILURE_CLOCKS);
    let policy = arguments.optional("on_failure", |it| it.word(&PREEMPT[1..]));
    Ok(Failures::new(time_to_failure?, time_to_repair?)
        .clock(clock?)
        .on_failure(policy?.unwrap_or(Preempt::None)))
}
