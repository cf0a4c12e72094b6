//! The container: a header, named sections and a checksum. `docs/checkpoint-format.md` specifies it.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{CheckpointError, Decoder, Encoder};
use crate::time::Time;

/// The first byte is not ASCII and the line endings are mixed, so that a transfer as text is detected.
const MAGIC: &[u8] = b"\x89IMMINENT\r\n\x1a\n";
const FORMAT_VERSION: u32 = 1;
/// The magic bytes, the version and the length of the file.
const HEADER_LENGTH: usize = MAGIC.len() + 4 + 8;
const CHECKSUM_LENGTH: usize = 4;

/// The names of the sections. Each partition of the saved run can add sections of its own with the same names.
pub(crate) mod section {
    pub const RUN: &str = "run";
    pub const COMPONENTS: &str = "components";
    pub const DELIVERIES: &str = "deliveries";
    pub const INPUTS: &str = "inputs";
    pub const STRUCTURE: &str = "structure";
    pub(super) const METADATA: &str = "optional.metadata";

    pub(super) const KNOWN: [&str; 5] = [RUN, STRUCTURE, COMPONENTS, DELIVERIES, INPUTS];
    /// A reader skips an unknown section whose name starts with this, and rejects any other.
    pub(super) const OPTIONAL_PREFIX: &str = "optional.";
}

/// The content of the section `run`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RunHeader {
    pub clock: SavedClock,
    pub seed: u64,
    pub warm_up: Time,
    pub transition_count: u64,
    /// Whether a model has stopped the run.
    pub is_stopping: bool,
    pub component_count: u32,
    /// The digest of the top model's ports, and of the couplings from its inputs.
    pub interface_digest: u32,
    /// Whether the run did not track visits, so that its jobs in progress lack their arrival times and waits.
    #[serde(default)]
    pub omits_visits: bool,
}

/// The time, and the position among the steps of that instant.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SavedClock {
    pub time: Time,
    pub step_count: u64,
    pub round: [u32; 4],
    pub steps_in_round: u64,
}

impl RunHeader {
    /// No run reaches a count above this, so continuing one cannot overflow.
    const MAX_COUNT: u64 = 1 << 62;

    fn is_valid(&self) -> bool {
        let SavedClock { time, step_count, round, steps_in_round } = self.clock;
        time <= Time::MAX
            && steps_in_round <= step_count
            && step_count.max(self.transition_count) < RunHeader::MAX_COUNT
            && round.iter().all(|&count| count < u32::MAX / 2)
    }
}

/// The state of a simulation between two steps, from [`Simulation::save`](crate::Simulation::save).
///
/// It holds the bytes of a checkpoint file, which clones share. They do not depend on the platform.
#[derive(Clone)]
pub struct Checkpoint {
    bytes: Arc<Vec<u8>>,
    pub(crate) run: RunHeader,
}

impl Checkpoint {
    /// Returns the start of a file, to which sections can be appended.
    pub(crate) fn begin_file() -> Vec<u8> {
        [MAGIC, &FORMAT_VERSION.to_le_bytes(), &[0; 8]].concat()
    }

    /// Completes a file from [`begin_file`](Self::begin_file).
    pub(crate) fn finish_file(bytes: Vec<u8>, run: RunHeader) -> Result<Checkpoint, CheckpointError> {
        Checkpoint::finish_with_section(bytes, run, section::RUN, &run)
    }

