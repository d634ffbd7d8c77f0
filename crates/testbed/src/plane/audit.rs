//! The API server's audit log: who sent which verb to what.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;

use crate::chart::OPERATOR_USER;

/// Requests are logged when they arrive as well, so a reader can tell which are still open.
pub(super) const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- level: None
  users: [system:apiserver, system:kube-controller-manager]
- level: Metadata
";

/// One request to the API server. What does not apply to it is empty.
#[derive(Debug, Clone)]
pub struct Request {
    /// Whose credentials it carried.
    pub user: String,
    /// Whose rights it used: `user`, unless that impersonated another.
    pub acting_as: String,
    pub verb: String,
    pub group: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub dry_run: bool,
    /// 0 until there is an answer.
    pub code: u16,
    /// False for a watch that is still open.
    pub finished: bool,
    pub received: Timestamp,
    /// When it was answered, or else last heard of.
    pub answered: Timestamp,
}

impl Request {
    /// Whether it asked to change something for real, whatever the answer. Access reviews are
    /// sent as creates, but store nothing.
    pub fn is_write(&self) -> bool {
        !self.dry_run
            && !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !matches!(self.group.as_str(), "authorization.k8s.io" | "authentication.k8s.io")
    }

    pub fn by_operator(&self) -> bool {
        self.user == OPERATOR_USER
    }

    /// Whether it went to the resource at that URL path, in any version, or to a subresource.
    pub fn is_for(&self, path: &str) -> bool {
        let Self { resource, namespace, name, .. } = self;
        let root =
            if self.group.is_empty() { "/api/".into() } else { format!("/apis/{}/", self.group) };
        let scoped = !namespace.is_empty() && resource != "namespaces";
        let scope = if scoped { format!("/namespaces/{namespace}") } else { String::new() };
        path.starts_with(&root) && path.ends_with(&format!("{scope}/{resource}/{name}"))
    }
}

/// The log, read a piece at a time.
#[derive(Debug, Default)]
pub(super) struct Log {
    path: PathBuf,
    offset: u64,
    positions: HashMap<String, usize>,
    pub requests: Vec<Request>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn catch_up(&mut self) -> Result<()> {
        let mut file = BufReader::new(File::open(&self.path)?);
        file.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            // A server that is killed may leave half a line.
            if let Ok(event) = serde_json::from_slice(&line) {
                self.record(event);
            }
            line.clear();
        }
        Ok(())
    }

    /// For when the server was killed, and will not report the end of what it was serving.
    pub fn close_all(&mut self) {
        self.requests.iter_mut().for_each(|request| request.finished = true);
    }

    fn record(&mut self, event: Event) {
        let Event { audit_id, stage, request_uri, verb, user, object_ref, .. } = event;
        let request = Request {
            acting_as: event.impersonated_user.map_or(user.username.clone(), |user| user.username),
            user: user.username,
            verb,
            group: object_ref.api_group,
            resource: object_ref.resource,
            subresource: object_ref.subresource,
            namespace: object_ref.namespace,
            name: object_ref.name,
            dry_run: request_uri.contains("dryRun=All"),
            uri: request_uri,
            code: event.response_status.code,
            finished: matches!(stage.as_str(), "ResponseComplete" | "Panic"),
            received: event.request_received_timestamp,
            answered: event.stage_timestamp,
        };
        let position = *self.positions.entry(audit_id).or_insert(self.requests.len());
        match self.requests.get_mut(position) {
            Some(earlier) => *earlier = request,
            None => self.requests.push(request),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    #[serde(rename = "auditID")]
    audit_id: String,
    stage: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    verb: String,
    user: User,
    impersonated_user: Option<User>,
    object_ref: ObjectRef,
    response_status: Status,
    request_received_timestamp: Timestamp,
    stage_timestamp: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectRef {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
}
