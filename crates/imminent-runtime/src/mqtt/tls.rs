//! The TLS configuration, and error messages that name the certificate at fault and the remedy.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rumqttc::tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use rumqttc::tokio_rustls::rustls::pki_types::pem::PemObject;
use rumqttc::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rumqttc::tokio_rustls::rustls::{self, AlertDescription, CertificateError, ClientConfig, RootCertStore};
use rumqttc::{ConnectionError, StateError, TlsConfiguration, TlsError, Transport};

use crate::realtime::Error;

const VERSION_1_REMEDY: &str = "is an X.509 version 1 certificate; issue it again as version 3, which OpenSSL does \
                                if it has an extension such as `subjectAltName`";

/// The content of a PEM file, with its path for error messages. It is read once, since it may be a pipe.
#[derive(Clone)]
pub(crate) struct PemFile {
    path: PathBuf,
    content: Vec<u8>,
}

impl PemFile {
    pub fn read(path: &Path) -> Result<PemFile, Error> {
        match fs::read(path) {
            Ok(content) => Ok(PemFile { path: path.into(), content }),
            Err(error) => Err(Error::Setup(format!("cannot read `{}`: {error}", path.display()))),
        }
    }

    fn create_error(&self, predicate: &str) -> Error {
        Error::Setup(format!("`{}` {predicate}", self.path.display()))
    }

    fn parse_certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        match CertificateDer::pem_slice_iter(&self.content).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => Err(self.create_error(
                "is not a certificate in PEM format, which starts with `-----BEGIN CERTIFICATE`",
            )),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct TlsSettings {
    /// The trusted certificate authorities. `None` stands for those of the system.
    pub ca_file: Option<PemFile>,
    /// The client's certificate and its private key.
    pub client_identity: Option<(PemFile, PemFile)>,
}

impl TlsSettings {
    pub fn build_transport(&self) -> Result<Transport, Error> {
        let Some(ca_file) = &self.ca_file else {
            return Transport::try_tls_with_default_config()
                .map_err(|error| Error::Setup(format!("cannot use the system's certificates: {error}")));
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(ca_file.parse_certificates()?);
        if roots.is_empty() {
            return Err(ca_file.create_error("contains no valid certificate"));
        }
        // This is the provider that the client selects for the system's certificates.
        #[allow(
            deprecated,
            reason = "`ring` lacks post-quantum algorithms, but is the backend that the client is built with"
        )]
        let provider =
            (CryptoProvider::get_default().cloned()).unwrap_or_else(|| Arc::new(ring::default_provider()));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Setup(format!("cannot configure TLS: {error}")))?
            .with_root_certificates(roots);
        let config = match &self.client_identity {
            None => builder.with_no_client_auth(),
            Some((certificate_file, key_file)) => {
                let certificates = certificate_file.parse_certificates()?;
                let key = PrivateKeyDer::from_pem_slice(&key_file.content)
                    .map_err(|_| key_file.create_error("is not an unencrypted private key in PEM format"))?;
                builder.with_client_auth_cert(certificates, key).map_err(|error| match &error {
                    rustls::Error::InvalidCertificate(cause) => match get_webpki_error(cause) {
                        Some(webpki::Error::UnsupportedCertVersion) => {
                            certificate_file.create_error(VERSION_1_REMEDY)
                        }
                        _ => certificate_file.create_error(&format!("is not a valid certificate: {cause}")),
                    },
                    rustls::Error::InconsistentKeys(_) => key_file
                        .create_error(&format!("is not the key of `{}`", certificate_file.path.display())),
                    _ => key_file.create_error(&format!("is not a supported key: {error}")),
                })?
            }
        };
        Ok(Transport::tls_with_config(TlsConfiguration::Rustls(Arc::new(config))))
    }

    /// Explains a connection error that a certificate caused. Returns `None` for any other error.
    pub fn describe_error(&self, error: &ConnectionError) -> Option<String> {
        // In TLS 1.3 the broker's alert arrives after the handshake, as a read error.
        let (ConnectionError::Tls(TlsError::Io(error))
        | ConnectionError::Io(error)
        | ConnectionError::MqttState(
            StateError::Io(error) | StateError::Deserialization(rumqttc::Error::Io(error)),
        )) = error
        else {
            return None;
        };
        match error.get_ref()?.downcast_ref()? {
            rustls::Error::InvalidCertificate(cause) => Some(self.describe_broker_certificate_error(cause)),
            rustls::Error::AlertReceived(
                alert @ (AlertDescription::CertificateRequired
                | AlertDescription::UnknownCA
                | AlertDescription::BadCertificate
                | AlertDescription::UnsupportedCertificate
                | AlertDescription::CertificateExpired
                | AlertDescription::CertificateRevoked),
            ) => Some(match &self.client_identity {
                None => "it requires a client certificate".into(),
                Some((certificate_file, _)) => format!(
                    "it rejected the client certificate `{}` ({alert:?}); use a valid one from a CA that it trusts",
                    certificate_file.path.display()
                ),
            }),
            _ => None,
        }
    }

    fn describe_broker_certificate_error(&self, error: &CertificateError) -> String {
        let trusted = (self.ca_file.as_ref())
            .map_or("the system's trust store".into(), |file| format!("`{}`", file.path.display()));
        let predicate = match (error, get_webpki_error(error)) {
            (_, Some(webpki::Error::UnsupportedCertVersion)) => VERSION_1_REMEDY.into(),
            (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
                "is a CA certificate, as a self-signed one is by default; issue it again with \
                 `basicConstraints=CA:FALSE` and a `subjectAltName`"
                    .into()
            }
            (CertificateError::UnknownIssuer, _) => {
                "has an unknown issuer; trust the certificate of the CA that signed it".into()
            }
            (CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }, _) => {
                "is for another host; issue it again with the host of this address in its `subjectAltName`"
                    .into()
            }
            _ => format!("is invalid: {error}"),
        };
        format!("its certificate (mosquitto's `certfile`), checked against {trusted}, {predicate}")
    }
}

fn get_webpki_error(error: &CertificateError) -> Option<&webpki::Error> {
    match error {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}
