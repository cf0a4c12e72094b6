//! Restores a checkpoint into the model that has every block, continues the run, and saves it again.
//!
//! The length and the checksum are corrected first, so that a mutation reaches the code behind them. Seed it with
//! `crates/imminent/tests/checkpoints`.

#![no_main]

use std::sync::LazyLock;

use imminent::Error;
use imminent::checkpoint::Checkpoint;
use imminent::file::ModelFile;
use imminent::recipe::{Overrides, Recipe, RestoreMode};

const MODEL_PATH: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/imminent/tests/checkpoints/every_block.toml");
const LENGTH_FIELD: std::ops::Range<usize> = 17..25;

static MODEL: LazyLock<ModelFile> =
    LazyLock::new(|| ModelFile::load(MODEL_PATH, &imminent::catalog()).unwrap());

fn continue_run(bytes: Vec<u8>) -> Result<(), Error> {
    let mode = if bytes.len().is_multiple_of(2) { RestoreMode::SavedSeed } else { RestoreMode::Replication };
    let checkpoint = Checkpoint::from_bytes(bytes)?;
    let _ = checkpoint.read_metadata::<serde_json::Value>();
    let mut simulation = MODEL
        .build(&Overrides::new())
        .unwrap()
        .restore(checkpoint, mode)
        .start(imminent_fuzz::create_settings())?;
    (0..20).try_for_each(|_| simulation.step().map(drop))?;
    simulation.results()?;
    Checkpoint::from_bytes(simulation.save()?.as_bytes().into()).unwrap();
    Ok(())
}

libfuzzer_sys::fuzz_target!(init: imminent_fuzz::ignore_model_panics(), |bytes: &[u8]| {
    let _ = Checkpoint::read_length(bytes);
    if bytes.len() >= LENGTH_FIELD.end + 4 {
        let mut corrected = bytes[..bytes.len() - 4].to_vec();
        corrected[LENGTH_FIELD].copy_from_slice(&(bytes.len() as u64).to_le_bytes());
        corrected.extend(crc32fast::hash(&corrected).to_le_bytes());
        let _ = continue_run(corrected);
    }
});
