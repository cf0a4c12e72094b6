//! The HTTP server. It listens on the loopback interface and requires a token.

use std::io::{self, Cursor, Read};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use tiny_http::{Header, Method, Request, Response};

use crate::server::session::Session;

macro_rules! page_files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = page_files! {
    "index.html", "page.css", "icon.svg", "main.js", "chart-figure.js", "charts.js", "client.js",
    "controls.js", "diagram.js", "dom.js", "editor.js", "forms.js", "palette.js", "wiring.js", "events.js", "inject.js", "inspector.js",
    "label-placement.js", "message-animation.js", "parameters.js", "results.js", "search.js", "speed.js",
    "splitter.js", "tooltip.js", "viewport.js"
};

const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'none'";
const MAX_REQUEST_BYTES: u64 = 1 << 20;
/// The maximum time between calls of `on_poll` while the session is idle.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The body of a request, and the channel for its JSON response or error message.
type PendingRequest = (String, Sender<Result<String, String>>);
type HttpResponse = Response<Cursor<Vec<u8>>>;

/// The viewer's HTTP server. Every URL path starts with a random token.
pub struct Server {
    http: tiny_http::Server,
    access: AccessControl,
}

/// Checks the token, `Host` and `Origin` of requests.
struct AccessControl {
    port: u16,
    token: String,
    is_embeddable: bool,
}

impl Server {
    /// Listens on `port` of 127.0.0.1, or on any free port if `port` is 0.
    ///
    /// # Errors
    /// Fails if the port cannot be bound, or if the operating system provides no random bytes for the token.
    pub fn bind(port: u16) -> io::Result<Server> {
        let listener = std::net::TcpListener::bind(("127.0.0.1", port))?;
        // Connections inherit this. Without it, every other frame waits 40 ms for an acknowledgment.
        socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let token = format!("{:032x}", u128::from_ne_bytes(random));
        let access = AccessControl { port: listener.local_addr()?.port(), token, is_embeddable: false };
        let http = tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?;
        Ok(Server { http, access })
    }

    /// Lets another page, such as a notebook, show the viewer in a frame. That page still needs the token.
    #[must_use]
    pub fn allow_embedding(mut self) -> Server {
        self.access.is_embeddable = true;
        self
    }

    /// Returns the URL of the page, including the token.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.access.port, self.access.token)
    }

    /// Runs `session` and serves requests until `on_poll` breaks, which it calls several times per second.
    pub fn serve(self, mut session: Session, mut on_poll: impl FnMut(&mut Session) -> ControlFlow<()>) {
        let (http, requests) = self.accept_requests();
        loop {
            let first = requests.recv_timeout(session.time_until_work().min(POLL_INTERVAL)).ok();
            for (body, response_sender) in first.into_iter().chain(requests.try_iter()) {
                let _ = response_sender.send(session.handle_request(&body));
            }
            session.run_time_slice();
            if on_poll(&mut session).is_break() {
                return http.unblock();
            }
        }
    }

    /// Answers each request of the page with `handle_request`, until `should_stop` returns true.
    pub(super) fn serve_with(
        self,
        mut handle_request: impl FnMut(&str) -> Result<String, String>,
        should_stop: impl Fn() -> bool,
    ) {
        let (http, requests) = self.accept_requests();
        while !should_stop() {
            if let Ok((body, response_sender)) = requests.recv_timeout(POLL_INTERVAL) {
                let _ = response_sender.send(handle_request(&body));
            }
        }
        http.unblock();
    }

    /// Serves the page's files on other threads until the returned server is unblocked, and returns all other requests.
    fn accept_requests(self) -> (Arc<tiny_http::Server>, Receiver<PendingRequest>) {
        let (sender, requests) = mpsc::channel::<PendingRequest>();
        let (http, access) = (Arc::new(self.http), Arc::new(self.access));
        let listener = http.clone();
        thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                // Each request has its own thread, so that a slow client does not block the others.
                let (access, sender) = (access.clone(), sender.clone());
                thread::spawn(move || {
                    let mut response = access.handle_request(&mut request, &sender);
                    let framing = if access.is_embeddable { "" } else { "; frame-ancestors 'none'" };
                    if let Ok(header) = Header::from_bytes(
                        "Content-Security-Policy",
                        [CONTENT_SECURITY_POLICY, framing].concat(),
                    ) {
                        response.add_header(header);
                    }
                    request.respond(response)
                });
            }
        });
        (http, requests)
    }
}

impl AccessControl {
    fn handle_request(&self, request: &mut Request, session: &Sender<PendingRequest>) -> HttpResponse {
        let Some(name) = self.authorize(request) else {
            return build_response(403, "text/plain", "Open the full URL that `imminent view` printed.");
        };
        match (request.method(), name.as_str()) {
            (Method::Post, "api") => match forward_request(request, session) {
                Ok(json) => build_response(200, "application/json", json),
                Err(message) => build_response(400, "text/plain", message),
            },
            (Method::Get, "svg.css") => build_response(200, "text/css", crate::report::build_style_sheet()),
            (Method::Get, name) if let Some((_, text)) = FILES.iter().find(|(file, _)| *file == name) => {
                build_response(200, get_media_type(name), *text)
            }
            _ => build_response(404, "text/plain", "Not found."),
        }
    }

    /// Returns the requested resource name if the request is authorized. `Host` and `Origin` exclude other websites.
    fn authorize(&self, request: &Request) -> Option<String> {
        let header =
            |name| request.headers().iter().find(|it| it.field.equiv(name)).map(|it| it.value.as_str());
        let host = header("Host")?;
        let is_local = ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port));
        let is_same_origin = header("Origin").is_none_or(|origin| origin == format!("http://{host}"));
        let (token, name) = request.url().split('?').next()?.strip_prefix('/')?.split_once('/')?;
        // The comparison takes constant time, so that timing does not reveal the token.
        let difference = token.bytes().zip(self.token.bytes()).fold(0, |bits, (a, b)| bits | (a ^ b));
        let is_authorized = is_local && is_same_origin && token.len() == self.token.len() && difference == 0;
        is_authorized.then(|| if name.is_empty() { "index.html" } else { name }.into())
    }
}

fn forward_request(request: &mut Request, session: &Sender<PendingRequest>) -> Result<String, String> {
    let mut body = String::new();
    let mut reader = request.as_reader().take(MAX_REQUEST_BYTES + 1);
    reader.read_to_string(&mut body).map_err(|error| error.to_string())?;
    if body.len() as u64 > MAX_REQUEST_BYTES {
        return Err(format!("the request body exceeds {MAX_REQUEST_BYTES} bytes"));
    }
    let (response_sender, response_receiver) = mpsc::channel();
    session.send((body, response_sender)).map_err(|error| error.to_string())?;
    response_receiver.recv().map_err(|error| error.to_string())?
}

fn get_media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/html",
    }
}

fn build_response(status: u16, media_type: &str, body: impl Into<String>) -> HttpResponse {
    let headers = [
        ("Content-Type", &*format!("{media_type}; charset=utf-8")),
        ("X-Content-Type-Options", "nosniff"),
        ("Referrer-Policy", "same-origin"),
        ("Cache-Control", "no-store"),
    ];
    let headers = headers.iter().filter_map(|(name, value)| Header::from_bytes(*name, *value).ok());
    headers.fold(Response::from_data(body.into()).with_status_code(status), Response::with_header)
}
