//! The options of a real-time run.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use imminent_core::Simulation;
use imminent_runtime::mqtt::{Broker, Placement, Routes, RunName};
use imminent_runtime::realtime::Speed;

use super::live_view::LiveViewOptions;
use crate::cli::{CliError, CliResult};

#[derive(clap::Args)]
#[command(next_help_heading = "Real time")]
#[command(group = clap::ArgGroup::new("paced").args(["real_time", "place"]).multiple(true)
    .conflicts_with_all(["threads", "mpi", "cut", "parts"]))]
pub struct RealTimeOptions {
    /// Follow the wall clock, at SPEED model time units per second
    #[arg(long, value_name = "SPEED", num_args = 0..=1, default_missing_value = "1", allow_negative_numbers = true)]
    #[arg(value_parser = parse_speed)]
    real_time: Option<Speed>,

    /// Fail if a step is later than this, instead of catching up
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, requires = "paced")]
    pub max_lateness: Option<Duration>,

    /// Read live input from standard input, as lines of `PORT VALUE`
    #[arg(long, requires = "paced")]
    pub stdin: bool,

    /// Write the live input to a file that `--inputs` replays
    #[arg(long, value_name = "PATH", requires = "paced")]
    pub record: Option<PathBuf>,

    /// Subscribe an input port to an MQTT topic, or without PORT each input to TOPIC/PORT; may be repeated
    #[arg(long, value_name = "[PORT=]TOPIC", requires_all = ["paced", "broker"])]
    subscribe: Vec<String>,

    /// Continue after a disconnect or a full queue, although input from topics may be lost
    #[arg(long, requires = "subscribe")]
    allow_input_loss: bool,

    /// Publish an output port to an MQTT topic as JSON, or without PORT each output to TOPIC/PORT; may be repeated
    #[arg(long, value_name = "[PORT=]TOPIC", requires_all = ["paced", "broker"])]
    publish: Vec<String>,

    /// Assign components to a node; may be repeated. Without `--node`, all nodes run in this process
    #[arg(long, value_name = "NODE=PATH,...", value_parser = parse_assignment, conflicts_with = "restore")]
    place: Vec<(String, String)>,

    /// Run only this node
    #[arg(long, value_name = "NAME", requires_all = ["place", "run", "broker"])]
    pub node: Option<String>,

    /// The run name, which all nodes share. It must be unique on the broker
    #[arg(long, value_name = "NAME", requires = "node")]
    pub run: Option<RunName>,

    /// The timeout for the other nodes to join
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, default_value = "60", requires = "place")]
    pub join_timeout: Duration,

    /// The timeout after which the broker or a node counts as unreachable
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout, default_value = "5", requires = "paced")]
    pub timeout: Duration,

    /// mqtt://HOST[:PORT], or mqtts:// for TLS. Credentials come from IMMINENT_MQTT_USERNAME, and
    /// IMMINENT_MQTT_PASSWORD or IMMINENT_MQTT_PASSWORD_FILE
    // Parsed in `build_broker`, because clap would print an invalid value, including any password in it.
    #[arg(long, value_name = "URL", requires = "paced")]
    broker: Option<String>,

    /// Trust the CA certificates in this PEM file instead of the system's
    #[arg(long, value_name = "PATH", requires = "broker")]
    broker_ca: Option<PathBuf>,

    /// Authenticate to the broker with the client certificate in this PEM file
    #[arg(long, value_name = "PATH", requires_all = ["broker_ca", "client_key"])]
    client_cert: Option<PathBuf>,

    /// The PEM file with the private key of the client certificate
    #[arg(long, value_name = "PATH", requires = "client_cert")]
    client_key: Option<PathBuf>,

    /// Allow sending the password to a remote host without TLS
    #[arg(long, requires = "broker")]
    allow_plain_password: bool,

    #[command(flatten)]
    pub live_view: LiveViewOptions,
}

