//! Runs and sweeps on MPI ranks.

use super::*;

#[test]
fn ranks_change_nothing_in_any_conformance_case_or_example() {
    for (index, model) in list_all_models().iter().enumerate() {
        // Ten million iterations of a loop would take minutes with more ranks than cores.
        let ranks = if model.ends_with("zero-time-loop.toml") { 1 } else { 2 + index % 2 };
        assert_matches_sequential(model, index % 3 > 0, |flags| {
            create_mpirun(&[(ranks, &create_run_command(model, flags))])
        });
    }
}

#[test]
fn ranks_with_different_models_or_a_missing_file_are_rejected() {
    let model = get_example_path("mm1");
    let rank_0 = create_run_command(&model, &["--seed", "1"]);
    for (other, message) in [
        (create_run_command(&model, &["--seed", "2"]), "rank 1 was given another model"),
        (create_run_command(Path::new("absent.toml"), &["--seed", "1"]), "absent.toml"),
    ] {
        assert_exit(capture_output(&mut create_mpirun(&[(1, &rank_0), (1, &other)])), 2, message);
    }
}

#[test]
fn a_plot_on_ranks_is_complete_or_rejected() {
    let model = r#"
        until = 2
        components.first = { type = "pulse_generator", period = 1 }
        components.chart = { type = "plot" }
        components.cells = { type = "cell_space", scenario.shape = [2], state.on = "x" }
        components.last = { type = "pulse_generator", period = 1, size = 7 }
        couplings = { "last.output" = "chart.input" }
    "#;
    let directory = create_directory(&[("m.toml", model)]);
    let run_on_ranks = |line: &str, cut: &str| {
        let mut rank = create_imminent();
        capture_output(
            create_mpirun(&[(2, rank.args(line.split(' ')).args(["--cut", cut]))]).current_dir(&directory),
        )
    };
    for (line, cut) in [("run m.toml --plot -", "chart"), ("report m.toml -o -", "cells")] {
        assert_exit(run_on_ranks(line, cut), 2, &format!("error: `{cut}"));
        let (code, output, stderr) = run_on_ranks(line, "last");
        assert!(code == 0 && output == run_cli(&directory, line).1, "{line}: {stderr}");
    }
}

#[cfg(target_os = "linux")]
mod signals {
    use std::process::Child;

    use tempfile::TempDir;

    use super::*;
    use crate::output_files::*;

    /// Starts an endless command on two ranks, and returns `mpirun` and the process ID of each rank.
    fn spawn_ranks(arguments: &str) -> (TempDir, Child, [u32; 2]) {
        let model = r#"
            outputs = ["tick"]
            components.clock = { type = "pulse_generator", period = 1 }
            components.late = { type = "delay", delay = 0.5 }
            couplings = { "clock.output" = "late.input", "late.output" = "tick" }
        "#;
        let directory = create_directory(&[("m.toml", model), ("old.csv", OLD_CONTENT)]);
        let mut command = create_mpirun(&[(2, create_imminent().args(arguments.split(' ')))]);
        let launcher = spawn_piped(command.env(KILL_TIMEOUT_VARIABLE, "1").current_dir(&directory));
        let find_rank = |rank| {
            let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", launcher.id())).unwrap();
            let variable = format!("OMPI_COMM_WORLD_RANK={rank}\0");
            let is_rank = |id: &&str| {
                let environment = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
                String::from_utf8_lossy(&environment).contains(&variable)
            };
            children.split_whitespace().find(is_rank).map(|id| id.parse().unwrap())
        };
        let rank_ids = [0, 1].map(|rank| {
            wait_until(|| find_rank(rank).is_some());
            find_rank(rank).unwrap()
        });
        rank_ids.into_iter().for_each(wait_for_handlers);
        (directory, launcher, rank_ids)
    }

