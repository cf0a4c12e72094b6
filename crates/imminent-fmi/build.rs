//! Compiles the two small binaries that an export copies into an FMU, so that exporting needs no compiler.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    for path in ["build.rs", "runtime", "src/export/protocol.rs"] {
        println!("cargo::rerun-if-changed={path}");
    }
    for (name, crate_type) in [("proxy", "cdylib"), ("launcher", "bin")] {
        let output_path = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")).join(name);
        // An empty file disables the export, and nothing else.
        fs::write(&output_path, []).expect("OUT_DIR exists");
        if env::var_os("CARGO_CFG_UNIX").is_none() {
            continue;
        }
        let mut rustc = Command::new(env::var_os("RUSTC").expect("Cargo sets it"));
        rustc.arg(format!("runtime/{name}.rs")).arg("-o").arg(&output_path);
        rustc.args(["--target", &env::var("TARGET").expect("Cargo sets it"), "--crate-type", crate_type]);
        rustc.args(["--edition=2024", "-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols"]);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        if !rustc.status().is_ok_and(|status| status.success()) {
            println!(
                "cargo::warning=`imminent export-fmu` will not work: `runtime/{name}.rs` did not compile"
            );
            fs::write(&output_path, []).expect("OUT_DIR exists");
        }
    }
}
