//! A rustls configuration for each mode.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::{Mode, Tls};
use crate::error::{Error, Result};

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("cannot read {} as PEM: {cause}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
    let found = found.map_err(|error| unreadable(path, error))?;
    if found.is_empty() { Err(unreadable(path, "it holds no certificate")) } else { Ok(found) }
}

impl Tls {
    /// The certificates to trust. Read for each connection, so that a renewed file is picked up.
    pub fn roots(&self) -> Result<Vec<CertificateDer<'static>>> {
        let mut roots = match &self.ca_file {
            _ if self.mode < Mode::VerifyCa => return Ok(vec![]),
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        roots.retain(|root| RootCertStore::empty().add(root.clone()).is_ok());
        if roots.is_empty() {
            return Err(Error::unavailable("found no usable CA certificate; name one with sslrootcert=FILE"));
        }
        Ok(roots)
    }

    pub fn client_config(&self) -> Result<ClientConfig> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far smaller than the alternative")]
        let provider = Arc::new(crypto::ring::default_provider());
        let pinned = self.roots()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(pinned.iter().cloned());
        let pinned = if self.ca_file.is_some() { pinned } else { vec![] };
        let verifier =
            Verifier { mode: self.mode, roots, pinned, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder =
            builder.map_err(Error::unavailable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
        let config = builder.with_client_auth_cert(certificates(certificate)?, key);
        config.map_err(|error| Error::unavailable(format!("the client certificate cannot be used: {error}")))
    }
}

#[derive(Debug)]
struct Verifier {
    mode: Mode,
    roots: RootCertStore,
    /// A self-signed server certificate can be its own CA file.
    pinned: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if self.mode >= Mode::VerifyCa {
            let parsed = ParsedCertificate::try_from(certificate)?;
            match verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            ) {
                // Its dates are checked first. What remains is that it is marked as a CA.
                Err(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_)))
                    if self.pinned.contains(certificate) => {}
                verdict => verdict?,
            }
            if self.mode == Mode::VerifyFull {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
