//! What it takes to be let in: credentials, and the CA to trust.

use chary_plan::Failure;
use reqwest::{
    Certificate, Client, RequestBuilder,
    header::{HeaderName, HeaderValue},
    redirect,
};
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub credentials: Credentials,
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default)]
pub enum Credentials {
    #[default]
    None,
    Basic {
        username: String,
        password: SecretString,
    },
    Token(SecretString),
}

impl Credentials {
    fn exposed(&self) -> (Option<&str>, Option<&str>) {
        match self {
            Self::None => (None, None),
            Self::Basic { username, password } => (Some(username), Some(password.expose_secret())),
            Self::Token(token) => (None, Some(token.expose_secret())),
        }
    }
}

impl PartialEq for Credentials {
    fn eq(&self, other: &Self) -> bool {
        self.exposed() == other.exposed()
    }
}

/// A connection pool, with the access that it was built for.
pub(super) struct Session {
    pub access: Access,
    pub client: Client,
}

impl Session {
    pub fn new(url: &Url, access: Access) -> Result<Self, Failure> {
        if let Credentials::Token(token) = &access.credentials {
            header_value(token)?;
        }
        let builder = Client::builder()
            .user_agent(concat!("chary/", env!("CARGO_PKG_VERSION")))
            // A redirect would carry the credentials to a place that nobody chose.
            .redirect(redirect::Policy::none());
        let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
        let builder = match &access.ca {
            Some(pem) => builder.tls_certs_only(certificates(pem)?),
            // The system's roots are slow to load, and a minimal image may have none.
            None if url.scheme() == "http" => builder.tls_certs_only([]),
            None => builder,
        };
        let client = builder.build().map_err(|error| {
            let cause = super::root_cause(&error);
            Failure::invalid(format!(
                "cannot set up TLS: {cause}; put the gateway's CA in the Secret's ca.crt"
            ))
        })?;
        Ok(Self { access, client })
    }

    pub fn authorize(
        &self,
        request: RequestBuilder,
        token_header: Option<&HeaderName>,
    ) -> Result<RequestBuilder, Failure> {
        Ok(match (&self.access.credentials, token_header) {
            (Credentials::None, _) => request,
            (Credentials::Basic { username, password }, _) => {
                request.basic_auth(username, Some(password.expose_secret()))
            }
            (Credentials::Token(token), None) => request.bearer_auth(token.expose_secret()),
            (Credentials::Token(token), Some(name)) => request.header(name, header_value(token)?),
        })
    }
}

fn header_value(token: &SecretString) -> Result<HeaderValue, Failure> {
    let mut value = HeaderValue::from_str(token.expose_secret()).map_err(|_| {
        Failure::invalid("the token has a line break or another control character; remove it")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn certificates(pem: &[u8]) -> Result<Vec<Certificate>, Failure> {
    Certificate::from_pem_bundle(pem)
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| {
            Failure::invalid("ca.crt holds no PEM certificate; put the gateway's CA there")
        })
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}
