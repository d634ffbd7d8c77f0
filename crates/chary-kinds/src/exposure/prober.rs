//! The health check: one task for each Exposure, which triggers a reconcile only when its result changes.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use chary_api::status::Condition;
use chary_plan::{Failure, Reason};
use reqwest::header::HOST;
use reqwest::{Client, ClientBuilder, redirect};
use rustls::CertificateError;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

const UNHEALTHY: &str = "Unhealthy";
const TIMEOUT: &str = "Timeout";
const UNREACHABLE: &str = "Unreachable";
const UNTRUSTED: &str = "CertificateNotTrusted";

/// The request of a health check, and how often to send it.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    /// Where to connect. No name is resolved, so nothing else can be reached.
    pub address: SocketAddr,
    /// The host and port of the internal URL.
    pub authority: String,
    /// The request's path, which starts with a slash.
    pub path: String,
    pub interval: Duration,
    pub timeout: Duration,
    pub tls: Option<ProbeTls>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProbeTls {
    pub server_name: String,
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<String>,
}

/// The outcome of a health check. The text stays the same while the Service behaves the same, and quotes nothing that
/// the Service sent.
pub type ProbeResult = Result<String, Failure>;

/// The result that a `Healthy` condition records, if it came from a check.
pub fn recorded(healthy: &Condition) -> Option<ProbeResult> {
    let Condition { status, reason, message, .. } = healthy;
    if status == "True" {
        return Some(Ok(message.clone()));
    }
    let failure = Failure::new(Reason::DependencyNotReady, message).labelled(reason);
    [UNHEALTHY, TIMEOUT, UNREACHABLE, UNTRUSTED].contains(&reason.as_str()).then_some(Err(failure))
}

/// Runs a [`Probe`] until it is dropped.
pub struct Prober {
    pub probe: Probe,
    latest: watch::Receiver<Option<ProbeResult>>,
    _task: AbortOnDropHandle<()>,
}

impl Prober {
    /// Starts the checks. `known` is reported as the result until the first check has ended.
    pub fn start(
        probe: Probe,
        known: Option<ProbeResult>,
        on_change: impl Fn() + Send + 'static,
    ) -> Self {
        let (sender, latest) = watch::channel(known);
        let repeated = probe.clone();
        let task = tokio::spawn(async move {
            loop {
                let health = Some(repeated.run().await);
                if sender.send_replace(health.clone()) != health {
                    on_change();
                }
                tokio::time::sleep(repeated.interval).await;
            }
        });
        Self { probe, latest, _task: AbortOnDropHandle::new(task) }
    }

    pub fn latest(&self) -> Option<ProbeResult> {
        self.latest.borrow().clone()
    }
}

/// The HTTP client keeps no connection open: a check over an old connection would pass while new ones are refused.
fn builder() -> ClientBuilder {
    Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .pool_max_idle_per_host(0)
        .user_agent("chary-health-check")
}

fn built(builder: ClientBuilder) -> Result<Client, Failure> {
    builder.build().map_err(|error| {
        Failure::new(Reason::Internal, format!("cannot make an HTTP client: {error}"))
    })
}

static PLAIN: LazyLock<Result<Client, Failure>> =
    LazyLock::new(|| built(builder().tls_certs_only([])));

impl ProbeTls {
    /// Builds a new client for each check, as a resumed TLS session would skip the certificate's verification.
    fn client(&self, address: SocketAddr) -> Result<Client, Failure> {
        let name = &self.server_name;
        // The name must be a DNS name. The client would connect to an IP address directly, bypassing the Service's
        // address.
        if !matches!(url::Host::parse(name), Ok(url::Host::Domain(parsed)) if parsed == *name) {
            return Err(Failure::invalid(format!(
                "{name} is not a DNS name: correct spec.service.tls.hostname"
            )));
        }
        let config = chary_client::tls_trusting(self.ca.as_deref()).map_err(|error| {
            Failure::invalid(format!(
                "{error}: put the Service's CA in ca.crt of spec.service.tls.caConfigMapName"
            ))
        })?;
        built(builder().tls_backend_preconfigured(config).resolve(name, address))
    }

    /// Why the certificate was refused. The messages of rustls are not used, since they contain the time and quote the
    /// certificate.
    fn objection(&self, error: &reqwest::Error) -> Option<String> {
        let causes = std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| {
            match error.downcast_ref::<std::io::Error>() {
                Some(io) => io.get_ref().map(|inner| inner as _),
                None => error.source(),
            }
        });
        let rustls::Error::InvalidCertificate(flaw) =
            causes.filter_map(|it| it.downcast_ref()).next()?
        else {
            return None;
        };
        Some(match flaw {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                format!("is not for {}: correct it, or spec.service.tls.hostname", self.server_name)
            }
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
                "has expired: renew it".into()
            }
            _ => "is not trusted: see that spec.service.tls.caConfigMapName has its CA".into(),
        })
    }
}

