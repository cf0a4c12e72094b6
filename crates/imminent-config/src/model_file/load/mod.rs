//! Parses and validates a model file and the files that it includes, and produces a [`Library`].

mod couplings;
mod document;
mod model;
mod order;
pub(super) mod study;
mod time_base;
mod types;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::arguments::{Argument, ArgumentContext, Diagnostic, Diagnostics, ParseResult, Span, Table};
use crate::catalog::{BlockType, Catalog, PythonLoader};
use crate::model_file::definition::{ComponentKind, Library};
use model::take_table;

type ModelIndices = BTreeMap<String, usize>;

/// A parsed file whose models have been assigned indices in the library.
struct ParsedFile {
    name: String,
    top: Table,
    models: Vec<(String, Table)>,
    local: ModelIndices,
}

struct FileLoader<'a> {
    blocks: BTreeMap<&'static str, Arc<BlockType>>,
    python_loader: Option<PythonLoader>,
    diagnostics: &'a Diagnostics,
    /// The index of the top-level model of each file that has been included.
    loaded: HashMap<PathBuf, ParseResult<usize>>,
    pending: VecDeque<ParsedFile>,
    model_count: usize,
}

/// Continues after any error other than a syntax error, and omits the invalid items.
pub fn load_library(text: Span, catalog: &Catalog, diagnostics: &Diagnostics) -> ParseResult<Library> {
    let blocks = catalog.blocks().into_iter().map(|block| (block.name(), Arc::new(block.clone()))).collect();
    let mut files = FileLoader {
        blocks,
        python_loader: catalog.python_loader,
        diagnostics,
        loaded: HashMap::new(),
        pending: VecDeque::new(),
        model_count: 0,
    };
    files.loaded.extend(text.source.path.canonicalize().map(|path| (path, Ok(0))));
    files.enqueue_file(&text)?;

    let mut definitions = Vec::new();
    while let Some(ParsedFile { name, top, models, local }) = files.pending.pop_front() {
        let mut resolve = |name: Argument<'_>| files.resolve_type(name, &local);
        let file = definitions.len();
        definitions.push(model::parse_definition(name, top, (file, true), &mut resolve, diagnostics));
        for (name, table) in models {
            definitions.push(model::parse_definition(name, table, (file, false), &mut resolve, diagnostics));
        }
    }
    let context = ArgumentContext { names: &(), diagnostics };
    definitions.iter().for_each(|definition| model::validate_keys(definition, &definitions, context));
    time_base::validate_units(&definitions, diagnostics);
    for model in order::sort_inner_first(&mut definitions, diagnostics) {
        types::infer_types(&mut definitions, model, catalog, diagnostics);
    }
    Ok(Library { models: definitions, tables: Default::default() })
}

impl FileLoader<'_> {
    fn enqueue_file(&mut self, text: &Span) -> ParseResult<usize> {
        let mut top = document::parse_document(text, self.diagnostics)?;
        let entries = take_table(&mut top, "models", self.diagnostics).0.into_iter();
        let models: Vec<_> = entries
            .map(|entry| (entry.key.clone(), model::into_table(&entry.key, entry.value, self.diagnostics)))
            .collect();
        let model_index = self.model_count;
        self.model_count += 1 + models.len();
        let local = models.iter().map(|(name, _)| name.clone()).zip(model_index + 1..).collect();
        let name = text.source.path.display().to_string();
        self.pending.push_back(ParsedFile { name, top, models, local });
        Ok(model_index)
    }

    /// A model in the same file shadows a block, so that adding a block to the catalog breaks no file.
    fn resolve_type(&mut self, argument: Argument<'_>, local: &ModelIndices) -> ParseResult<ComponentKind> {
        let (name, span) = (argument.text()?, &argument.value()?.span);
        if let Some(&model) = local.get(name) {
            Ok(ComponentKind::Model(model))
        } else if let Some(block) = self.blocks.get(name) {
            Ok(ComponentKind::Block(block.clone()))
        } else if let Some((file, class)) = name.rsplit_once(':').filter(|(file, _)| file.ends_with(".py")) {
            self.load_python_class(&span.source.path.with_file_name(file), class, span)
        } else if name.contains(['/', '\\', '.']) {
            self.include_file(argument.path()?, span).map(ComponentKind::Model)
        } else {
            Err(self.diagnostics.add_with(|| {
                let valid = self.blocks.keys().copied().chain(local.keys().map(String::as_str));
                let diagnostic = Diagnostic::new(span, format!("unknown type `{name}`"));
                diagnostic.with_help("`imminent blocks` lists the blocks").suggest(name, valid)
            }))
        }
    }

    fn load_python_class(&self, path: &Path, class: &str, span: &Span) -> ParseResult<ComponentKind> {
        let Some(load) = self.python_loader else {
            let message =
                format!("`{class}` is a Python class, so this model needs Imminent's Python package");
            let help = "install it with pip, and use `python -m imminent` in place of this program";
            return Err(self.diagnostics.add(Diagnostic::new(span, message).with_help(help)));
        };
        let block =
            load(path, class).map_err(|message| self.diagnostics.add(Diagnostic::new(span, message)))?;
        Ok(ComponentKind::Block(block.into()))
    }

    fn include_file(&mut self, path: PathBuf, span: &Span) -> ParseResult<usize> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        if let Some(&loaded) = self.loaded.get(&identity) {
            return loaded;
        }
        let text = Span::read(&path).map_err(|message| self.diagnostics.add(Diagnostic::new(span, message)));
        let model = text.and_then(|text| self.enqueue_file(&text));
        self.loaded.insert(identity, model);
        model
    }
}
