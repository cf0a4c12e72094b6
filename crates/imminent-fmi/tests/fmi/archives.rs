//! Files that are not valid FMUs for this platform.

use std::fs;

use imminent_fmi::Fmu;

use crate::plant::*;

#[track_caller]
fn assert_rejected(bytes: &[u8], expected: &str) {
    let plant = Plant::from_bytes(bytes);
    assert_error(
        plant.run("co_simulation", "", "", "x", 1.0),
        &["cannot load the FMU", "plant.fmu`", expected],
    );
}

fn create_with_entries(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let xml = format_description(3);
    create_archive(&[&[("modelDescription.xml", xml.as_bytes())], entries].concat())
}

/// Overwrites the uncompressed size that the central directory declares for each entry after the first.
fn declare_size(mut bytes: Vec<u8>, size: u32) -> Vec<u8> {
    let headers =
        Vec::from_iter((0..bytes.len()).filter(|&offset| bytes[offset..].starts_with(b"PK\x01\x02")));
    headers[1..].iter().for_each(|offset| bytes[offset + 24..][..4].copy_from_slice(&size.to_le_bytes()));
    bytes
}

#[test]
fn a_corrupt_archive_is_rejected() {
    let mut bytes = fs::read(Plant::new(3).get_path()).unwrap();
    assert_rejected(b"", "not a valid ZIP archive");
    assert_rejected(&bytes[..bytes.len() / 2], "not a valid ZIP archive");
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    assert_rejected(&bytes, "plant.so` cannot be extracted");
    assert_rejected(&create_archive(&[("other.xml", b"")]), "has no `modelDescription.xml`");
    assert_rejected(&declare_size(create_with_entries(&[("a", b"12345")]), 2), "`a` cannot be extracted");
}

#[test]
fn a_missing_file_and_a_directory_are_rejected() {
    let plant = Plant::new(3);
    let open = |path| Fmu::open(path).map_err(|error| error.to_string());
    assert_error(open(plant.get_directory().join("absent.fmu")), &["absent.fmu", "No such file"]);
    assert_error(open(plant.get_directory().into()), &["not a regular file"]);
}

#[test]
fn an_invalid_description_is_rejected() {
    for (old, new, expected) in [
        ("</ModelVariables>", "", "`modelDescription.xml` is invalid"),
        ("3.0", "1.0", "it is for FMI 1.0"),
        (
            r#"valueReference="1" "#,
            r#"valueReference="-1" "#,
            "`Float64` at line 5 has the invalid `valueReference` `-1`",
        ),
        (r#"modelIdentifier="plant""#, r#"modelIdentifier="../plant""#, "invalid `modelIdentifier`"),
        ("<Int32", "<Int128", "no known type"),
    ] {
        assert_rejected(
            &create_archive(&[("modelDescription.xml", format_description(3).replace(old, new).as_bytes())]),
            expected,
        );
    }
    let nested = ["<a>", "</a>"].map(|tag| tag.repeat(100_000)).concat();
    assert_rejected(&create_archive(&[("modelDescription.xml", nested.as_bytes())]), "is invalid");
}

#[test]
fn a_path_outside_the_archive_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let absolute = directory.path().join("written");
    for name in
        [absolute.to_str().unwrap(), "../imminent-test", "resources/../../imminent-test", r"..\imminent-test"]
    {
        assert_rejected(&create_with_entries(&[(name, b"")]), "has a path outside the archive");
    }
    assert!(!absolute.exists());
}

#[test]
fn an_archive_above_the_size_limit_is_rejected() {
    let bytes = create_with_entries(&[("a", b""), ("b", b"")]);
    assert_rejected(&declare_size(bytes, 3 << 30), "the limit is 4294967296");
}

#[test]
fn a_library_for_another_platform_is_rejected() {
    let others: [(_, &[u8]); _] =
        [("binaries/x86_64-windows/plant.dll", b""), ("binaries/aarch64-darwin/plant.dylib", b"")];
    assert_rejected(&create_with_entries(&others), "built only for `aarch64-darwin`, `x86_64-windows`");
    assert_rejected(&create_with_entries(&[("sources/plant.c", b"")]), "compile its sources first");
    assert_rejected(
        &create_with_entries(&[(&get_library_path(), b"text")]),
        "its library cannot be loaded: binaries/",
    );
}

#[test]
fn a_replaced_file_is_extracted_again() {
    let plant = Plant::new(2);
    assert_error(plant.run("co_simulation", "", "", "doubled[0]", 0.0), &["`doubled`"]);
    fs::copy(Plant::new(3).get_path(), plant.get_path()).unwrap();
    assert_rows(plant.run("co_simulation", "", "", "doubled[0]", 0.0), &[(0.0, 0.0)], 0.0);
}
