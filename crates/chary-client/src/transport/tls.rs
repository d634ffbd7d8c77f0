//! TLS, accepting the certificates that Go accepts.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme,
};

/// PEM data, inline or in a file. A file is read again for each new connection, so that it can rotate.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Pem {
    Inline(Vec<u8>),
    File(PathBuf),
}

/// What the server's certificate is checked against.
pub(crate) enum Trust {
    System,
    Bundle(Pem),
    Any,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ClientCertificate {
    pub chain: Pem,
    pub key: Pem,
}

impl Pem {
    pub fn read(&self) -> Result<Vec<u8>, String> {
        match self {
            Self::Inline(bytes) => Ok(bytes.clone()),
            Self::File(path) => std::fs::read(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display())),
        }
    }

    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let found: Vec<_> = CertificateDer::pem_slice_iter(&self.read()?).flatten().collect();
        match self {
            _ if !found.is_empty() => Ok(found),
            Self::Inline(_) => Err("its certificate data holds no PEM certificate".into()),
            Self::File(path) => Err(format!("{} holds no PEM certificate", path.display())),
        }
    }
}

impl ClientCertificate {
    /// rustls's own loader would refuse an X.509 v1 certificate, which `openssl x509 -req` makes.
    fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey, String> {
        let key = (PrivateKeyDer::from_pem_slice(&self.key.read()?).ok())
            .and_then(|key| provider.key_provider.load_private_key(key).ok())
            .ok_or("the client key is not an unencrypted RSA (2048 bits or more), ECDSA or Ed25519 key in PEM")?;
        let certified = CertifiedKey::new(self.chain.certificates()?, key);
        if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err("the client key is not that of the client certificate".into());
        }
        Ok(certified)
    }
}

/// TLS settings for a client of any server. The client trusts the PEM certificates in `bundle`, or else the system's.
pub fn tls_trusting(bundle: Option<&str>) -> Result<ClientConfig, String> {
    client_config(&bundle.map_or(Trust::System, |pem| Trust::Bundle(Pem::Inline(pem.into()))), None)
}

pub(super) fn client_config(
    trust: &Trust,
    certificate: Option<&ClientCertificate>,
) -> Result<ClientConfig, String> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier: Arc<dyn ServerCertVerifier> = match trust {
        Trust::System => system_verifier(&provider)?,
        Trust::Bundle(pem) => Arc::new(Verifier { bundle: Some(pem.certificates()?), algorithms }),
        Trust::Any => Arc::new(Verifier { bundle: None, algorithms }),
    };
    let certified = certificate.map(|certificate| certificate.load(&provider)).transpose()?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    Ok(match certified {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    })
}

fn system_verifier(provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>, String> {
    static VERIFIER: OnceLock<Result<Arc<dyn ServerCertVerifier>, String>> = OnceLock::new();
    let load = || match rustls_platform_verifier::Verifier::new(provider.clone()) {
        Ok(verifier) => Ok(Arc::new(verifier) as _),
        Err(error) => Err(format!("cannot load the system's certificate authorities: {error}")),
    };
    VERIFIER.get_or_init(load).clone()
}

#[derive(Debug)]
struct Verifier {
    /// The trusted certificates. `None` for `insecure-skip-tls-verify`.
    bundle: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(bundle) = &self.bundle else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, mut roots) = (ParsedCertificate::try_from(leaf)?, RootCertStore::empty());
        roots.add_parsable_certificates(bundle.iter().cloned());
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots,
            intermediates,
            now,
            algorithms,
        ) {
            // A server certificate that is itself in the bundle needs no issuer, and may be a CA certificate. rustls
            // checks the dates before it raises either of these errors.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::UnknownIssuer | CertificateError::Other(_),
            )) if bundle.contains(leaf) => {}
            chain => chain?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.bundle.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| {
            crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.bundle.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| {
            crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Seeds the TLS random number generator on another thread. Seeding takes 40 ms, which the first connection would
/// otherwise wait for.
pub fn warm_up() {
    let random = aws_lc_rs::default_provider().secure_random;
    // If the thread cannot start, the first connection seeds the generator.
    let _ = std::thread::Builder::new().spawn(move || random.fill(&mut [0]));
}

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, date_time_ymd,
    };

    use super::*;

    const NAME: &str = "api.example.com";

    fn authority(params: CertificateParams) -> CertifiedIssuer<'static, KeyPair> {
        let mut params = params;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    fn named() -> CertificateParams {
        CertificateParams::new([NAME.to_owned()]).unwrap()
    }

    fn accepts(
        bundle: Option<&CertificateDer<'static>>,
        leaf: &CertificateDer,
        name: &str,
    ) -> bool {
        let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
        let verifier = Verifier { bundle: bundle.map(|it| vec![it.clone()]), algorithms };
        verifier
            .verify_server_cert(leaf, &[], &name.try_into().unwrap(), &[], UnixTime::now())
            .is_ok()
    }

    #[test]
    fn a_server_needs_a_certificate_from_the_bundles_ca_for_its_own_name() {
        let [ours, theirs] = [(); 2].map(|()| authority(CertificateParams::default()));
        let leaf = named().signed_by(&KeyPair::generate().unwrap(), &ours).unwrap();
        assert!(accepts(Some(ours.der()), leaf.der(), NAME));
        assert!(!accepts(Some(ours.der()), leaf.der(), "other.example.com"));
        assert!(!accepts(Some(theirs.der()), leaf.der(), NAME));
        assert!(accepts(None, leaf.der(), "other.example.com"));
    }

    #[test]
    fn a_certificate_that_is_in_the_bundle_needs_no_issuer_but_its_name_and_dates() {
        let (own, stranger) = (authority(named()), authority(named()));
        assert!(accepts(Some(own.der()), own.der(), NAME));
        assert!(!accepts(Some(own.der()), own.der(), "other.example.com"));
        assert!(!accepts(Some(own.der()), stranger.der(), NAME));
        let mut expired = named();
        expired.not_after = date_time_ymd(2001, 1, 1);
        let expired = authority(expired);
        assert!(!accepts(Some(expired.der()), expired.der(), NAME));
    }
}
