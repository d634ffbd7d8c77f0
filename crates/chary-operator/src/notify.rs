//! Telling one webhook that a plan waits, is rejected, or has ended. No reconcile waits for the delivery.

use std::time::Duration;

use chary_api::record::OpenRecord;
use chary_client::{Backoff, Cluster};
use chary_kinds::ResourceId;
use chary_plan::render::printable;
use chary_plan::{Ref, Rejection, kubernetes};
use futures::StreamExt;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::sync::mpsc;

const FORMAT_VERSION: u32 = 1;
const SIGNATURE_HEADER: &str = "X-Chary-Signature";
/// Further notices are dropped while this many wait.
const QUEUE_LENGTH: usize = 1000;
const CONCURRENCY: usize = 4;
const TRIES: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum News {
    Waiting,
    Rejected(Rejection),
    Applied,
    Failed,
}

/// The body of one notification. It has no value of any target, and no server's message.
pub(crate) struct Notice(Value);

impl Notice {
    pub fn new(resource: &ResourceId, record: &OpenRecord, news: News) -> Self {
        let (OpenRecord { id, heading, summary, effects, .. }, address) =
            (record, resource.address());
        let history = format!("chary history {address} --id {id}");
        let (event, what, command) = match news {
            News::Waiting => (
                "Waiting",
                format!("plan {id} waits for approval"),
                format!("chary approve {address}"),
            ),
            News::Rejected(rejection) => ("Rejected", rejection.to_string(), history),
            News::Applied => ("Applied", format!("plan {id} is applied"), history),
            News::Failed => ("Failed", format!("plan {id} has failed"), history),
        };
        let effects_line =
            (!effects.is_empty()).then(|| format!("Effects: {}.", effects.join(", ")));
        let lines = [
            Some(format!("{resource}: {what}")),
            heading.clone(),
            summary.clone(),
            effects_line,
            Some(command.clone()),
        ];
        let text: Vec<_> = lines.iter().flatten().map(|line| inert(line)).collect();
        Self(json!({
            "formatVersion": FORMAT_VERSION, "event": event, "text": text.join("\n"), "mrkdwn": false,
            "resource": {"kind": resource.kind, "namespace": resource.namespace, "name": resource.name},
            "plan": id, "heading": heading, "summary": summary, "effects": effects, "command": command,
        }))
    }
}

/// `line` so that a chat makes no mention or disguised link of it. Slack asks for these three entities. Others act on
/// `@name` and `[text](url)`, which a zero-width space breaks up.
fn inert(line: &str) -> String {
    let escaped = printable(line).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    escaped.replace('@', "@\u{200b}").replace("](", "]\u{200b}(")
}

/// The queue of notices. The default has no webhook, and drops them.
#[derive(Default)]
pub(crate) struct Notifier(Option<mpsc::Sender<Notice>>);

impl Notifier {
    /// `secret` has the webhook's `url`, and may have a `signingKey`. It is read for each try.
    pub fn start(cluster: Cluster, secret: Ref) -> Self {
        let (sender, mut receiver) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(async move {
            let notices = futures::stream::poll_fn(|context| receiver.poll_recv(context));
            notices
                .for_each_concurrent(CONCURRENCY, |notice| deliver(notice, &cluster, &secret))
                .await;
        });
        Self(Some(sender))
    }

    pub fn send(&self, notice: Notice) {
        if self.0.as_ref().is_some_and(|queue| queue.try_send(notice).is_err()) {
            tracing::warn!("a notification is dropped, since {QUEUE_LENGTH} wait for the webhook");
        }
    }
}

async fn deliver(Notice(body): Notice, cluster: &Cluster, secret: &Ref) {
    let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
    for attempt in 0..TRIES {
        match post(body.to_string(), cluster, secret).await {
            Ok(()) => return,
            Err(error) if attempt + 1 == TRIES => {
                tracing::warn!(resource = %body["resource"], error, "a notification is given up")
            }
            Err(_) => tokio::time::sleep(backoff.jittered(attempt)).await,
        }
    }
}

async fn post(body: String, cluster: &Cluster, at: &Ref) -> Result<(), String> {
    let secret = cluster
        .get(at)
        .await
        .map_err(|error| error.to_string())?
        .ok_or(format!("{at} does not exist"))?;
    let url = kubernetes::secret_value(&secret, "url").ok_or(format!("{at} has no key `url`"))?;
    // The URL of a webhook is its credential.
    let quiet = |error: reqwest::Error| error.without_url().to_string();
    let client =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
    let mut request = client.build().map_err(quiet)?.post(String::from_utf8_lossy(&url).trim());
    if let Some(key) = kubernetes::secret_value(&secret, "signingKey") {
        let mac = Hmac::<Sha256>::new_from_slice(&key).map_err(|error| error.to_string())?;
        let signature = hex::encode(mac.chain_update(&body).finalize().into_bytes());
        request = request.header(SIGNATURE_HEADER, format!("sha256={signature}"));
    }
    let status = request
        .header("Content-Type", "application/json")
        .body(body)
        .send()
        .await
        .map_err(quiet)?
        .status();
    status.is_success().then_some(()).ok_or_else(|| format!("the webhook answers {status}"))
}
