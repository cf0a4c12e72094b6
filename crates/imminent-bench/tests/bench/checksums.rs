use crate::{ENGINES, parse_report, run_bench};

/// Asserts that all engines give the same checksum and transition count for `workload`, and returns both.
fn run_on_all_engines(workload: &str) -> (u64, u64) {
    let results = ENGINES.map(|engine| {
        let report = parse_report(&run_bench(["--engine", engine].into_iter().chain(workload.split(' '))));
        (report["checksum"].as_str().unwrap().parse().unwrap(), report["transitions"].as_u64().unwrap())
    });
    assert_eq!(results, [results[0]; ENGINES.len()], "{ENGINES:?} on {workload}");
    results[0]
}

#[test]
fn small_workloads_match_reference_checksums() {
    assert_eq!(run_on_all_engines("queue 1000"), (243532258, 3999));
    assert_eq!(run_on_all_engines("phold 10 10000000"), (5360206061861365221, 332));
    assert_eq!(run_on_all_engines("life 16 50"), (6734307192066060906, 7409));
}

#[test]
fn devstone_follows_its_closed_formulas() {
    for (width, depth) in [(2, 1), (2, 2), (3, 5), (7, 4), (12, 9)] {
        let run = |kind| run_on_all_engines(&format!("devstone {kind} {width} {depth}"));
        let (row, levels) = (width - 1, depth - 1);
        let atomics = row * levels + 1;
        assert_eq!(run("LI"), (atomics, 2 * atomics));

        // Atomic i of a chain receives i messages in successive steps, and makes one more transition to become passive.
        let messages = row * width / 2 * levels + 1;
        assert_eq!(run("HI"), (messages, messages + atomics));
        assert_eq!(run("HO"), (messages, messages + atomics));

        // Level l (zero-based) has input in 1 + l·row steps: one message per step at level 0, and `row` at deeper
        // levels.
        let at_level = |level: u64| {
            let inputs_per_step = if level == 0 { 1 } else { row };
            (1 + level * row) * (2 * row * inputs_per_step + row * (row - 1) / 2 + row * row)
        };
        assert_eq!(run("HOmod").0, 1 + (0..levels).map(at_level).sum::<u64>());
    }
}

#[test]
fn engines_agree_on_every_workload() {
    // The sizes are large enough for events to coincide.
    for workload in
        ["hub 1500 2", "types 450 60", "large 10 10000000", "heap 10 10000000", "spread 20 2000000000000"]
    {
        let (checksum, transitions) = run_on_all_engines(workload);
        assert!(checksum != 0 && transitions > 300, "{workload} has too few transitions");
    }
    assert_eq!(run_on_all_engines("timeout 20 300").1, 20 * (2 * 300 + 1));
    assert_eq!(run_on_all_engines("pipeline 50 40").1, 40 * (2 * 50 + 2));
}

#[test]
fn a_cell_space_reaches_the_generation_of_life() {
    // `life` shows the initial cells at time 1, and a cell space computes their successors at time 0.
    let (checksum, _) = run_on_all_engines("life 16 22");
    assert_ne!(checksum, 0);
    assert_eq!(parse_report(&run_bench(["cells", "16", "20"]))["checksum"], checksum.to_string());
}

#[test]
fn churn_matches_the_reference_checksum() {
    let report = parse_report(&run_bench(["churn", "100", "10000000"]));
    assert_eq!(report["checksum"], "4590919451024923851");
    assert_eq!(report["transitions"], 3974);
}

#[test]
fn empty_workloads_have_no_transitions() {
    for workload in ["queue 0", "phold 2 0", "life 3 0", "hub 1 0", "timeout 1 0", "pipeline 1 0"] {
        assert_eq!(run_on_all_engines(workload), (0, 0), "{workload}");
    }
}

#[test]
fn invalid_sizes_are_rejected() {
    for workload in ["phold 1 10", "life 2 10", "devstone HI 5 0", "devstone XY 5 5", "queue"] {
        assert_eq!(run_bench(workload.split(' ')).status.code(), Some(2), "{workload}");
    }
}
