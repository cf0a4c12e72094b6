//! Access control and request validation.

use std::io::{Read, Write};
use std::net::TcpStream;

use imminent_viewer::server::Server;

use crate::server::{ADDER, Client};

/// Starts a server, and returns its host and token.
fn start_server() -> (String, String) {
    let server = Server::bind(0).unwrap();
    let url = server.url();
    std::thread::spawn(move || {
        server.serve(Client::from_toml(ADDER).0, |_| std::ops::ControlFlow::Continue(()))
    });
    let parts: Vec<_> = url.split('/').collect();
    (parts[2].into(), parts[3].into())
}

fn send_http(address: &str, line: &str, headers: &str, body: &str) -> String {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    let length = body.len();
    let request =
        format!("{line} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn requests_need_the_token_and_a_matching_host_and_origin() {
    let ((host, token), (_, other_token)) = (start_server(), start_server());
    assert!(host.starts_with("127.0.0.1:") && token.len() == 32 && token != other_token);
    let (host_header, localhost) = (format!("Host: {host}\r\n"), host.replace("127.0.0.1", "localhost"));
    for (token, headers, status) in [
        (&*token, host_header.clone(), "200"),
        (&token, format!("{host_header}Origin: http://{host}\r\n"), "200"),
        (&token, format!("Host: {localhost}\r\nOrigin: http://{localhost}\r\n"), "200"),
        ("", host_header.clone(), "403"),
        (&token[..31], host_header.clone(), "403"),
        (&other_token, host_header.clone(), "403"),
        (&token, String::new(), "403"),
        (&token, host_header.replace("127.0.0.1", "other.example"), "403"),
        (&token, format!("{host_header}Origin: http://other.example\r\n"), "403"),
        (&token, format!("{host_header}Origin: null\r\n"), "403"),
    ] {
        let search = r#"{ "request": "search", "text": "total" }"#;
        for (line, body) in [(format!("GET /{token}/"), ""), (format!("POST /{token}/api"), search)] {
            assert_eq!(&send_http(&host, &line, &headers, body)[9..12], status, "{line} {headers}");
        }
    }
}

#[test]
fn unknown_paths_and_invalid_requests_are_rejected() {
    let (host, token) = start_server();
    let send = |method, name, body: &str| {
        send_http(&host, &format!("{method} /{token}/{name}"), &format!("Host: {host}\r\n"), body)
    };
    assert!(send("GET", "../Cargo.toml", "").starts_with("HTTP/1.1 404"));
    assert!(send("POST", "api", "{").starts_with("HTTP/1.1 400"));
    assert!(send("POST", "api", &" ".repeat(1 << 21)).contains("the request body exceeds"));
    assert!(send("GET", "", "").contains("Content-Security-Policy: default-src 'self'"));
}
