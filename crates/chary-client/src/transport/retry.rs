//! Whether and when a request is sent again: the one policy, for the commands and the operator.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Request, Response};

use super::fault::Fault;
use crate::Backoff;

/// How many retries follow the first try, as in client-go.
const RETRIES: u32 = 10;
/// The delay after a 429 that has no `Retry-After` header.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(1);
/// If the server asks for a longer delay than this, the request fails and is not retried early.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(25), Duration::from_millis(500));

pub(super) struct Retries {
    /// Whether the request is a read or a dry run, which does no harm if the server has seen it before.
    is_repeatable: bool,
    used: u32,
}

impl Retries {
    pub fn of<B>(request: &Request<B>) -> Self {
        let is_repeatable = request.method().is_safe() || has_parameter(request, "dryRun=All");
        Self { is_repeatable, used: 0 }
    }

    /// How long to wait before the next try, if there is to be one.
    pub fn after<B>(&mut self, outcome: &Result<Response<B>, Fault>) -> Option<Duration> {
        let asked = match outcome {
            Ok(response) => self.asked_by(response).filter(|wait| *wait <= LONGEST_RETRY_AFTER)?,
            Err(Fault::Unprocessed(_)) => Duration::ZERO,
            Err(Fault::Interrupted(_)) if self.is_repeatable => Duration::ZERO,
            Err(Fault::Interrupted(_) | Fault::Failed(_) | Fault::TooLarge(_)) => return None,
        };
        (self.used < RETRIES).then(|| {
            self.used += 1;
            asked + BACKOFF.jittered(self.used - 1)
        })
    }

    fn asked_by<B>(&self, response: &Response<B>) -> Option<Duration> {
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let asked = seconds.map(Duration::from_secs);
        match response.status().as_u16() {
            429 => asked.or(Some(DEFAULT_RETRY_AFTER)),
            503 => asked,
            // After a 5xx such as a timeout, a write may still take effect, so only harmless requests are repeated.
            500.. => asked.filter(|_| self.is_repeatable),
            _ => None,
        }
    }
}

pub(crate) fn is_watch<B>(request: &Request<B>) -> bool {
    has_parameter(request, "watch=true")
}

fn has_parameter<B>(request: &Request<B>, parameter: &str) -> bool {
    request.uri().query().unwrap_or_default().split('&').any(|found| found == parameter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retries(method: &str, uri: &str) -> Retries {
        Retries::of(&Request::builder().method(method).uri(uri).body(()).unwrap())
    }

    fn answer(code: u16, retry_after: Option<&str>) -> Result<Response<()>, Fault> {
        let builder = Response::builder().status(code);
        Ok(retry_after
            .iter()
            .fold(builder, |it, after| it.header(RETRY_AFTER, *after))
            .body(())
            .unwrap())
    }

    #[test]
    fn a_write_is_repeated_only_if_the_server_has_not_acted() {
        for (outcome, read, write) in [
            (answer(429, Some("0")), true, true),
            (answer(429, None), true, true),
            (answer(429, Some("3600")), false, false),
            (answer(503, Some("1")), true, true),
            (answer(503, None), false, false),
            (answer(504, Some("1")), true, false),
            (answer(500, None), false, false),
            (answer(409, Some("1")), false, false),
            (answer(200, Some("1")), false, false),
            (Err(Fault::Unprocessed(String::new())), true, true),
            (Err(Fault::Interrupted(String::new())), true, false),
            (Err(Fault::Failed(String::new())), false, false),
        ] {
            let is_repeated = |method, uri| retries(method, uri).after(&outcome).is_some();
            assert_eq!(is_repeated("GET", "/a"), read, "{outcome:?}");
            assert_eq!(is_repeated("PATCH", "/a?force=true&dryRun=All"), read, "{outcome:?}");
            assert_eq!(is_repeated("PATCH", "/a?fieldManager=dryRun=All"), write, "{outcome:?}");
        }
    }

    #[test]
    fn retry_after_is_honoured_with_jitter_ten_times() {
        let waits = || {
            let mut retries = retries("POST", "/a");
            Vec::from_iter(std::iter::from_fn(|| retries.after(&answer(429, Some("7")))))
        };
        assert_eq!(waits().len(), 10);
        assert!(waits().iter().all(|wait| (7.0..=8.0).contains(&wait.as_secs_f64())));
        assert_ne!(waits(), waits());
    }
}
