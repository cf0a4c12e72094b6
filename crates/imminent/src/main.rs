//! The `imminent` command.

fn main() -> std::process::ExitCode {
    imminent::main_with_blocks(imminent::catalog())
}
