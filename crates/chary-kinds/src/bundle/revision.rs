//! A revision as Secrets. docs/guides/bundle.md describes the format.
//!
//! The head is written last, and names the other parts. So a revision is either whole, or is not there.

use std::io::{BufReader, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::bundle::{MAX_BYTES, MAX_RESOURCES, PUSHER_ANNOTATION};
use chary_plan::json::parsed_size;
use chary_plan::kubernetes::Identity;
use chary_plan::{Failure, Reason, Ref, kubernetes};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::origin::{Origin, Values};

pub const BUNDLE_LABEL: &str = "chary.dev/bundle";
/// The label with a revision's number. Only the head Secret of a revision has it.
pub const REVISION_LABEL: &str = "chary.dev/revision";
/// The longest `--message` of a push.
pub const MAX_MESSAGE_BYTES: usize = 512;
pub const TYPE: &str = "chary.dev/revision";
const FORMAT_VERSION: u64 = 1;
/// The most content in one Secret, which can hold 1 MiB.
const PART_BYTES: usize = 900 << 10;
const MOST_PARTS: usize = MAX_BYTES / PART_BYTES + 3;
const WAY_OUT: &str = "push it again, or roll back to another";

/// The record in a revision's head Secret that names the other parts and holds the content's digest.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    format_version: u64,
    /// The digest of the content of the head and all parts, in order.
    sha256: String,
    /// The Secrets that hold what follows the head's own content.
    pub parts: Vec<String>,
    #[serde(default)]
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The source that the operator has read it from, with the commit or the digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// This stands in an annotation of the head, where an admission policy can check it.
    #[serde(skip)]
    pub pushed_by: Option<String>,
}

/// What a revision holds for the operator.
#[derive(Clone, Default)]
pub struct Content {
    pub manifests: Vec<Value>,
    pub origin: Origin,
    pub message: Option<String>,
    pub source: Option<String>,
    /// Who the head Secret says has pushed it.
    pub pushed_by: Option<String>,
}

/// The revisions of one Bundle.
#[derive(Clone, Copy)]
pub struct Revisions<'a> {
    pub namespace: &'a str,
    pub bundle: &'a str,
}

/// Compressed manifests and their header, ready to be stored under any revision number.
pub struct Packed {
    header: Header,
    content: Vec<u8>,
    /// A chart's compressed [`Values`], which only the command line reads. Empty if there are none.
    values: Vec<u8>,
}

/// The manifests of one revision, not yet parsed.
pub(super) struct Unpacked {
    number: i64,
    text: String,
    header: Header,
}

