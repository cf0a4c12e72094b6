//! Models whose structure or processes change during the run.

use imminent_blocks::process::ProcessModel;
use imminent_config::factory::Parameters;
use imminent_core::prelude::*;

use super::*;

/// After one unit of time it emits, and is replaced by two cells that are coupled to each other.
#[derive(Debug, Ports)]
#[input(input: f64)]
#[output(output: f64)]
struct Cell;

impl Atomic for Cell {
    const CHANGES_STRUCTURE: bool = true;

    fn time_advance(&self) -> Time {
        Time::whole(1)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        y.output.send(1.0);
    }

    fn change_structure(&mut self, structure: &mut Structure<Self>) {
        let [first, second] = [(); 2].map(|()| structure.add("cell", Cell));
        structure.connect_delayed(first.output, second.input, Time::whole(7));
        structure.remove_self();
    }
}

fn build_colony() -> Coupled {
    let mut colony = Coupled::new().dynamic();
    colony.add("first", Cell);
    colony
}

fn open_dish() -> Client {
    Client::from_factory(Arc::new(|_: &Parameters| {
        let mut dish = Coupled::new();
        dish.add("colony", build_colony());
        dish
    }))
}

/// Returns the path of each node, and then both paths of each wire.
fn list_elements(client: &mut Client) -> Vec<String> {
    let diagram = client.get_frame()["diagram"].take();
    let get_path =
        |pin: &Value| diagram["pins"][pin.as_u64().unwrap() as usize]["target"]["path"].as_str().unwrap();
    let nodes =
        diagram["nodes"].as_array().unwrap()[1..].iter().map(|node| node["pattern"].as_str().unwrap().into());
    nodes
        .chain(
            diagram["wires"]
                .as_array()
                .unwrap()
                .iter()
                .map(|wire| format!("{} → {}", get_path(&wire[0]), get_path(&wire[1]))),
        )
        .collect()
}

#[test]
fn the_diagram_follows_the_structure_forward_and_back() {
    let mut client = Client::from_factory(Arc::new(|_: &Parameters| build_colony()));
    assert_eq!(
        list_elements(client.step(2)),
        ["cell[2]", "cell[3]", "cell[4]", "cell[5]", "cell[2] → cell[3]", "cell[4] → cell[5]"]
    );
    assert_eq!(list_elements(client.step_back()), ["cell[0]", "cell[1]", "cell[0] → cell[1]"]);
    assert_eq!(list_elements(client.step_back()), ["first"]);
    assert_eq!(list_elements(client.step(3))[0], "cell[*]");
    assert_eq!(client.get_frame()["nodeStates"][1]["phase"], "8 active");
    assert!(client.go_to("14").get_frame()["notices"][0].as_str().unwrap().contains("16384 components"));
}

#[test]
fn an_added_component_can_be_found_inspected_and_probed() {
    let mut client = open_dish();
    assert_eq!(list_elements(client.step(1))[..3], ["colony", "colony.cell[0]", "colony.cell[1]"]);
    let found = client.step(2).send_request(json!({ "request": "search", "text": "cell[13" })).unwrap();
    assert_eq!(found["paths"], json!(["colony.cell[13]"]));
    let cell = client.inspect("colony.cell[13]");
    assert_eq!(
        (&cell["atomic"]["next"], &cell["array"]["previous"]),
        (&json!("4"), &json!("colony.cell[12]"))
    );

    client.run_command(target_command("plot", "colony.cell[13]", Some("output"), false));
    client.run_command(target_command("breakpoint", "colony.cell[*]", Some("output"), false));
    assert_eq!(client.go_to("inf").export_points("output colony.cell[13].output", json!({})), ["4,1"]);
    assert_eq!(
        (client.inspect("colony.cell[13]"), client.go_to("inf").get_frame()["time"].take()),
        (json!(null), json!("5"))
    );
}

#[test]
fn each_process_is_listed_with_what_it_waits_for() {
    let mut client = Client::from_factory(Arc::new(|_: &Parameters| {
        let mut model = Coupled::new();
        let shop = ProcessModel::new(async |context| {
            context.spawn("helper", async move { context.hold(Time::whole(2)).await });
            context.hold(Time::whole(5)).await;
        });
        model.add("shop", shop);
        model
    }));
    let text = client.go_to("1").get_frame()["processes"][0][1].take();
    assert_eq!(
        Vec::from_iter(text.as_str().unwrap().lines().map(|line| line.rsplit(' ').next().unwrap())),
        ["5", "2"]
    );
    assert_eq!(client.go_to("3").get_frame()["processes"], json!([["shop", "main: hold until 5"]]));
}
