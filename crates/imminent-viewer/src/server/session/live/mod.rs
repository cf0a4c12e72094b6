//! A read-only view of a real-time run, which may be divided among nodes.
//!
//! The threads that run the simulations answer its queries between two instants. A [`Session`] that stays at its initial
//! state provides the diagram, and all of a frame that does not change.

mod feed;
mod frame;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use imminent_core::Simulation;
use serde_json::{Value, json};

use super::charts::{KeyedChart, find_chart};
use super::inspector::describe_atomic;
use super::probe::Probe;
use super::request::{ChartState, Command, ExportFormat, Request};
use super::{Model, Session};
use crate::server::Server;
pub use feed::LiveFeed;
use feed::{FeedLink, Recording};

const QUERY_TIMEOUT: Duration = Duration::from_secs(1);

/// The nodes of a run. The default is a run without nodes.
#[derive(Clone, Default)]
pub struct NodeAssignment {
    /// The name of each node.
    pub names: Vec<String>,
    /// The index of the node of each component, by component index.
    pub nodes: Vec<u16>,
}

/// Serves a page that shows the simulations [attached](Self::attach) to it, until it is dropped.
pub struct LiveView {
    links: Sender<FeedLink>,
    is_closed: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl LiveView {
    /// Builds `model`, which must have no dynamic structure, and serves its page on another thread.
    pub fn start(server: Server, model: Model, assignment: NodeAssignment) -> LiveView {
        let ((links, new_links), is_closed) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let (should_stop, (build_sender, build_receiver)) = (is_closed.clone(), mpsc::channel::<()>());
        let thread = thread::spawn(move || {
            let assignment = Arc::new(assignment);
            let create_live = |session| LiveSession {
                session,
                assignment,
                new_links,
                links: Vec::new(),
                has_started: false,
            };
            let mut live = Session::new(model).map(create_live).map_err(|error| error.to_string());
            drop(build_sender);
            let handle_request = |request: &str| {
                let request = serde_json::from_str(request).map_err(|error| error.to_string())?;
                Ok(live.as_mut().map_err(|message| message.clone())?.respond(request)?.to_string())
            };
            server.serve_with(handle_request, || should_stop.load(Ordering::Relaxed));
        });
        // A build in Python reseeds the global generators and draws from them, so it must end before the run starts.
        let _ = build_receiver.recv();
        LiveView { links, is_closed, thread: Some(thread) }
    }

    /// Returns the feed for `simulation`, which must not have run, and is that of the node with index `node`. `wake`
    /// must make its thread call [`LiveFeed::answer_queries`].
    pub fn attach(&self, simulation: &Simulation, node: usize, wake: impl Fn() + Send + 'static) -> LiveFeed {
        let (feed, link) = LiveFeed::new(simulation, node, Box::new(wake));
        // The receiver exists until this value is dropped.
        let _ = self.links.send(link);
        feed
    }
}

impl Drop for LiveView {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::Relaxed);
        // The thread owns a model, which must be dropped before an embedding interpreter exits.
        drop(self.thread.take().map(JoinHandle::join));
    }
}

struct LiveSession {
    session: Session,
    assignment: Arc<NodeAssignment>,
    new_links: Receiver<FeedLink>,
    links: Vec<FeedLink>,
    /// Whether the simulations have answered a query.
    has_started: bool,
}

/// One simulation, as a query sees it.
struct Host<'a> {
    simulation: &'a Simulation,
    recording: &'a mut Recording,
    node: usize,
    assignment: &'a NodeAssignment,
}

impl Host<'_> {
    /// Returns whether it runs the component with this `index`.
    fn is_hosted(&self, index: usize) -> bool {
        self.assignment.nodes.get(index).is_none_or(|&node| usize::from(node) == self.node)
    }

    /// Returns whether it runs a component that the chart with this `index` draws.
    fn is_chart_hosted(&self, index: usize) -> bool {
        let sources = self.recording.observer.chart_set.list_sources();
        sources.get(index).is_none_or(|indices| indices.iter().any(|&index| self.is_hosted(index)))
    }

    /// Builds every chart, or `None` for one that only other nodes can draw.
    fn build_charts(
        &mut self,
        plotted: &[Probe],
        get_state: impl Fn(&str) -> Option<ChartState>,
    ) -> Vec<Option<KeyedChart>> {
        let observer = &mut self.recording.observer;
        observer.sync_plots(plotted, observer.last_step.map(|_| self.simulation.now()));
        let charts = observer.build_charts(self.simulation, get_state).into_iter().enumerate();
        charts.map(|(index, chart)| self.is_chart_hosted(index).then_some(chart)).collect()
    }

    fn describe_atomic(&self, path: &str) -> Option<Value> {
        let mut description =
            describe_atomic(self.simulation.find(path).filter(|it| self.is_hosted(it.index()))?);
        description["node"] = json!(self.assignment.names.get(self.node));
        Some(description)
    }
}

