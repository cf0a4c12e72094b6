//! TLS and credentials.

use super::*;

const PASSWORD: &str = "correct-horse";

/// Starts a broker that requires TLS, a client certificate and a password.
fn start_secure_broker(project: &Project) -> LocalBroker {
    let run_tool = |line: &str| {
        let (name, flags) = line.split_once(' ').unwrap();
        let (code, _, stderr) =
            capture_output(Command::new(name).args(flags.split(' ')).current_dir(&project.0));
        assert_eq!(code, 0, "{stderr}");
    };
    let create_certificate = |name: &str, extra_flags: &str| {
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
        run_tool(&format!(
            "openssl req -x509 -config openssl.cnf {key} -subj /CN={name} -out {name}.pem {extra_flags}"
        ));
    };
    project.write("openssl.cnf", "[req]\ndistinguished_name = name\n[name]\n");
    ["ca", "other"].into_iter().for_each(|name| create_certificate(name, "-addext basicConstraints=CA:TRUE"));
    for name in ["broker", "client"] {
        create_certificate(name, "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1");
    }
    project.write("passwords", &format!("ada:{PASSWORD}\n"));
    run_tool("mosquitto_passwd -U passwords");
    // Started by root, it would otherwise become a user who cannot read these files.
    let lines = "user root\nrequire_certificate true\ncafile @/ca.pem\ncertfile @/broker.pem\nkeyfile @/broker.key\npassword_file @/passwords";
    LocalBroker::with_configuration(&lines.replace('@', project.0.path().to_str().unwrap())).unwrap()
}

#[test]
fn nodes_connect_over_tls_only_with_valid_credentials() {
    let project = Project::new(nodes::RELAY);
    let broker = start_secure_broker(&project);
    project.write("secret", &format!("{PASSWORD}\r\n"));
    let run_with_credentials = |authority: &str, variable: &str, value: &str| {
        let flags = format!(
            "{} --set jobs=5 --json --outputs - --broker mqtts://127.0.0.1:{} --broker-ca {authority}.pem \
             --client-cert client.pem --client-key client.key",
            nodes::PLACEMENT_FLAGS,
            broker.port()
        );
        let mut command = project.command(&flags);
        command.env("IMMINENT_MQTT_USERNAME", "ada").env(format!("IMMINENT_MQTT_{variable}"), value);
        let run = RunningProcess::start(&mut command).wait();
        assert!(!run.stderr.contains("horse"));
        run
    };
    for run in [
        run_with_credentials("ca", "PASSWORD", PASSWORD),
        run_with_credentials("ca", "PASSWORD_FILE", "secret"),
    ] {
        assert_eq!(run.parse_summary()["nodes"]["far"]["received"], 5);
    }
    run_with_credentials("ca", "PASSWORD", "wrong-horse").assert_failed_with("it refuses the connection");
    run_with_credentials("other", "PASSWORD", PASSWORD)
        .assert_failed_with("`other.pem`, has an unknown issuer");
}

#[test]
fn a_password_in_the_address_is_rejected_and_not_repeated() {
    let broker = LocalBroker::start_anonymous().unwrap();
    let flags =
        format!("--real-time --publish out --broker mqtt://ada:{PASSWORD}@127.0.0.1:{}", broker.port());
    let error = Project::new(ADDER).expect_rejection(&flags);
    assert!(error.contains("must not contain credentials") && !error.contains(PASSWORD));
}

/// `validate` makes no connection.
#[test]
fn a_plaintext_password_to_a_remote_host_requires_a_flag() {
    let with_password =
        |address| imminent::mqtt::Broker::new(address).unwrap().with_credentials("ada", PASSWORD);
    assert!(with_password("broker.invalid").validate().unwrap_err().to_string().contains("unencrypted"));
    assert!(with_password("broker.invalid").allow_plain_password().validate().is_ok());
    let addresses = ["mqtts://broker.invalid", "localhost", "[::1]:7"];
    assert!(addresses.iter().all(|address| with_password(address).validate().is_ok()));
    assert_eq!(format!("{:?}", with_password("mqtts://broker.invalid")), "mqtts://broker.invalid:8883");
}

#[test]
fn the_local_broker_rejects_other_clients() {
    let broker = LocalBroker::start().unwrap();
    let output = create_client("pub", &broker, "-t any -m 1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("Not authorized"), "{output:?}");
}