impl Probe {
    async fn run(&self) -> ProbeResult {
        let Self { address, authority, path, timeout, tls, .. } = self;
        let (client, scheme, host) = match tls {
            Some(tls) => {
                (tls.client(*address)?, "https", format!("{}:{}", tls.server_name, address.port()))
            }
            None => (PLAIN.clone()?, "http", address.to_string()),
        };
        let request = format!("GET {scheme}://{authority}{path}");
        let failed = |label: &str, what: &str| {
            Failure::new(Reason::DependencyNotReady, format!("{request} {what}")).labelled(label)
        };
        let answer = client.get(format!("{scheme}://{host}{path}")).header(HOST, authority);
        match answer.timeout(*timeout).send().await.map(|answer| answer.status()) {
            Ok(status) if status.is_success() || status.is_redirection() => {
                Ok(format!("{request} answered {status}"))
            }
            Ok(status) => Err(failed(UNHEALTHY, &format!("answered {status}"))),
            Err(error) if error.is_timeout() => {
                Err(failed(TIMEOUT, &format!("got no answer from {address} within {timeout:?}")))
            }
            Err(error) if error.is_connect() => {
                Err(match tls.as_ref().and_then(|tls| tls.objection(&error)) {
                    Some(flaw) => failed(UNTRUSTED, &format!("got a certificate that {flaw}")),
                    None => {
                        let speak = if tls.is_some() { " that speak TLS" } else { "" };
                        let what = format!(
                            "cannot connect to {address}: see that the Service has ready pods{speak}"
                        );
                        failed(UNREACHABLE, &what)
                    }
                })
            }
            Err(_) => Err(failed(UNREACHABLE, &format!("got no HTTP answer from {address}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    fn probe(address: SocketAddr) -> Probe {
        Probe {
            address,
            authority: "id.shop.svc.cluster.local:5000".into(),
            path: "/v3".into(),
            interval: Duration::from_millis(1),
            timeout: Duration::from_secs(600),
            tls: None,
        }
    }

    async fn listen() -> (TcpListener, Probe) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let probe = probe(listener.local_addr().unwrap());
        (listener, probe)
    }

    /// Answers one request, and returns its head.
    async fn answer(listener: &TcpListener, response: &str) -> String {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
        }
        stream.write_all(response.as_bytes()).await.unwrap();
        head
    }

    fn status(code: u16) -> String {
        format!("HTTP/1.1 {code} private\r\nlocation: /next\r\ncontent-length: 7\r\n\r\nprivate")
    }

    #[tokio::test]
    async fn the_status_alone_decides_and_nothing_else_is_quoted() {
        let (listener, probe) = listen().await;
        for (response, expected) in [
            (status(200), Ok("answered 200 OK")),
            (status(300), Ok("answered 300 Multiple Choices")),
            (status(302), Ok("answered 302 Found")),
            (status(400), Err("answered 400 Bad Request")),
            (status(503), Err("answered 503 Service Unavailable")),
            (
                "private\r\n".into(),
                Err(format!("got no HTTP answer from {}", probe.address).as_str()),
            ),
        ] {
            let (health, head) = tokio::join!(probe.run(), answer(&listener, &response));
            let said = |what| format!("GET http://id.shop.svc.cluster.local:5000/v3 {what}");
            assert_eq!(health.map_err(|f| f.message), expected.map(said).map_err(said));
            assert!(head.starts_with("GET /v3 HTTP/1.1\r\n"), "{head}");
            assert!(head.contains("host: id.shop.svc.cluster.local:5000\r\n"), "{head}");
        }
    }

    #[tokio::test]
    async fn silence_and_refusal_are_told_apart() {
        let (_silent, slow) = listen().await;
        let slow = Probe { timeout: Duration::from_millis(10), ..slow };
        assert_eq!(slow.run().await.unwrap_err().label(), "Timeout");

        let closed = TcpSocket::new_v4().unwrap();
        closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let failure = probe(closed.local_addr().unwrap()).run().await.unwrap_err();
        assert!(failure.message.contains("cannot connect"), "{failure}");
    }

    #[tokio::test]
    async fn only_a_changed_result_is_announced() {
        let (listener, probe) = listen().await;
        let changes = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&changes);
        let prober = Prober::start(probe, None, move || {
            counter.fetch_add(1, Ordering::SeqCst);
        });
        assert_eq!(prober.latest(), None);

        // Checks run one after another, so each request shows that the one before it is recorded.
        for code in [200, 200, 200, 503, 503, 503] {
            answer(&listener, &status(code)).await;
        }
        assert_eq!(changes.load(Ordering::SeqCst), 2);
        assert_eq!(prober.latest().unwrap().unwrap_err().label(), "Unhealthy");
    }
}
