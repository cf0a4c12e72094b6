//! Checks the manual: its commands and model files run, its Rust code is compiled, and its links resolve.
//!
//! A code block that cannot run on its own has `skip` after its language.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::support::*;

#[derive(Default)]
struct Page {
    path: PathBuf,
    /// The info string and the content of each fenced code block.
    blocks: Vec<(String, String)>,
    inline_code: Vec<String>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: PathBuf) -> Page {
        let source = fs::read_to_string(&path).unwrap();
        let (mut page, mut events) =
            (Page { path, ..Page::default() }, Parser::new_ext(&source, Options::all()));
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    page.blocks.push((info.to_string(), collect_text(&mut events)))
                }
                Event::Start(Tag::Heading { .. }) => page.anchors.push(to_anchor(&collect_text(&mut events))),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Code(code) => page.inline_code.push(code.to_string()),
                _ => {}
            }
        }
        page
    }

    fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }

    fn filter_blocks<'a>(&'a self, languages: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.blocks.iter().filter(|(info, _)| languages.contains(&&**info)).map(|(_, code)| &**code)
    }

    /// Returns the commands in shell blocks, and the inline commands that name an example.
    fn commands(&self) -> Vec<String> {
        let code = self.filter_blocks(&["sh", "bash", "console"]).collect::<String>().replace("\\\n", " ");
        let inline = self.inline_code.iter().map(String::as_str).filter(|code| code.contains(" examples/"));
        let lines = code.lines().chain(inline).map(|line| line.trim_start_matches("$ "));
        let lines = lines.map(|line| line.replace("cargo run --release -- ", "imminent "));
        lines.filter(|line| line.starts_with("imminent ")).collect()
    }

    fn resolves_link(&self, link: &str) -> bool {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { self.path.clone() } else { self.path.with_file_name(file) };
        target.exists() && (anchor.is_empty() || Page::read(target).anchors.iter().any(|name| name == anchor))
    }
}

fn collect_text(events: &mut Parser<'_>) -> String {
    let content = events.take_while(|event| !matches!(event, Event::End(_)));
    let get_text =
        |event| if let Event::Text(text) | Event::Code(text) = event { text.into() } else { String::new() };
    content.map(get_text).collect()
}

/// Converts a heading to its anchor, as GitHub does.
fn to_anchor(heading: &str) -> String {
    let is_removed = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    heading.to_lowercase().replace(is_removed, "").replace(' ', "-")
}

fn read_pages() -> Vec<Page> {
    let files = ["../..", "../../docs"]
        .into_iter()
        .flat_map(|directory| fs::read_dir(resolve_crate_path(directory)).unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).map(Page::read).collect()
}

#[cfg(unix)]
#[test]
fn documented_commands_run() {
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_imminent")).parent().unwrap();
    let path = format!("{}:{}", binary_directory.display(), env::var("PATH").unwrap());
    let mut count = 0;
    for page in read_pages() {
        let directory = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(EXAMPLES, directory.path().join("examples")).unwrap();
        for line in page.commands() {
            let location = format!("{}: {line}", page.name());
            let is_interactive = line.contains("--broker") || line.starts_with("imminent view");
            assert!(!is_interactive, "{location}\nneeds a broker or a browser, so its block needs `skip`");
            let mut shell = Command::new("sh");
            let (code, _, stderr) =
                capture_output(shell.args(["-c", &line]).current_dir(&directory).env("PATH", &path));
            assert_eq!(code, 0, "{location}\n{stderr}\nIf it cannot run by itself, its block needs `skip`.");
            count += 1;
        }
    }
    assert!(count >= 10, "only {count} commands were found");
}

#[test]
fn documented_model_files_run() {
    let mut count = 0;
    for page in read_pages() {
        for model in page.filter_blocks(&["toml"]) {
            let (code, _, stderr) = run_cli(create_directory(&[("m.toml", model)]), "run m.toml --until 2");
            let name = page.name();
            assert_eq!(code, 0, "{name}: {stderr}\nIf it is not a complete model, its block needs `skip`.");
            count += 1;
        }
    }
    assert!(count >= 4, "only {count} models were found");
}

/// The tutorial's blocks make one program, which is the example `carwash`.
#[test]
fn each_page_with_rust_is_a_doctest() {
    let doctests = fs::read_to_string(resolve_crate_path("../imminent-project/src/lib.rs")).unwrap();
    for page in read_pages().iter().filter(|page| page.name() != "tutorial.md") {
        for (info, _) in page.blocks.iter().filter(|(info, _)| info.starts_with("rust")) {
            let name = page.name();
            assert!(["rust", "rust,no_run"].contains(&&**info), "{name} has a block of `{info}`");
            assert!(doctests.contains(&format!("/{name}\")]")), "imminent-project has no doctest for {name}");
        }
    }
}

#[test]
fn no_link_is_broken() {
    let pages = read_pages();
    let links = pages.iter().flat_map(|page| page.links.iter().map(move |link| (page, link)));
    let broken = links.filter(|(page, link)| !link.contains("://") && !page.resolves_link(link));
    assert_eq!(Vec::from_iter(broken.map(|(page, link)| format!("{}: {link}", page.name()))), [""; 0]);

    let blocks = Page::read(resolve_crate_path("../../docs/blocks.md"));
    assert!(blocks.resolves_link("#job_frame") && blocks.links.contains(&"model-files.md".into()));
    assert!(!blocks.resolves_link("cells.md#job_frame") && !blocks.resolves_link("absent.md"));
}