    /// Appends the section `name` with one `record`, and then the length and the checksum.
    fn finish_with_section(
        mut bytes: Vec<u8>,
        run: RunHeader,
        name: &str,
        record: &impl Serialize,
    ) -> Result<Checkpoint, CheckpointError> {
        let mut encoder = Encoder::default();
        record.serialize(&mut encoder)?;
        encoder.append_section(name, &mut bytes);
        let length = (bytes.len() + CHECKSUM_LENGTH) as u64;
        bytes[HEADER_LENGTH - 8..HEADER_LENGTH].copy_from_slice(&length.to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.shrink_to_fit();
        Ok(Checkpoint { bytes: Arc::new(bytes), run })
    }

    /// Returns the length of the file that starts with `start`, so that a reader can reject a foreign file at once.
    /// It needs the first 32 bytes, or all if there are fewer.
    ///
    /// # Errors
    /// Returns an error if those are not the header of a checkpoint that this release can read.
    pub fn read_length(start: &[u8]) -> Result<u64, CheckpointError> {
        let common = start.len().min(MAGIC.len());
        if start.is_empty() || start[..common] != MAGIC[..common] {
            return Err(CheckpointError::Foreign);
        }
        let fields =
            start[common..].split_first_chunk().and_then(|(a, rest)| Some((*a, *rest.first_chunk()?)));
        let (actual, expected) = (start.len() as u64, (HEADER_LENGTH + CHECKSUM_LENGTH) as u64);
        let (version, length) = fields.ok_or(CheckpointError::Truncated { actual, expected })?;
        match u32::from_le_bytes(version) {
            FORMAT_VERSION => Ok(u64::from_le_bytes(length).max(expected)),
            0 => Err(CheckpointError::Corrupt("its format version is 0".into())),
            version => Err(CheckpointError::Unsupported(format!(
                "its format version is {version}, and this release reads version {FORMAT_VERSION}"
            ))),
        }
    }

    /// Reads the content of a checkpoint file, and verifies its checksum.
    ///
    /// # Errors
    /// Returns an error that says whether `bytes` is foreign, truncated, corrupt or from a later release.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Checkpoint, CheckpointError> {
        let (actual, expected) = (bytes.len() as u64, Checkpoint::read_length(&bytes)?);
        if actual < expected {
            return Err(CheckpointError::Truncated { actual, expected });
        }
        let (content, checksum) = bytes.split_at(bytes.len() - CHECKSUM_LENGTH);
        if actual > expected {
            return Err(CheckpointError::Corrupt(format!(
                "it is longer than the {expected} bytes that it declares"
            )));
        }
        if crc32fast::hash(content).to_le_bytes() != checksum {
            return Err(CheckpointError::Corrupt("its checksum does not match".into()));
        }
        let mut run = None;
        visit_sections(&bytes, section::RUN, &mut |decoder| {
            run = Some(RunHeader::deserialize(decoder)?);
            Ok(())
        })?;
        let invalid = || CheckpointError::Corrupt("its section `run` is missing or invalid".into());
        Ok(Checkpoint { bytes: Arc::new(bytes), run: run.filter(RunHeader::is_valid).ok_or_else(invalid)? })
    }

    /// Returns the content of the checkpoint file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the time of the clock when it was saved.
    pub fn time(&self) -> Time {
        self.run.clock.time
    }

    /// Returns the seed of the saved run.
    pub fn seed(&self) -> u64 {
        self.run.seed
    }

    /// Returns the time at which the statistics of the saved run start.
    pub fn warm_up(&self) -> Time {
        self.run.warm_up
    }

    /// Returns whether the saved run [tracked visits](crate::Settings::track_visits).
    pub fn tracks_visits(&self) -> bool {
        !self.run.omits_visits
    }

    /// Adds a value of the caller's own, such as the arguments from which it has built the model.
    ///
    /// # Errors
    /// Fails if `metadata` cannot be serialized.
    pub fn with_metadata(self, metadata: &impl Serialize) -> Result<Checkpoint, CheckpointError> {
        let mut bytes = Arc::unwrap_or_clone(self.bytes);
        bytes.truncate(bytes.len() - CHECKSUM_LENGTH);
        Checkpoint::finish_with_section(bytes, self.run, section::METADATA, metadata)
    }

    /// Returns the last value from [`with_metadata`](Self::with_metadata), if there is one.
    ///
    /// # Errors
    /// Fails if a value is not a `T`.
    pub fn read_metadata<T: DeserializeOwned>(&self) -> Result<Option<T>, CheckpointError> {
        let mut metadata = None;
        self.visit_records(section::METADATA, &mut |decoder| {
            metadata = Some(T::deserialize(decoder)?);
            Ok(())
        })?;
        Ok(metadata)
    }

    /// Calls `read` until it has consumed every section called `name`.
    pub(crate) fn visit_records(
        &self,
        name: &str,
        read: &mut RecordReader<'_>,
    ) -> Result<(), CheckpointError> {
        visit_sections(&self.bytes, name, read)
    }
}

type RecordReader<'a> = dyn FnMut(&mut Decoder<'_>) -> Result<(), CheckpointError> + 'a;

fn visit_sections(file: &[u8], requested: &str, read: &mut RecordReader<'_>) -> Result<(), CheckpointError> {
    let mut sections = Decoder::new(&file[HEADER_LENGTH..file.len() - CHECKSUM_LENGTH], &[]);
    while !sections.is_empty() {
        let (name, content) = (sections.read_text()?, sections.read_bytes()?);
        if name == requested {
            let (names, records) = Decoder::split_section(content)?;
            let mut decoder = Decoder::new(records, &names);
            while !decoder.is_empty() {
                read(&mut decoder)?;
            }
        } else if !section::KNOWN.contains(&name) && !name.starts_with(section::OPTIONAL_PREFIX) {
            return Err(CheckpointError::Unsupported(format!("it has the unknown section {name:?}")));
        }
    }
    Ok(())
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint").field("time", &self.time()).field("size", &self.bytes.len()).finish()
    }
}