impl Revisions<'_> {
    pub fn head(&self, number: i64) -> Ref {
        self.secret(&format!("chary.{}.v{number}", self.bundle))
    }

    pub fn secret(&self, name: &str) -> Ref {
        Ref::new("v1", "Secret", Some(self.namespace), name)
    }

    /// Compresses a revision into parts. `unique` goes into the parts' names, so that two pushes cannot collide.
    pub fn pack(
        &self,
        Content { manifests, origin, message, source, pushed_by }: &Content,
        values: Option<&Values>,
        unique: &str,
    ) -> Result<Packed, Failure> {
        let text = serde_json::to_string(manifests).unwrap_or_default();
        check_limits(manifests.len(), text.len())?;
        let content = compress(&text)?;
        let values =
            values.map(|it| compress(&json!(it).to_string())).transpose()?.unwrap_or_default();
        if values.len() > PART_BYTES {
            return Err(Failure::invalid(format!(
                "the chart's values take {} KiB when compressed, and the limit is {} KiB",
                values.len() >> 10,
                PART_BYTES >> 10
            )));
        }
        let parts = 1..(values.len() + content.len()).div_ceil(PART_BYTES);
        let parts = parts.map(|part| format!("chary.{}.{unique}.{part}", self.bundle)).collect();
        let sha256 = hex::encode(Sha256::digest(&content));
        let header = Header {
            format_version: FORMAT_VERSION,
            sha256,
            parts,
            origin: origin.clone(),
            message: message.clone(),
            source: source.clone(),
            pushed_by: pushed_by.clone(),
        };
        Ok(Packed { header, content, values })
    }

    /// The Secrets to store before the head.
    pub fn parts(&self, packed: &Packed) -> Vec<Value> {
        let rest = packed.header.parts.iter().zip(packed.split().1.chunks(PART_BYTES));
        rest.map(|(name, content)| self.manifest(name, content)).collect()
    }

    pub fn head_manifest(&self, packed: &Packed, number: i64) -> Value {
        let mut head = self.manifest(&self.head(number).name, packed.split().0);
        head["metadata"]["labels"][REVISION_LABEL] = number.to_string().into();
        head["data"]["header"] = BASE64_STANDARD.encode(json!(packed.header).to_string()).into();
        if let Some(name) = &packed.header.pushed_by {
            head["metadata"]["annotations"][PUSHER_ANNOTATION] = name.as_str().into();
        }
        if !packed.values.is_empty() {
            head["data"]["values"] = BASE64_STANDARD.encode(&packed.values).into();
        }
        head
    }

    /// The chart's values in a revision's head Secret. `None` if the revision is not of a chart.
    pub fn values(&self, head: &Value, number: i64) -> Result<Option<Values>, Failure> {
        let parse = |packed: Vec<u8>| {
            let text = BufReader::new(GzDecoder::new(&*packed).take(MAX_BYTES as u64));
            serde_json::from_reader(text).map_err(|_| damaged(number))
        };
        self.field(head, "values").map(parse).transpose()
    }

    fn manifest(&self, name: &str, content: &[u8]) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret", "type": TYPE, "immutable": true,
            "metadata": {"name": name, "namespace": self.namespace, "labels": {BUNDLE_LABEL: self.bundle}},
            "data": {"content": BASE64_STANDARD.encode(content)},
        })
    }

    /// A revision, which has at least one manifest. `get` reads a Secret.
    pub async fn read<F>(&self, number: i64, get: impl Fn(Ref) -> F) -> Result<Content, Failure>
    where
        F: Future<Output = Result<Option<Value>, Failure>>,
    {
        self.fetch(number, get).await?.unpack(number)?.content()
    }

    pub(super) async fn fetch<F>(
        &self,
        number: i64,
        get: impl Fn(Ref) -> F,
    ) -> Result<Packed, Failure>
    where
        F: Future<Output = Result<Option<Value>, Failure>>,
    {
        let of_ours = |at: Ref| async {
            let missing =
                format!("revision {number} cannot be read, as {at} does not exist; {WAY_OUT}");
            get(at).await?.ok_or(Failure::new(Reason::NotFound, missing))
        };
        let damaged = || damaged(number);
        let head = of_ours(self.head(number)).await?;
        let header = self
            .header(&head)
            .ok_or_else(damaged)?
            .map_err(|it| it.context(format!("revision {number}")))?;
        let mut content = self.field(&head, "content").ok_or_else(damaged)?;
        for name in &header.parts {
            let part = of_ours(self.secret(name)).await?;
            content.extend(self.field(&part, "content").ok_or_else(damaged)?);
        }
        Ok(Packed { header, content, values: Vec::new() })
    }

    /// Parses the header in a revision's head Secret. `None` if the header is damaged.
    pub fn header(&self, head: &Value) -> Option<Result<Header, Failure>> {
        let header: Value = serde_json::from_slice(&self.field(head, "header")?).ok()?;
        match header["formatVersion"].as_u64()? {
            FORMAT_VERSION => {
                let header =
                    Header::deserialize(header).ok().filter(|it| it.parts.len() < MOST_PARTS)?;
                // The admission policy checks only the Secrets that have this label.
                let is_checked = head["metadata"]["labels"][REVISION_LABEL].is_string();
                let pusher = head["metadata"]["annotations"][PUSHER_ANNOTATION].as_str();
                Some(Ok(Header {
                    pushed_by: pusher.filter(|_| is_checked).map(Into::into),
                    ..header
                }))
            }
            other => Some(Err(Failure::new(
                Reason::Unsupported,
                format!(
                    "it has format version {other}, and this release reads {FORMAT_VERSION}; upgrade Chary"
                ),
            ))),
        }
    }

    /// Whether the revision with this `head` has the manifests of `content`. None of its other parts is read for that.
    pub fn has(&self, head: &Value, content: &Content) -> bool {
        let stored = self.header(head).and_then(Result::ok);
        stored
            .zip(self.pack(content, None, "").ok())
            .is_some_and(|(stored, packed)| stored.sha256 == packed.header.sha256)
    }

    pub fn is_ours(&self, secret: &Value) -> bool {
        secret["type"] == TYPE && secret["metadata"]["labels"][BUNDLE_LABEL] == self.bundle
    }

    /// Reads a key of a Secret, but only if the Secret belongs to this Bundle. The operator may read all Secrets, and a
    /// forged header could name any.
    fn field(&self, secret: &Value, key: &str) -> Option<Vec<u8>> {
        self.is_ours(secret).then(|| kubernetes::secret_value(secret, key))?
    }
}

