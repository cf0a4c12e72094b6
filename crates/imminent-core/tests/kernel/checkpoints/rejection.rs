//! What cannot be saved or restored is named.

use imminent::checkpoint::CheckpointError;
use imminent::prelude::*;
use imminent::{Checkpoint, Error};

use super::{Sampler, build_pair, create_settings, run_pair_until};
use crate::models::Ticker;

fn restore_into(model: Coupled<()>, settings: Settings) -> String {
    let mut simulation = Simulation::with_settings(model, settings).unwrap();
    let error = simulation.restore(&run_pair_until(5).save().unwrap()).unwrap_err().to_string();
    error.trim_prefix("the checkpoint does not fit the model: ").into()
}

#[test]
fn a_changed_model_is_rejected_by_name() {
    let cases: [(&[(&str, u64)], &str); 5] = [
        (
            &[("a", 1), ("b", 3)],
            "`period` of `b` differs from the saved run, and cannot change in a restored one",
        ),
        (&[("a", 1), ("c", 2)], "it has a component `b`, which the model lacks"),
        (&[("a", 1), ("c", 2), ("b", 2)], "`c` is new, or has moved before `b`"),
        (&[("a", 1), ("b", 2), ("c", 2)], "`c` is new"),
        (&[("a", 1), ("b", 2)], "the ports of `a`, or the couplings from it, have changed"),
    ];
    for (index, (components, expected)) in cases.into_iter().enumerate() {
        let mut model = Coupled::new();
        let handles =
            Vec::from_iter(components.iter().map(|&(name, period)| model.add(name, Sampler::every(period))));
        if index < 4 {
            model.connect(handles[0].output, handles[1].input);
        }
        assert_eq!(restore_into(model, create_settings()), expected);
    }
}

#[test]
fn a_warm_up_cannot_move_within_the_past() {
    let error = restore_into(build_pair(), create_settings().warm_up(Time::whole(2)));
    assert_eq!(error, "`warm_up` was 0, and cannot change to 2, before the checkpoint at 5");
}

#[test]
fn a_model_that_has_not_opted_in_is_named_when_it_is_built() {
    let mut model = build_pair();
    ["one", "two"].into_iter().for_each(|name| _ = model.add(name, Ticker(Time::whole(1), 1)));
    let error = Simulation::with_settings(model, create_settings()).unwrap_err().to_string();
    assert!(
        error.starts_with("`one`, `two` cannot be saved in a checkpoint: the type `Ticker<i32>` needs"),
        "{error}"
    );
}

#[test]
fn checkpoints_must_be_enabled_and_restored_before_the_run() {
    let is_invalid = |error| matches!(error, Error::Checkpoint(CheckpointError::InvalidOperation(_)));
    let (mut disabled, checkpoint) =
        (Simulation::new(build_pair()).unwrap(), run_pair_until(5).save().unwrap());
    assert!(is_invalid(disabled.save().unwrap_err()));
    assert!(is_invalid(disabled.restore(&checkpoint).unwrap_err()));
    assert!(is_invalid(run_pair_until(1).restore(&checkpoint).unwrap_err()));
    disabled.run_until(Time::whole(1)).unwrap();
}

#[test]
fn truncated_corrupt_and_foreign_files_are_distinguished() {
    let bytes = run_pair_until(5).save().unwrap().as_bytes().to_vec();
    let read = |bytes: &[u8]| Checkpoint::from_bytes(bytes.into()).unwrap_err();
    assert_eq!([read(b""), read(b"[components]")], [CheckpointError::Foreign, CheckpointError::Foreign]);
    for length in 1..bytes.len() {
        std::assert_matches!(read(&bytes[..length]), CheckpointError::Truncated { .. });
    }
    for index in 13..bytes.len() {
        let mut changed = bytes.clone();
        changed[index] ^= 4;
        match index {
            13..17 => std::assert_matches!(read(&changed), CheckpointError::Unsupported(_)),
            17..25 => _ = read(&changed),
            _ => std::assert_matches!(read(&changed), CheckpointError::Corrupt(_)),
        }
    }
}

#[test]
fn invalid_content_with_a_valid_checksum_is_an_error_or_runs() {
    let bytes = run_pair_until(5).save().unwrap().as_bytes().to_vec();
    let (content_length, mut error_count) = (bytes.len() - 4, 0);
    for (index, value) in
        (25..content_length).flat_map(|index| [0, 1, 15, 127, 255].map(|value| (index, value)))
    {
        let mut changed = bytes[..content_length].to_vec();
        changed[index] = value;
        changed.extend(crc32fast::hash(&changed).to_le_bytes());
        let mut simulation = Simulation::with_settings(build_pair(), create_settings()).unwrap();
        let restored =
            Checkpoint::from_bytes(changed).map_err(Error::from).and_then(|it| simulation.restore(&it));
        error_count += usize::from(restored.and_then(|()| simulation.step()).is_err());
    }
    assert!(error_count > bytes.len());
}
