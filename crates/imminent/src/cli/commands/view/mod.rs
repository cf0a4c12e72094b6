//! `imminent view`: serves the interactive viewer, and reloads the model when its files change.

mod file_watcher;

use std::rc::Rc;

use imminent_viewer::server::{Editor, Model, Server, Session, Speed, StartError};

use crate::cli::{CliError, CliResult, ModelOptions, Program, console};
use file_watcher::FileWatcher;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelOptions,

    /// The TCP port to listen on at 127.0.0.1 [default: any free port]
    #[arg(long, value_name = "N")]
    port: Option<u16>,

    /// Start with real-time pacing, at SPEED model time units per second
    #[arg(long, value_name = "SPEED", num_args = 0..=1, default_missing_value = "1", allow_negative_numbers = true)]
    real_time: Option<f64>,

    /// Only print the address, and do not open a browser
    #[arg(long)]
    no_open: bool,
}

pub fn execute(program: &Program, Options { model, port, real_time, no_open }: Options) -> CliResult {
    let (model, server) = (Rc::new(model), bind_server(port)?);
    let mut watcher = FileWatcher::new(&model);
    let editable_path =
        model.file.as_deref().filter(|path| program.recipe.is_none() && Editor::supports(path));
    let (editor, recipe) = match editable_path {
        Some(path) => {
            let model = model.clone();
            let (editor, recipe) =
                Editor::open(path, program.catalog.clone(), move |it| model.configure_recipe(it))?;
            (Some(editor), recipe)
        }
        None => (None, model.load_recipe(program)?),
    };
    program.seed_global_generators(&model);
    let mut session = Session::new(Model {
        name: model.get_name(),
        factory: recipe,
        overrides: model.to_overrides(),
        settings: model.to_settings(),
    })?;
    editor.into_iter().for_each(|editor| session.set_editor(editor));
    if let Some(speed) = real_time {
        session.set_speed(Speed::RealTime(speed)).map_err(CliError::usage)?;
    }

    console::print(|out| writeln!(out, "{}", server.url()))?;
    console::print_note("the viewer is at that address until you press Ctrl-C");
    if let Some(path) = editable_path.filter(|path| !path.exists()) {
        console::print_note(format_args!("`{}` does not exist; the first edit creates it", path.display()));
    }
    if !no_open {
        open_browser(&server);
    }
    server.serve(session, |session| {
        if let changed @ [_, ..] = &watcher.poll_for_changes()[..] {
            watcher = FileWatcher::new(&model);
            match editable_path {
                Some(path) => session.reload_file(changed != [path]),
                None => session.reload(model.load_recipe(program)),
            }
        }
        std::ops::ControlFlow::Continue(())
    });
    Ok(())
}

pub(super) fn bind_server(port: Option<u16>) -> CliResult<Server> {
    let port = port.unwrap_or(0);
    Server::bind(port).map_err(|error| CliError::usage(format!("cannot listen on port {port}: {error}")))
}

pub(super) fn open_browser(server: &Server) {
    if let Err(error) = open::that_detached(server.url()) {
        console::print_note(format_args!("cannot start a browser ({error}); open the address manually"));
    }
}

impl From<StartError> for CliError {
    fn from(error: StartError) -> CliError {
        match error {
            StartError::Build(error) => error.into(),
            StartError::Initialization(error) => error.into(),
        }
    }
}
