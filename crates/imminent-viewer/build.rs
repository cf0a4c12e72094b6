//! Passes this crate's directory to the build script of `imminent`.

fn main() {
    println!("cargo::metadata=directory={}", std::env::var("CARGO_MANIFEST_DIR").expect("set by Cargo"));
    println!("cargo::rerun-if-changed=build.rs");
}
