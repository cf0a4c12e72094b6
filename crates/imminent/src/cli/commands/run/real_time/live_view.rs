//! `--view`, which shows a real-time run in the viewer.

use imminent_core::Simulation;
use imminent_runtime::mqtt::Placement;
use imminent_viewer::server::{LiveView, Model, NodeAssignment};

use super::RunContext;
use crate::cli::commands::view::{bind_server, open_browser};
use crate::cli::console::print_note;
use crate::cli::{CliError, CliResult};

#[derive(clap::Args)]
pub struct LiveViewOptions {
    /// Show the states and plots of this process's components in the browser, during the run
    #[arg(long, requires = "paced")]
    pub view: bool,

    /// The TCP port of `--view` at 127.0.0.1 [default: any free port]
    #[arg(long, value_name = "N", requires = "view")]
    port: Option<u16>,

    /// Only print the address of `--view`, and do not open a browser
    #[arg(long, requires = "view")]
    no_open: bool,
}

impl RunContext<'_> {
    /// Starts the server of `--view`, if that is given, and announces its address.
    pub fn start_live_view(
        &self,
        simulation: &Simulation,
        placement: Option<&Placement>,
    ) -> CliResult<Option<LiveView>> {
        let (LiveViewOptions { view: true, port, no_open }, options) =
            (&self.options.real_time.live_view, &self.options.model)
        else {
            return Ok(None);
        };
        if simulation.has_dynamic_structure() {
            return Err(CliError::usage(
                "`--view` cannot follow dynamic structure; use the command `view --real-time`",
            ));
        }
        let server = bind_server(*port)?;
        print_note(format_args!("the run is shown at {}", server.url()));
        if !no_open {
            open_browser(&server);
        }
        let model = Model {
            name: options.get_name(),
            factory: self.recipe.clone(),
            overrides: options.to_overrides(),
            settings: options.to_settings(),
        };
        let assign =
            |it: &Placement| NodeAssignment { names: it.nodes().into(), nodes: it.get_node_indices().into() };
        Ok(Some(LiveView::start(server, model, placement.map(assign).unwrap_or_default())))
    }
}
