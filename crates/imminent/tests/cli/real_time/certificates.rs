//! The manual's commands that create certificates, and the errors for certificates that TLS rejects.

use super::*;

/// Runs the manual's commands, and then `script`.
fn create_certificates(script: &str) -> Project {
    let manual = fs::read_to_string(resolve_crate_path("../../docs/real-time.md")).unwrap().replace('\r', "");
    let section = manual.split_once("### Certificates").unwrap().1;
    let commands = section.split_once("```sh skip\n").unwrap().1.split_once("```").unwrap().0;
    let project = Project::new(ADDER);
    let (code, _, stderr) = capture_output(
        Command::new("sh").args(["-ec", &format!("{commands}{script}")]).current_dir(&project.0),
    );
    assert_eq!(code, 0, "{stderr}");
    project
}

/// Runs the model against a broker that presents the certificate `name` and requires one from the client.
fn connect_to_broker(project: &Project, name: &str, ca: &str, client: Option<[&str; 2]>) -> (i32, String) {
    let configuration = format!(
        "allow_anonymous true\nuser root\nrequire_certificate true\ncafile {0}/ca.pem\ncertfile {0}/{name}.pem\nkeyfile {0}/broker.key",
        project.0.path().display()
    );
    let broker = LocalBroker::with_configuration(&configuration).unwrap();
    let address = format!("mqtts://127.0.0.1:{}", broker.port());
    let mut command =
        project.command(&format!("--real-time --publish out --broker {address} --broker-ca {ca}"));
    command.args(client.iter().flat_map(|[cert, key]| ["--client-cert", cert, "--client-key", key]));
    let (code, _, stderr) = capture_output(&mut command);
    (code, stderr)
}

/// The files of a valid client certificate and its key.
const CLIENT: Option<[&str; 2]> = Some(["client.pem", "client.key"]);

#[test]
fn the_certificates_of_the_manual_are_accepted() {
    assert_eq!(connect_to_broker(&create_certificates(""), "broker", "ca.pem", CLIENT), (0, String::new()));
}

#[test]
fn a_rejected_certificate_is_named_with_the_remedy() {
    let project = create_certificates(
        "create() { name=$1; shift; openssl req -x509 -key broker.key -subj /CN=$name -out $name.pem \"$@\"; }
         create self -addext subjectAltName=IP:127.0.0.1
         create leaf -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
         create nameless -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE
         # From OpenSSL 3.2, version 1 needs a flag.
         create v1 -CA ca.pem -CAkey ca.key -config /dev/null -x509v1 || create v1 -CA ca.pem -CAkey ca.key -config /dev/null",
    );
    for (name, ca, client, expected_code, expected) in [
        ("v1", "ca.pem", CLIENT, 1, "`ca.pem`, is an X.509 version 1 certificate; issue it again"),
        ("self", "self.pem", CLIENT, 1, "`self.pem`, is a CA certificate"),
        ("leaf", "leaf.pem", CLIENT, 0, ""),
        ("nameless", "ca.pem", CLIENT, 1, "is for another host"),
        ("broker", "ca.key", None, 2, "`ca.key` is not a certificate"),
        ("broker", "ca.pem", Some(["v1.pem", "broker.key"]), 2, "`v1.pem` is an X.509 version 1"),
        ("broker", "ca.pem", Some(["client.pem", "ca.key"]), 2, "`ca.key` is not the key of `client.pem`"),
    ] {
        let (code, stderr) = connect_to_broker(&project, name, ca, client);
        assert!(code == expected_code && stderr.contains(expected), "{name}, {ca}, {client:?}: {stderr}");
    }
}