impl LiveSession {
    /// Returns the result of `query` on each simulation in order of attachment, or `None` unless all answer in time.
    fn query_hosts<T: Send + 'static>(
        &mut self,
        query: impl Fn(Host<'_>) -> T + Send + Sync + 'static,
    ) -> Option<Vec<T>> {
        self.links.extend(self.new_links.try_iter());
        let (query, deadline) = (Arc::new(query), Instant::now() + QUERY_TIMEOUT);
        let send_query = |link: &FeedLink| {
            let ((sender, receiver), node) = (mpsc::channel(), link.node);
            let (query, assignment) = (query.clone(), self.assignment.clone());
            link.send_query(
                move |simulation, recording| {
                    drop(sender.send(query(Host { simulation, recording, node, assignment: &assignment })))
                },
                deadline,
            );
            receiver
        };
        let receivers = Vec::from_iter(self.links.iter().map(send_query));
        let receive = |receiver: &Receiver<T>| {
            receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
        };
        receivers.iter().map(receive).collect::<Option<Vec<T>>>().filter(|answers| !answers.is_empty())
    }

    /// Returns the first result of `query` that is not `None`.
    fn find_answer<T: Send + 'static>(
        &mut self,
        query: impl Fn(Host<'_>) -> Option<T> + Send + Sync + 'static,
    ) -> Option<T> {
        self.query_hosts(query)?.into_iter().flatten().next()
    }

    fn find_chart(&mut self, key: &str, state: ChartState) -> Result<KeyedChart, String> {
        let plotted = self.session.plotted.clone();
        let charts = self.query_hosts(move |mut host| host.build_charts(&plotted, |_| Some(state)));
        find_chart(frame::merge_charts(charts.ok_or("the run is not answering")?), key)
    }

    fn respond(&mut self, request: Request) -> Result<Value, String> {
        Ok(match request {
            Request::Frame(view) => self.build_frame(view),
            Request::Inspect { path } => {
                let queried_path = path.clone();
                let atomic = self.find_answer(move |host| host.describe_atomic(&queried_path));
                self.session.diagram.inspect(&path, atomic)
            }
            Request::Cell { chart, position } => json!(self.find_answer(move |host| {
                host.recording
                    .observer
                    .chart_set
                    .describe_cell(host.simulation, chart, position)
                    .filter(|_| host.is_chart_hosted(chart))
            })),
            Request::Readout { key, view, position, pixel_size } => {
                json!(self.find_chart(&key, view)?.chart.read_values(position, pixel_size))
            }
            Request::Export { key, view, format } => {
                let chart = self.find_chart(&key, view)?;
                let cells = self.find_answer(move |host| {
                    let is_requested =
                        matches!(format, ExportFormat::Csv) && host.is_chart_hosted(key.parse().ok()?);
                    is_requested.then(|| host.recording.observer.export_cells(host.simulation, &key))?
                });
                json!(cells.unwrap_or_else(|| chart.export(view, format)))
            }
            Request::Command { command: Command::Plot { target } } => {
                let Session { run, diagram, .. } = &self.session;
                if !Probe::new(target.clone(), &run.simulation, &diagram.tree)?.uncoupled_outputs.is_empty() {
                    return Err(format!(
                        "`{}` is not coupled, so it cannot be plotted during this run",
                        target.name()
                    ));
                }
                self.session.respond(Request::Command { command: Command::Plot { target } })?
            }
            Request::Search { .. }
            | Request::Command {
                command:
                    Command::ToggleNode { .. }
                    | Command::ToggleArray { .. }
                    | Command::TogglePorts { .. }
                    | Command::Reveal { .. },
            } => self.session.respond(request)?,
            Request::Command { .. } | Request::Palette => {
                return Err("this page only shows a run; `imminent view` can control one".into());
            }
        })
    }
}
