//! Parameters that are lists or look-up tables.

use imminent_config::input::{TimeBase, TimeUnit, read_lookup_table};

use super::*;

fn read_table(text: &str, column: Option<&str>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let table = read_lookup_table(&file, column, &TimeBase::new().with_unit(TimeUnit::Minute));
    table.map(|list| list.to_string()).map_err(|error| error.to_string())
}

#[test]
fn each_layout_of_a_table_gives_the_same_rows() {
    for text in [
        "2,-0.5,1\n3,4",
        "a,b,c\r\n2,-0.5,1\r\n3,4,\r\n",
        "Routes of plant 4\n\nproduct;a;b;c\nbracket;2;-0,5;1\nshaft;3;4;NA",
        ",0,1,2\n0,2,-0.5,1\n1,3,4,",
        "a\tb (s)\tc (s)\n2\t-30\t60\n3\t240\t",
        "a|b|c\n||[s]\n2|-0.5|60\n3|4",
    ] {
        assert_eq!(read_table(text, None).as_deref(), Ok("[[2, -0.5, 1], [3, 4]]"), "{text}");
    }
}

#[test]
fn one_column_is_a_list_of_numbers() {
    for (text, column) in [
        ("90\n1.5", None),
        ("name,stay\nx,90\ny,1.5\nz,", None),
        ("id,day,Stay (h)\n1,2024-03-01,1.5\n2,2024-03-02,0.025", Some("stay")),
    ] {
        assert_eq!(read_table(text, column).as_deref(), Ok("[90, 1.5]"), "{text}");
    }
}

#[test]
fn invalid_tables_name_their_cause() {
    for (text, column, expected) in [
        ("a,b,c\n1,,3\n1,2,3", None, "line 2: a number is missing"),
        ("a,b\nx,\ny,1", Some("b"), "line 2: a number is missing"),
        ("a,b\n1,2\n3,many", None, "line 3: a look-up table takes numbers, not `many`"),
        ("stay\n1,5", None, "line 2: `5` is after the last column"),
        ("a,b\n1,2", Some("c"), "there is no column `c`; the file has `a`, `b`"),
        ("k,a,b\nx,1,2\nTotal,1,2", None, "line 3: this row is a total"),
        ("k,a,b\nx,,\ny,1,2", None, "line 2: this row has no numbers"),
        ("a,b\n", None, "the file has no numbers"),
    ] {
        let error = read_table(text, column).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn lists_are_passed_on_indexed_and_overridden() {
    let text = r#"
        outputs = ["out"]
        parameters = { scale = 2, times = [[1, "scale * 2"], [3]] }
        components.each = { type = "stage", count = "len(times)", own = "times[i]" }
        couplings = { "each[i].out" = "out" }
        results.first = "times[0][0]"

        [models.stage]
        outputs = ["out"]
        parameters.own = []
        components.steps = { type = "schedule", events = [["own[0]", "len(own) - 1"]] }
        components.pick = { type = "function", formula = "own[input]" }
        couplings = { "steps.output" = "pick.input", "pick.output" = "out" }
    "#;
    assert_eq!(collect_outputs(text), ["1 out 4.0", "3 out 3.0"]);
    let file = ModelFile::parse("model.toml", text, &Catalog::standard()).unwrap();
    let scenario = file.build(&Overrides::new().with("times", "[[scale, 7]]")).unwrap();
    assert_eq!(scenario.parameters[1].1, "[[2, 7]]");
    assert_eq!(scenario.start(Settings::default()).unwrap().results().unwrap().number("first"), Some(2.0));

    // Instances that differ only in a list are validated separately.
    assert!(get_build_error(&text.replace("[3]]", "[]]")).contains("`own` has no element 0"));
    assert!(get_build_error("parameters.x = [1, [2]]").contains("same depth"));
    assert!(get_build_error("parameters.x = { path = 'a.csv' }").contains("a look-up table is written"));
    assert!(get_build_error("parameters.x = [1]\nuntil = 'x'").contains("`x` is a list"));
}
