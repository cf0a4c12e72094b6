//! An override is an error exactly if nothing reads its parameter.

use imminent_blocks::StandardCatalog;
use imminent_config::catalog::Catalog;
use imminent_config::factory::{Overrides, Recipe};
use imminent_config::model_file::ModelFile;

const PREAMBLE: &str = "
    parameters = { a = 1, b = 1, twice = '2 * a' }
    models.own = { parameters.a = 1, components.wait = { type = 'delay', delay = 'a' } }
    models.open = { components.wait = { type = 'delay', delay = 'a' } }
    models.outer = { components.inner.type = 'open' }
    models.idle = { parameters.p = 1, components.total.type = 'sum' }
";

fn get_error(body: &str, overrides: &Overrides) -> Option<String> {
    let file = ModelFile::parse("model.toml", &format!("{PREAMBLE}{body}"), &Catalog::standard()).unwrap();
    file.build(overrides).err().map(|error| error.to_string())
}

#[test]
fn unused_override_reports_what_shadows_it() {
    let set_a = Overrides::new().with("a", 3);
    let set_b = Overrides::new().with("b", 3);
    for (body, overrides, expected) in [
        ("components.x.type = 'sum'", &set_b, "no formula uses it"),
        ("components.x.type = 'own'", &set_a, "the parameter `a` of `own` hides it"),
        ("components.x = { type = 'own', a = 2 }", &set_a, "the parameter `a` of `own` hides it"),
        ("components.x = { type = 'idle', p = 'b' }", &set_b, "only sets the parameter `p` of `idle`"),
        ("components.x = { type = 'server', let.b = 2, service = 'b' }", &set_b, "`x` has its own `b`"),
        ("components.x = { type = 'function', inputs.b = 0, formula = 'b' }", &set_b, "`x` has its own `b`"),
        (
            "components.x = { type = 'delay', delay = 'twice' }",
            &set_a.clone().with("twice", 5),
            "`twice`, whose default",
        ),
        ("until = 'b'", &set_b.clone().with_replaced_until(), "`--until` replaces"),
    ] {
        let error = get_error(body, overrides).unwrap_or_else(|| panic!("{body} is accepted"));
        assert!(error.contains("has no effect") && error.contains(expected), "{body}: {error}");
    }
}

#[test]
fn read_parameter_is_accepted() {
    for body in [
        "until = 'a'",
        "warm_up = 'twice'",
        "components.x = { type = 'sum', count = 'a' }",
        "components.x = { type = 'delay', delay = 'twice' }",
        "components.x = { type = 'delay', delay = 'if(b == 1, 5, a)' }",
        "components.x.type = 'outer'",
        "components.x = { type = 'own', a = 'a' }",
        // The second instance equals the first, so the first pass skips it.
        "components = { x = { type = 'own', a = 3 }, y = { type = 'own', a = 'a' } }",
        // These read it at other values of `b`.
        "components.x = { type = 'delay', delay = 'twice', count = 'b - 1' }",
        "components.x = { type = 'outer', count = 'b - 1' }",
        "components.x = { type = 'sum', count = 'b' }\ncouplings.'x[i].output' = { to = 'x[i + 1].input', delay = 'a * i' }",
    ] {
        assert_eq!(get_error(body, &Overrides::new().with("a", 3)), None, "{body}");
    }
    let overrides = Overrides::new().with("a", 3).with("b", "a + 1");
    assert_eq!(get_error("components.x = { type = 'delay', delay = 'b' }", &overrides), None);
}