impl Packed {
    /// The content of the head, which shares its room with the values, and that of the other parts.
    fn split(&self) -> (&[u8], &[u8]) {
        self.content.split_at(PART_BYTES.saturating_sub(self.values.len()).min(self.content.len()))
    }

    /// The length of the uncompressed text, as the gzip trailer states it. No more than that is ever unpacked.
    pub(super) fn length(&self) -> usize {
        (self.content.last_chunk().map_or(0, |it| u32::from_le_bytes(*it)) as usize).min(MAX_BYTES)
    }

    pub(super) fn unpack(self, number: i64) -> Result<Unpacked, Failure> {
        if hex::encode(Sha256::digest(&self.content)) != self.header.sha256 {
            return Err(damaged(number));
        }
        let mut reader = GzDecoder::new(&*self.content).take(self.length() as u64 + 1);
        let mut text = String::with_capacity(self.length());
        let text = (reader.read_to_string(&mut text).ok() == Some(self.length())).then_some(text);
        Ok(Unpacked { number, text: text.ok_or_else(|| damaged(number))?, header: self.header })
    }
}

impl Unpacked {
    pub(super) fn parsed_size(&self) -> usize {
        parsed_size(&self.text)
    }

    pub(super) fn content(self) -> Result<Content, Failure> {
        let manifests = serde_json::from_str::<Vec<_>>(&self.text).ok();
        let within_limits = |it: &Vec<_>| check_limits(it.len(), self.text.len()).is_ok();
        let manifests = manifests.filter(within_limits).ok_or_else(|| damaged(self.number))?;
        let Header { origin, message, source, pushed_by, .. } = self.header;
        Ok(Content { manifests, origin, message, source, pushed_by })
    }

    /// The kind, namespace and name of each manifest. Nothing else is parsed, so this works for a revision that is too
    /// large to plan.
    pub(super) fn identities(&self) -> Result<Vec<Ref>, Failure> {
        // A forged revision of millions of tiny manifests must fail before a list of them is built.
        let count = serde_json::from_str::<Vec<IgnoredAny>>(&self.text).map_or(0, |it| it.len());
        let all = check_limits(count, self.text.len())
            .ok()
            .and_then(|()| serde_json::from_str::<Vec<Identity>>(&self.text).ok());
        Ok(all.ok_or_else(|| damaged(self.number))?.into_iter().map(Ref::from).collect())
    }
}

fn compress(text: &str) -> Result<Vec<u8>, Failure> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let packed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
    packed.map_err(|error| Failure::new(Reason::Internal, error.to_string()))
}

fn damaged(number: i64) -> Failure {
    Failure::invalid(format!("revision {number} is damaged; {WAY_OUT}"))
}