fn parse_speed(text: &str) -> Result<Speed, String> {
    if text.ends_with(".toml") {
        return Err("expected a speed, found a file; name the model file before `--real-time`".into());
    }
    text.parse::<Speed>().map_err(|error| error.to_string())
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = duration.filter(|duration| !duration.is_zero());
    duration.ok_or("expected a positive number of seconds, such as 0.05")
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let timeout = parse_seconds(text).ok().filter(|timeout| timeout.as_millis() >= 200);
    timeout.ok_or("expected at least 0.2 seconds")
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (node, paths) = text.split_once('=').ok_or("expected NODE=PATH, such as left=pursuer")?;
    Ok((node.trim().into(), paths.into()))
}

fn read_mqtt_variable(name: &str) -> Option<String> {
    env::var(format!("IMMINENT_MQTT_{name}")).ok().filter(|value| !value.is_empty())
}

fn read_password() -> CliResult<Option<String>> {
    let Some(path) = read_mqtt_variable("PASSWORD_FILE") else { return Ok(read_mqtt_variable("PASSWORD")) };
    let bytes = fs::read(&path).map_err(|error| CliError::usage(format!("cannot read `{path}`: {error}")))?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into()))
}

fn split_port(text: &str) -> (Option<&str>, &str) {
    text.split_once('=').map_or((None, text), |(port, topic)| (Some(port), topic))
}

impl RealTimeOptions {
    /// Returns the speed, or `None` if the run is not in real time.
    pub fn get_speed(&self) -> Option<Speed> {
        self.real_time.or((!self.place.is_empty()).then_some(Speed::ONE))
    }

    pub fn build_broker(&self) -> CliResult<Option<Broker>> {
        let Some(address) = &self.broker else { return Ok(None) };
        let mut broker = Broker::new(address)?.with_timeout(self.timeout);
        if self.place.is_empty() && self.subscribe.is_empty() && self.publish.is_empty() {
            return Err(CliError::usage("`--broker` requires `--subscribe`, `--publish` or `--place`"));
        }
        if let Some(path) = &self.broker_ca {
            broker = broker.with_ca_file(path)?;
        }
        if let (Some(certificate), Some(key)) = (&self.client_cert, &self.client_key) {
            broker = broker.with_client_certificate(certificate, key)?;
        }
        match (read_mqtt_variable("USERNAME"), read_password()?) {
            (Some(user), password) => broker = broker.with_credentials(&user, &password.unwrap_or_default()),
            (None, Some(_)) => {
                return Err(CliError::usage("a password needs IMMINENT_MQTT_USERNAME too"));
            }
            (None, None) => {}
        }
        if self.allow_plain_password {
            broker = broker.allow_plain_password();
        }
        if self.allow_input_loss {
            broker = broker.allow_input_loss();
        }
        broker.validate()?;
        Ok(Some(broker))
    }

    pub fn build_routes(&self, simulation: &Simulation, receives_input: bool) -> CliResult<Routes> {
        let mut routes = Routes::new(simulation);
        for (port, topic) in self.subscribe.iter().filter(|_| receives_input).map(|text| split_port(text)) {
            routes.subscribe(port, topic)?;
        }
        for (port, topic) in self.publish.iter().map(|text| split_port(text)) {
            routes.publish(port, topic)?;
        }
        Ok(routes)
    }

    pub fn build_placement(&self, simulation: &Simulation) -> CliResult<Option<Placement>> {
        let mut assignments = Vec::new();
        for (node, paths) in &self.place {
            assignments.extend(paths.split(',').map(|path| (node.as_str(), path.trim())));
        }
        Ok(self.has_nodes().then(|| Placement::new(simulation, &assignments)).transpose()?)
    }

    /// Whether a topic or another process depends on this run.
    pub fn has_network_output(&self) -> bool {
        !self.publish.is_empty() || self.node.is_some()
    }

    pub fn has_nodes(&self) -> bool {
        !self.place.is_empty()
    }
}
