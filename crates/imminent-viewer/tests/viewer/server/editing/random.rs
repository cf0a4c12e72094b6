//! Random sequences of edits, compared with a reference model of the flattened structure.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

/// One model in each of TOML's forms. Every block passes numbers on, after a delay that identifies it.
const MODELS: [&str; 4] = [
    "# Header.\n\n[components]\n# First.\na = { type = 'delay', delay = 1 }\nb.type = 'delay'\nb.delay = 2\n\n[couplings]\n# Wires.\n'a.output' = ['b.input']\nb.output = { to = 'a.input' }\n# End.\n",
    "# Header.\ncomponents = { a = { type = 'delay', delay = 1 }, b = { type = 'delay', delay = 2 } }\n# Wires.\ncouplings = { a.output = 'b.input', 'b.output' = 'a.input' }",
    "# Header.\r\n[components.a]\r\ntype = 'delay'\r\ndelay = 1\r\n\r\n# Wires.\r\n[couplings.a]\r\noutput = 'b.input'\r\n[couplings.b]\r\noutput = [\r\n  'a.input',\r\n]\r\n[components.b]\r\ntype = 'delay'\r\ndelay = 2\r\n",
    "  # Header.\n  components.a = { type = 'delay', delay = 1 }\n  couplings.a.output = 'b.input'\n  # Second.\n  components.b.type = 'delay'\n  components.b.delay = 2\n  couplings.'b.output'.to = ['a.input']\n",
];

/// The expected structure: the identifier of each block by path, and the coupled pairs of identifiers.
#[derive(Clone)]
struct Reference {
    blocks: BTreeMap<String, usize>,
    couplings: BTreeSet<[usize; 2]>,
}

fn get_parent(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(parent, _)| parent)
}

impl Reference {
    /// Applies the random edit `kind` to itself, and returns it. `serial` makes its names and identifiers unique.
    fn create_edit(&mut self, kind: u8, [first, second]: [Index; 2], serial: usize) -> Value {
        let paths = Vec::from_iter(self.blocks.keys().cloned());
        let path = first.get(&paths);
        let siblings = Vec::from_iter(paths.iter().filter(|other| get_parent(other) == get_parent(path)));
        let (sibling, parent) = (*second.get(&siblings), get_parent(path));
        let name = ["n", "two words ", "é\""][serial % 3].to_owned() + &serial.to_string();
        let (pair, new_path) =
            ([self.blocks[path], self.blocks[sibling]], imminent_viewer::diagram::join_path(parent, &name));
        let ports = create_ports(&format!("{path}.output"), &format!("{sibling}.input"));
        match kind {
            0 | 1 if self.couplings.insert(pair) => json!({ "kind": "connect", "ports": ports }),
            0 | 1 => {
                self.couplings.remove(&pair);
                json!({ "kind": "disconnect", "ports": ports })
            }
            2 => {
                let id = self.blocks.remove(path).unwrap();
                self.blocks.insert(new_path, serial);
                self.couplings = self
                    .couplings
                    .iter()
                    .map(|pair| pair.map(|it| if it == id { serial } else { it }))
                    .collect();
                update_edit(path, Some(&name), json!([["delay", serial.to_string()]]))
            }
            3 if paths.len() > 1 => {
                self.blocks.remove(path);
                self.couplings.retain(|coupled| !coupled.contains(&pair[0]));
                json!({ "kind": "delete", "paths": [path] })
            }
            4 => {
                for member in BTreeSet::from([path, sibling]) {
                    let id = self.blocks.remove(member).unwrap();
                    self.blocks.insert(format!("{new_path}.{}", member.rsplit('.').next().unwrap()), id);
                }
                json!({ "kind": "group", "paths": [path, sibling], "name": name })
            }
            _ => {
                self.blocks.insert(new_path, serial);
                json!({ "kind": "add", "parent": parent, "name": name, "typeName": "delay", "fields": [["delay", serial.to_string()]] })
            }
        }
    }

    /// Compares itself with the diagram and the states that `client` shows.
    fn assert_is_shown(&self, client: &mut Client, text: &str) {
        let paths = BTreeSet::from_iter(client.0.simulation().components().map(|it| it.path()));
        assert_eq!(paths, self.blocks.keys().cloned().collect(), "{text}");
        for (path, id) in &self.blocks {
            client.run_command(json!({ "type": "reveal", "path": path }));
            assert!(
                client.inspect(path)["atomic"]["state"]
                    .as_str()
                    .unwrap()
                    .lines()
                    .any(|it| it == format!("delay: {id}")),
                "{text}"
            );
        }
        let diagram = client.get_frame()["diagram"].take();
        let wires: Vec<[usize; 2]> = serde_json::from_value(diagram["wires"].clone()).unwrap();
        let get_id =
            |pin: usize| self.blocks.get(diagram["pins"][pin]["target"]["path"].as_str().unwrap()).copied();
        let mut pending = Vec::from_iter(wires.iter().filter_map(|&[from, to]| Some((get_id(from)?, to))));
        let mut couplings = Vec::new();
        while let Some((sender, pin)) = pending.pop() {
            match get_id(pin) {
                Some(receiver) => couplings.push([sender, receiver]),
                None => {
                    pending.extend(wires.iter().filter(|[from, _]| *from == pin).map(|[_, to]| (sender, *to)))
                }
            }
        }
        couplings.sort_unstable();
        assert_eq!(couplings, Vec::from_iter(self.couplings.iter().copied()), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, failure_persistence: None, max_shrink_iters: 200, ..Default::default() })]

    #[test]
    fn the_file_loads_as_the_model_shown_and_undo_restores_its_bytes(
        original in prop::sample::select(&MODELS[..]),
        edits in prop::collection::vec((0..7_u8, any::<[Index; 2]>()), 1..12),
    ) {
        let mut file = EditedFile::from_text(original);
        let mut reference = Reference { blocks: [("a".into(), 1), ("b".into(), 2)].into(), couplings: [[1, 2], [2, 1]].into() };
        let mut versions = vec![original.to_owned()];
        for ((kind, indices), serial) in edits.into_iter().zip(3..) {
            let edit = reference.create_edit(kind, indices, serial);
            file.send_edit(edit.clone()).unwrap_or_else(|message| panic!("{edit}: {message}\n{}", file.read_text()));
            versions.push(file.read_text());
        }
        let text = versions.pop().unwrap();
        reference.assert_is_shown(&mut file.client, &text);
        reference.assert_is_shown(&mut open_client(&file.path), &text);
        for comment in original.lines().filter(|line| line.contains('#')) {
            prop_assert_eq!(text.matches(comment.trim()).count(), 1, "{}", text);
        }
        for expected in versions.iter().rev() {
            prop_assert_eq!(&file.apply_edit(json!({ "kind": "undo" })), expected);
        }
    }
}
