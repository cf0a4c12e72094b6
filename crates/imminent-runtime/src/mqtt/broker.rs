//! The address and the connection settings of a broker.

use std::fmt;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use rumqttc::{MqttOptions, NetworkOptions};

use crate::mqtt::tls::{PemFile, TlsSettings};
use crate::realtime::Error;

/// The address and the connection settings of a broker. `Display` and `Debug` show only the address, never a secret.
#[derive(Clone)]
pub struct Broker {
    host: String,
    port: u16,
    has_tls: bool,
    pub(crate) tls: TlsSettings,
    credentials: Option<(String, String)>,
    allows_plain_password: bool,
    allows_input_loss: bool,
    pub(crate) timeout: Duration,
}

impl Broker {
    /// Parses `mqtt://HOST[:PORT]`, or `mqtts://HOST[:PORT]` for TLS. The scheme `mqtt://` may be omitted.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if `address` has another form or contains credentials.
    pub fn new(address: &str) -> Result<Broker, Error> {
        // No error includes the address, since it may contain a password.
        let create_syntax_error =
            || Error::Setup("a broker's address is mqtt://HOST[:PORT] or mqtts://HOST[:PORT]".into());
        if address.contains('@') {
            return Err(Error::Setup("a broker's address must not contain credentials".into()));
        }
        let (has_tls, authority) = match address.split_once("://").unwrap_or(("mqtt", address)) {
            ("mqtt", authority) => (false, authority.trim_end_matches('/')),
            ("mqtts", authority) => (true, authority.trim_end_matches('/')),
            _ => return Err(create_syntax_error()),
        };
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| create_syntax_error())?),
            None => (authority, if has_tls { 8883 } else { 1883 }),
        };
        let is_host_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if host.is_empty() || !(is_host_name || host.starts_with('[') && parse_ip_address(host).is_some()) {
            return Err(create_syntax_error());
        }
        Ok(Broker {
            host: host.into(),
            port,
            has_tls,
            tls: TlsSettings::default(),
            credentials: None,
            allows_plain_password: false,
            allows_input_loss: false,
            timeout: Duration::from_secs(5),
        })
    }

    /// Trusts the certificate authorities in a PEM file, in place of the system's.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if the file cannot be read.
    pub fn with_ca_file(mut self, path: impl AsRef<Path>) -> Result<Broker, Error> {
        self.tls.ca_file = Some(PemFile::read(path.as_ref())?);
        Ok(self)
    }

    /// Authenticates with the certificate and the private key in two PEM files. It requires
    /// [`with_ca_file`](Self::with_ca_file).
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if a file cannot be read.
    pub fn with_client_certificate(
        mut self,
        certificate_path: impl AsRef<Path>,
        key_path: impl AsRef<Path>,
    ) -> Result<Broker, Error> {
        self.tls.client_identity =
            Some((PemFile::read(certificate_path.as_ref())?, PemFile::read(key_path.as_ref())?));
        Ok(self)
    }

    /// Lets a run with subscriptions continue after a disconnect or a full queue, either of which can lose input.
    /// By default the run fails.
    #[must_use]
    pub fn allow_input_loss(self) -> Broker {
        Broker { allows_input_loss: true, ..self }
    }

    /// Returns an error message unless the user has accepted the loss of input.
    pub(crate) fn check_input_loss(&self, describe_cause: impl FnOnce() -> String) -> Result<(), String> {
        match self.allows_input_loss {
            true => Ok(()),
            false => {
                Err(format!("{}. Input may be lost; `--allow-input-loss` accepts that", describe_cause()))
            }
        }
    }

    /// Authenticates with `user` and `password`. By default a password is sent only over TLS or to a loopback address.
    #[must_use]
    pub fn with_credentials(self, user: &str, password: &str) -> Broker {
        Broker { credentials: Some((user.into(), password.into())), ..self }
    }

    /// Allows the password to be sent to another host without TLS.
    #[must_use]
    pub fn allow_plain_password(self) -> Broker {
        Broker { allows_plain_password: true, ..self }
    }

    /// Sets how long the broker or a node may be unreachable before the run fails. The default is 5 seconds, and the
    /// maximum is 24 hours.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Broker {
        Broker { timeout: timeout.min(Duration::from_hours(24)), ..self }
    }

    /// Validates the settings without connecting.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Setup`] if certificates are given without TLS, a password would be sent unencrypted, a client
    /// certificate has no CA file, or a PEM file is invalid.
    pub fn validate(&self) -> Result<(), Error> {
        let is_loopback =
            self.host == "localhost" || parse_ip_address(&self.host).is_some_and(|ip| ip.is_loopback());
        let has_password = self.credentials.as_ref().is_some_and(|(_, password)| !password.is_empty());
        let message = match self {
            Broker { has_tls: false, .. }
                if self.tls.ca_file.is_some() || self.tls.client_identity.is_some() =>
            {
                "certificates need an address that starts with mqtts://"
            }
            Broker { has_tls: false, allows_plain_password: false, .. } if has_password && !is_loopback => {
                "the password would be sent unencrypted; use mqtts://, or allow a plain password"
            }
            Broker { tls: TlsSettings { client_identity: Some(_), ca_file: None }, .. } => {
                "a client certificate requires the certificate of the broker's CA"
            }
            Broker { tls: TlsSettings { ca_file: Some(_), .. }, .. } => {
                return self.tls.build_transport().map(drop);
            }
            _ => return Ok(()),
        };
        Err(Error::Setup(message.into()))
    }

    pub(crate) fn build_options(&self) -> Result<MqttOptions, Error> {
        self.validate()?;
        let host = self.host.trim_matches(['[', ']']);
        let mut options =
            MqttOptions::new(format!("immt{:016x}", crate::mqtt::generate_unique_id()), (host, self.port));
        let mut network = NetworkOptions::new();
        // Otherwise a small packet can wait 40 ms for the answer to the one before it.
        network.set_tcp_nodelay(true);
        // The client drops a connection whose ping is unanswered for one interval, which must not precede the timeout.
        let keep_alive_seconds = u16::try_from(self.timeout.as_secs() + 1).unwrap_or(u16::MAX);
        options
            .set_network_options(network)
            .set_connect_timeout(self.timeout)
            .set_keep_alive(keep_alive_seconds);
        if let Some((user, password)) = self.credentials.clone() {
            options.set_credentials(user, password);
        }
        if self.has_tls {
            options.set_transport(self.tls.build_transport()?);
        }
        Ok(options)
    }
}

fn parse_ip_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mqtt{}://{}:{}", if self.has_tls { "s" } else { "" }, self.host, self.port)
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
