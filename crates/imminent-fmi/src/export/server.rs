//! Answers the requests of the proxy library, in the simulator process of an exported FMU.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use imminent_config::factory::Recipe;

use super::manifest::Manifest;
use super::protocol::{Message, SUCCESS, operation};
use super::simulator::{Mode, Simulator};

/// Serves one instance on the socket that is standard input, until the importer frees the instance or exits. If `model`
/// is an error, the importer gets that message.
///
/// # Errors
/// Fails if standard input is not a socket.
pub fn serve(model: Result<(&Manifest, &dyn Recipe), String>) -> io::Result<()> {
    let mut socket = BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    socket.get_ref().local_addr()?;
    let mut simulator = model.map(|(manifest, recipe)| Simulator::new(manifest, recipe));
    while let Ok(request) = Message::read(&mut socket) {
        let result =
            simulator.as_mut().map_err(|message| message.clone()).and_then(|it| handle_request(it, &request));
        let response =
            result.unwrap_or_else(|text| Message { code: !SUCCESS, words: Vec::new(), bytes: text.into() });
        if response.write(socket.get_mut()).is_err() {
            break;
        }
    }
    Ok(())
}

fn handle_request(simulator: &mut Simulator<'_>, request: &Message) -> Result<Message, String> {
    let (mut response, text) = (Message::default(), String::from_utf8_lossy(&request.bytes));
    match (request.code, &request.words[..]) {
        (operation::INSTANTIATE, &[uses_event_mode, allows_early_return]) => {
            simulator.instantiate(&text, uses_event_mode != 0, allows_early_return != 0)?;
        }
        (operation::ENTER_INITIALIZATION, &[time]) => simulator.enter_initialization(f64::from_bits(time))?,
        (operation::EXIT_INITIALIZATION, []) => simulator.exit_initialization()?,
        (operation::ENTER_EVENT_MODE, []) => simulator.switch_mode(&[Mode::Step], Mode::Event)?,
        (operation::ENTER_STEP_MODE, []) => simulator.switch_mode(&[Mode::Event], Mode::Step)?,
        (operation::TERMINATE, []) => simulator.switch_mode(&[Mode::Step, Mode::Event], Mode::Terminated)?,
        (operation::RESET, []) => simulator.reset(),
        (operation::UPDATE_DISCRETE_STATES, []) => response.words = vec![simulator.handle_event()?.into()],
        (operation::DO_STEP, &[time, step_size]) => {
            let step = simulator.do_step(f64::from_bits(time), f64::from_bits(step_size))?;
            response.words = vec![step.needs_event.into(), step.is_stopped.into(), step.is_early.into()];
            response.words.push(step.end_time.to_bits());
        }
        (operation::GET, references) => response.words = simulator.get_values(&text, references)?,
        (operation::SET, words) => {
            let (references, values) = words.split_at(words.len() / 2);
            references
                .iter()
                .zip(values)
                .try_for_each(|(&it, &value)| simulator.set_value(&text, it, value))?;
        }
        (operation::SAVE_STATE, []) => response.bytes = simulator.save_state()?,
        (operation::RESTORE_STATE, []) => simulator.restore_state(&request.bytes)?,
        (code, _) => return Err(format!("the request with code {code} is invalid")),
    }
    Ok(response)
}