pub fn check_limits(resources: usize, bytes: usize) -> Result<(), Failure> {
    let cause = match (resources, bytes) {
        (0, _) => {
            return Err(Failure::invalid(
                "it has no resources; to remove them all, delete the Bundle",
            ));
        }
        (_, _) if resources > MAX_RESOURCES => {
            format!("{resources} resources, and the limit is {MAX_RESOURCES}")
        }
        (_, _) if bytes > MAX_BYTES => {
            format!("{bytes} bytes of JSON, and the limit is {} MiB", MAX_BYTES >> 20)
        }
        _ => return Ok(()),
    };
    Err(Failure::invalid(format!(
        "it has {cause}; split it into Bundles, with dependsOn between them"
    )))
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    const SHOP: Revisions = Revisions { namespace: "demo", bundle: "shop" };

    fn read(secrets: &[Value]) -> Result<Vec<Value>, Failure> {
        let get = |at: Ref| async move {
            Ok(secrets.iter().find(|it| it["metadata"]["name"] == at.name).cloned())
        };
        block_on(SHOP.read(1, get)).map(|it| it.manifests)
    }

    fn pack(manifests: &[Value], values: Option<&Values>) -> Packed {
        SHOP.pack(&Content { manifests: manifests.to_vec(), ..Content::default() }, values, "x")
            .unwrap()
    }

    #[test]
    fn large_values_and_large_manifests_each_come_back_and_fit_in_their_secrets() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut noise =
            || String::from_iter(std::iter::repeat_with(|| rng.alphanumeric()).take(1 << 20));
        let (manifests, values) =
            ([json!(noise())], Values { given: json!(noise()), defaults: json!({}) });
        let packed = pack(&manifests, Some(&values));
        let whole = [vec![SHOP.head_manifest(&packed, 1)], SHOP.parts(&packed)].concat();
        assert!(
            read(&whole).unwrap() == manifests
                && SHOP.values(&whole[0], 1).unwrap() == Some(values)
        );
        assert!(whole.iter().all(|it| it["data"].to_string().len() / 4 * 3 < 1 << 20));
    }

    #[test]
    fn it_is_read_whole_or_not_at_all() {
        let mut rng = fastrand::Rng::with_seed(1);
        let noise: String = std::iter::repeat_with(|| rng.alphanumeric()).take(3 << 20).collect();
        let manifests = [json!({"data": noise}), json!({"a": 1})];
        let packed = pack(&manifests, None);
        let whole = [vec![SHOP.head_manifest(&packed, 1)], SHOP.parts(&packed)].concat();
        assert!(whole.len() == 3 && read(&whole).unwrap() == manifests);

        for index in 0..whole.len() {
            let mut secrets = whole.clone();
            secrets.remove(index);
            assert_eq!(read(&secrets).unwrap_err().reason, Reason::NotFound);
            for (pointer, value) in [
                ("/data/content", "AAAA"),
                ("/type", "Opaque"),
                ("/metadata/labels/chary.dev~1bundle", "other"),
            ] {
                let mut secrets = whole.clone();
                *secrets[index].pointer_mut(pointer).unwrap() = value.into();
                assert!(
                    read(&secrets).unwrap_err().message.contains("damaged"),
                    "{index} {pointer}"
                );
            }
        }
        let newer = Packed { header: Header { format_version: 2, ..packed.header }, ..packed };
        assert_eq!(read(&[SHOP.head_manifest(&newer, 1)]).unwrap_err().reason, Reason::Unsupported);
    }

    #[test]
    fn no_more_is_unpacked_than_it_states() {
        let mut packed = pack(&[json!({"data": "x".repeat(1000)})], None);
        packed.content.extend(10_u32.to_le_bytes());
        packed.header.sha256 = hex::encode(Sha256::digest(&packed.content));
        assert!(read(&[SHOP.head_manifest(&packed, 1)]).unwrap_err().message.contains("damaged"));
    }

    #[test]
    fn the_limits_are_exact() {
        assert!(check_limits(MAX_RESOURCES, MAX_BYTES).is_ok());
        for (resources, bytes) in [(0, 2), (MAX_RESOURCES + 1, 2), (1, MAX_BYTES + 1)] {
            assert!(check_limits(resources, bytes).is_err());
        }
    }
}
