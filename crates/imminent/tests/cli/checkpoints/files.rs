//! A checkpoint file is whole or is rejected with the reason.

use super::*;

#[test]
fn invalid_files_are_rejected_with_the_reason() {
    let directory = create_warm_directory();
    let mut bytes = fs::read(directory.path().join("warm")).unwrap();
    fs::write(directory.path().join("short"), &bytes[..100]).unwrap();
    bytes[100] ^= 1;
    fs::write(directory.path().join("changed"), bytes).unwrap();
    for (flags, message) in [
        ("--restore short", "`short`: the checkpoint is truncated"),
        ("--restore changed", "its checksum does not match"),
        ("--restore m.toml", "it is not an Imminent checkpoint"),
        ("--restore absent", "cannot restore `absent`"),
        ("--restore warm --until 499", "it was saved at time 500, but the run ends at 499"),
        ("--restore warm --outputs warm", "`warm` is the checkpoint to restore"),
        ("--save m.toml", "is the model file"),
        ("--save absent/file", "cannot write"),
        ("--save .", "needs a regular file"),
        ("--save file --save-every 10", "such as 30s"),
    ] {
        assert_exit(run_cli(&directory, &format!("run m.toml {flags}")), 2, message);
    }
}

/// Asserts that a checkpoint is later than `warm`, and lies on the uninterrupted run.
#[cfg(unix)]
fn assert_is_later_state(directory: &TempDir, name: &str) {
    let restored = run_json(directory, &format!("run m.toml --restore {name} --until 1e9 --steps 0"));
    let time = restored["time"].as_f64().unwrap();
    assert!(time > 500.0);
    let until = format!("--until {}", time.ceil() + 1.0);
    assert_eq!(
        run_json(directory, &format!("run m.toml --restore {name} {until}")),
        run_json(directory, &format!("run m.toml {until}"))
    );
}

#[cfg(unix)]
#[test]
fn a_signal_saves_and_a_kill_leaves_the_latest_periodic_save() {
    for signal in ["INT", "TERM", "KILL"] {
        let directory = create_warm_directory();
        let arguments = "run m.toml --restore warm --until 1e9 --save later --save-every 1ms".split(' ');
        let child = spawn_piped(create_imminent().current_dir(&directory).args(arguments));
        wait_until(|| directory.path().join("later").exists());
        send_signals(child.id(), &[signal]);
        let output = child.wait_with_output().unwrap();
        if signal != "KILL" {
            assert_eq!(output.status.code(), Some(130));
            assert!(String::from_utf8(output.stderr).unwrap().contains("`--restore later` continues"));
        }
        assert_is_later_state(&directory, "later");
    }
}

/// A limit on the size of files makes a write fail part of the way, as a full disk does. Unless SIGXFSZ is ignored, it
/// kills the process at that point.
#[cfg(unix)]
#[test]
fn a_failed_or_killed_save_leaves_the_previous_checkpoint() {
    let directory = create_warm_directory();
    let previous = fs::read(directory.path().join("warm")).unwrap();
    for (trap, expected_code) in [("trap '' XFSZ;", Some(1)), ("", None)] {
        let script = format!(
            "{trap} ulimit -c 0; ulimit -f 1; exec \"$0\" run m.toml --restore warm --until 600 --save warm"
        );
        let mut shell = std::process::Command::new("sh");
        let output = shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_imminent")])
            .current_dir(&directory)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), expected_code);
        assert!(fs::read(directory.path().join("warm")).unwrap() == previous);
        if expected_code.is_some() {
            assert!(String::from_utf8(output.stderr).unwrap().contains("cannot save `warm` at time 600"));
            assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
        }
    }
}

/// The checksum is corrected after each change, so that the change reaches the code that reads the content.
#[test]
fn a_changed_checkpoint_is_an_error_or_runs() {
    use imminent::recipe::{Overrides, Recipe, RestoreMode};
    use imminent::{Checkpoint, Prng, RngExt, Settings};
    use rand::SeedableRng;

    let path = resolve_crate_path("tests/checkpoints/every_block.toml");
    let model = imminent::file::ModelFile::load(&path, &imminent::catalog()).unwrap();
    let original = fs::read(path.with_file_name("version-1.checkpoint")).unwrap();
    let count = std::env::var("MUTATION_COUNT").map_or(300, |text| text.parse().unwrap());
    let (mut random, mut error_count) = (Prng::seed_from_u64(1), 0);
    for index in 0..count {
        let mut bytes = original[..original.len() - 4].to_vec();
        let position = random.random_range(25..bytes.len());
        bytes[position] =
            if index % 2 == 0 { random.random() } else { bytes[position] ^ 1 << random.random_range(0..8) };
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let continue_run = || {
            let scenario = model.build(&Overrides::new()).unwrap();
            let mode = [RestoreMode::SavedSeed, RestoreMode::Replication][index / 2 % 2];
            let mut simulation =
                scenario.restore(Checkpoint::from_bytes(bytes)?, mode).start(Settings::default())?;
            (0..30).try_for_each(|_| simulation.step().map(drop))?;
            simulation.results().and(simulation.save())
        };
        error_count += usize::from(continue_run().is_err());
    }
    assert!(error_count > count / 10 && error_count < count);
}
