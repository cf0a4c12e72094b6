//! Experimental frames: coupled models that drive or observe the model under study, and stop the run.

use imminent::prelude::*;
use imminent_config::catalog::BlockType;
use imminent_config::values::Job;

use crate::meters::Display;
use crate::queueing::{JobGenerator, Transducer};
use crate::signals::{Stop, Threshold};

/// Generates jobs, measures those that return, and stops the run when its transducer is done.
///
/// ```
/// use imminent_blocks::{JobFrame, JobGenerator, Server, Transducer};
/// use imminent_core::prelude::*;
///
/// let mut experiment = Coupled::new();
/// let frame = JobFrame::around(JobGenerator::every(10.0), Transducer::observing(Time::whole(100)));
/// let frame = experiment.add("frame", frame);
/// let cpu = experiment.add("cpu", Server::new(5.0));
/// experiment.connect(frame.output, cpu.input);
/// experiment.connect(cpu.output, frame.input);
///
/// let mut simulation = Simulation::new(experiment)?;
/// assert_eq!(simulation.run()?, StopReason::StoppedByModel);
/// assert_eq!(simulation.results()?.number("frame.stats.turnaround"), Some(5.0));
/// # Ok::<(), imminent_core::Error>(())
/// ```
#[derive(Debug, Ports)]
#[input(input: Job)]
#[output(output: Job)]
pub struct JobFrame;

impl JobFrame {
    /// Creates the frame, with `generator` as its component `arrivals` and `transducer` as `stats`.
    pub fn around(generator: JobGenerator, transducer: Transducer) -> Coupled<JobFrame> {
        let mut frame = Coupled::with_ports(JobFrame);
        let (ports, arrivals) = (frame.ports(), frame.add("arrivals", generator));
        let (stats, end) = (frame.add("stats", transducer), frame.add("end", Stop::new()));
        frame.connect(arrivals.output, ports.output);
        frame.connect(arrivals.output, stats.arrived);
        frame.connect(ports.input, stats.solved);
        frame.connect(stats.done, end.input);
        frame
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::coupled::<JobFrame, _, _>("job_frame", |arguments| {
            let (generator, transducer) = (JobGenerator::read(arguments), Transducer::read(arguments));
            let (generator, transducer) = (generator?, transducer?);
            Ok(move || JobFrame::around(generator.clone(), transducer.clone()))
        });
        Transducer::declare_parameters(JobGenerator::declare_parameters(block))
            .about(
                "Generates jobs, measures those that return, and stops the run at `observe`. It is an \
                 experimental frame made of a `job_generator`, a `transducer` and a `stop`.",
            )
            .result("stats.…", "The results of its `transducer`")
            .result("end.time", "The time at which it stopped the run")
    }
}

/// Stops the run when a signal crosses a level.
#[derive(Debug, Ports)]
#[input(input: f64)]
pub struct LevelFrame;

impl LevelFrame {
    /// Creates the frame, which stops the run when `threshold` fires.
    pub fn around(threshold: Threshold) -> Coupled<LevelFrame> {
        let mut frame = Coupled::with_ports(LevelFrame);
        let (ports, test) = (frame.ports(), frame.add("test", threshold));
        let (signal, end) = (frame.add("signal", Display::<f64>::new()), frame.add("end", Stop::new()));
        frame.connect(ports.input, test.input);
        frame.connect(ports.input, signal.input);
        frame.connect(test.output, end.input);
        frame
    }

    pub(crate) fn block_type() -> BlockType {
        let block = BlockType::coupled::<LevelFrame, _, _>("level_frame", |arguments| {
            let threshold = Threshold::read(arguments)?;
            Ok(move || LevelFrame::around(threshold.clone()))
        });
        Threshold::declare_direction(block.required("level", "The level at which it stops the run"))
            .about(
                "Stops the run when a signal reaches a level. It is an experimental frame made of a `threshold`, a \
                 `display` and a `stop`.",
            )
            .result("signal.last", "The last value of the signal")
            .result("signal.count", "The number of values received")
            .result("end.time", "The time at which it stopped the run")
    }
}
