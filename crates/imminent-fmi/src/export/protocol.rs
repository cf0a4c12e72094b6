//! The messages between the proxy library of an exported FMU and its simulator process.
//!
//! The proxy includes this file too, so it uses only `std`. Both ends come from one build.

use std::io::{self, Read, Write};

/// The path of the simulator in the FMU's resources, which are its working directory.
pub const SIMULATOR_PATH: &str = "runtime/imminent";
/// The only argument that an exported FMU gives its simulator.
pub const SERVE_COMMAND: &str = "serve-fmu";

/// The code of a successful response. Any other response has an error message as its bytes.
pub const SUCCESS: u64 = 0;

/// The codes of requests. Each comment lists the words of the request, and after an arrow those of the response.
pub mod operation {
    /// `eventModeUsed`, `earlyReturnAllowed`. The bytes are the instantiation token.
    pub const INSTANTIATE: u64 = 1;
    /// `startTime`.
    pub const ENTER_INITIALIZATION: u64 = 2;
    pub const EXIT_INITIALIZATION: u64 = 3;
    pub const ENTER_EVENT_MODE: u64 = 4;
    /// → `terminateSimulation`.
    pub const UPDATE_DISCRETE_STATES: u64 = 5;
    pub const ENTER_STEP_MODE: u64 = 6;
    /// The time, the step size → `eventHandlingNeeded`, `terminateSimulation`, `earlyReturn`, `lastSuccessfulTime`.
    pub const DO_STEP: u64 = 7;
    pub const TERMINATE: u64 = 8;
    pub const RESET: u64 = 9;
    /// The value references → the values. The bytes are the name of the type.
    pub const GET: u64 = 10;
    /// The value references, and then the values. The bytes are the name of the type.
    pub const SET: u64 = 11;
    /// The bytes of the response are the state.
    pub const SAVE_STATE: u64 = 12;
    /// The bytes are the state.
    pub const RESTORE_STATE: u64 = 13;
}

/// A request or a response. A word has the bits of a float, an integer or a flag.
#[derive(Default)]
pub struct Message {
    pub code: u64,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Message {
    pub fn write(&self, writer: &mut impl Write) -> io::Result<()> {
        let header = [self.code, self.words.len() as u64, self.bytes.len() as u64];
        let words = header.iter().chain(&self.words).flat_map(|word| word.to_le_bytes());
        writer.write_all(&Vec::from_iter(words.chain(self.bytes.iter().copied())))
    }

    pub fn read(reader: &mut impl Read) -> io::Result<Message> {
        let mut read_word = || {
            let mut bytes = [0; 8];
            reader.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
        };
        let (code, word_count, byte_count) = (read_word()?, read_word()?, read_word()?);
        let words = (0..word_count).map(|_| read_word()).collect::<io::Result<_>>()?;
        let mut bytes = vec![0; byte_count as usize];
        reader.read_exact(&mut bytes).map(|()| Message { code, words, bytes })
    }
}