    #[test]
    fn a_signal_to_any_rank_or_to_mpirun_completes_the_files() {
        for target_index in 0..3 {
            let (directory, launcher, [first, second]) = spawn_ranks("run m.toml --trace old.csv --json");
            wait_for_partial_file(&directory);
            send_signals([first, second, launcher.id()][target_index], &["TERM"]);
            let output = launcher.wait_with_output().unwrap();
            let trace = read_file(&directory, "old.csv");
            assert!(trace.ends_with('\n') && trace.lines().count() > 100, "{output:?}");
            // `mpirun` has an exit code of its own, and stops forwarding output.
            let has_summary = String::from_utf8_lossy(&output.stdout).contains(r#""interrupted":true"#);
            assert!(!output.status.success());
            assert!(target_index == 2 || output.status.code() == Some(130) && has_summary, "{output:?}");
        }
    }

    #[test]
    fn a_signal_to_any_rank_ends_a_sweep() {
        for rank in 0..2 {
            let (directory, launcher, rank_ids) = spawn_ranks("sweep m.toml --csv old.csv");
            send_signals(rank_ids[rank], &["TERM"]);
            assert_eq!(launcher.wait_with_output().unwrap().status.code(), Some(130));
            assert_eq!(read_file(&directory, "old.csv"), OLD_CONTENT);
        }
    }

    #[test]
    fn a_killed_rank_ends_the_run_and_commits_no_file() {
        let (directory, launcher, rank_ids) =
            spawn_ranks("run m.toml --trace old.csv --outputs new.csv --plot new.svg");
        wait_for_partial_file(&directory);
        send_signals(rank_ids[1], &["KILL"]);
        let output = launcher.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!output.status.success() && message.contains("signal 9"));
        assert_eq!(read_file(&directory, "old.csv"), OLD_CONTENT);
        let mut names = list_files(&directory);
        names.retain(|name| !name.contains(".partial-") || read_file(&directory, name).is_empty());
        assert_eq!(names, ["m.toml", "old.csv"]);
    }
}

#[test]
fn rank_0_reads_the_inputs_for_all_ranks() {
    let model = r#"
        inputs = ["x"]
        components = { first = { type = "sum" }, last = { type = "tally" } }
        couplings.x = ["first.input", "last.input"]
    "#;
    // More than one chunk of the broadcast.
    let table = format!("time,port,value\n1,x,2{}\n2,x,5\n", "\n".repeat(3 << 19));
    let directories = [&*table, "time,port,value\n1,x,100\n"]
        .map(|table| create_directory(&[("m.toml", model), ("in.csv", table)]));
    for command_name in ["sweep", "run"] {
        let expected = run_cli(&directories[0], &format!("{command_name} m.toml --json --inputs in.csv"));
        assert!(expected.0 == 0 && expected.1.contains("3.5"), "{expected:?}");
        for path in ["in.csv", "-"] {
            let commands = directories.each_ref().map(|directory| {
                let mut command = create_imminent();
                command.current_dir(directory).args([command_name, "m.toml", "--json", "--inputs", path]);
                command
            });
            let table = fs::File::open(directories[0].path().join("in.csv")).unwrap();
            let (code, stdout, stderr) =
                capture_output(create_mpirun(&[(1, &commands[0]), (1, &commands[1])]).stdin(table));
            assert_eq!((code, &stdout), (0, &expected.1), "{stderr}");
        }
    }
}

#[test]
fn ranks_that_differ_in_a_referenced_file_are_rejected() {
    for (component, name, template) in [
        ("type = 'schedule', file = 'table'", "table", "time,value\n1,N\n"),
        ("type = 'part.toml', count = 2", "part.toml", "components.wait = { type = 'delay', delay = N }"),
    ] {
        let model = format!("components.a = {{ {component} }}");
        let directories = ["1", "2"]
            .map(|value| create_directory(&[("m.toml", &model), (name, &template.replace('N', value))]));
        let [first, second] =
            directories.each_ref().map(|directory| create_run_command(&directory.path().join("m.toml"), &[]));
        let output = capture_output(&mut create_mpirun(&[(1, &first), (1, &second)]));
        assert_exit(output, 2, "rank 1 was given another model");
    }
}

#[test]
fn a_sweep_distributes_its_runs() {
    let mut sweep = create_imminent();
    sweep.arg("sweep").arg(get_example_path("mm1"));
    sweep.args(["--until", "3000", "--replications", "7", "--vary", "load=0.3,0.6", "--csv"]);
    let (code, expected, stderr) = capture_output(&mut sweep);
    assert_eq!((code, expected.lines().count()), (0, 15), "{stderr}");
    assert_eq!(capture_output(&mut create_mpirun(&[(3, &sweep)])).1, expected);
}

#[test]
fn a_checkpoint_moves_between_numbers_of_ranks() {
    let (model, directory) =
        (resolve_crate_path("tests/checkpoints/every_block.toml"), create_directory(&[]));
    let run_on_ranks = |ranks, flags: &[&str]| {
        let (code, stdout, stderr) = capture_output(&mut create_mpirun(&[(
            ranks,
            create_run_command(&model, flags).current_dir(&directory),
        )]));
        assert_eq!(code, 0, "{stderr}");
        stdout
    };
    run_on_ranks(3, &["--until", "10", "--seed", "5", "--save", "saved"]);
    let restored = run_on_ranks(2, &["--until", "20", "--restore", "saved", "--json"]);
    assert_eq!(restored, run_model(&model, &["--until", "20", "--seed", "5", "--json"]));
}
