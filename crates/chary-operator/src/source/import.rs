//! Making one artifact a Bundle's revision, unless the newest revision has its manifests already.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use chary_api::bundle::Bundle;
use chary_api::source::{Source, SourceStatus};
use chary_client::memory::{self, Item, Priority, Refusal};
use chary_client::{Backoff, Waker};
use chary_kinds::bundle::revision::{Content, MAX_MESSAGE_BYTES, Revisions};
use chary_plan::render::truncate;
use chary_plan::{Failure, Fingerprinter, Reason};
use chary_source::Notes;
use chary_source::archive::TOO_MUCH_MEMORY;
use chary_source::download::{Downloader, MAX_ARCHIVE_BYTES};
use chary_source::registry::{Artifact, MESSAGE_ANNOTATION};
use chary_source::revision::{RevisionStore, normalize, origin_of};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::archives::Archives;
use super::poller::Poller;
use crate::runtime::Runtime;

const FIELD_MANAGER: &str = "chary";
/// How many times their parsed size the manifests take until they are stored: as values, as text, and compressed.
const COPIES: usize = 3;
/// The parsed size of the manifests is not known beforehand. This much room is tried first, and then eight times more.
const FIRST_ROOM: usize = 512 << 10;

static FLUX: LazyLock<Result<Downloader, Failure>> = LazyLock::new(|| Downloader::new(None));

/// All that an import needs.
pub(super) struct Job {
    pub bundle: Bundle,
    pub source: Source,
    pub artifact: Artifact,
    /// `None` for an artifact of Flux's.
    pub poller: Option<Arc<Poller>>,
    pub archives: Arc<Archives>,
    pub runtime: Arc<Runtime>,
    pub key: Fingerprinter,
}

/// A job that is under way, or has ended. It is tried again after any failure but that of the content itself.
pub(super) struct Import {
    input: (Source, Artifact),
    result: Arc<Mutex<Option<Result<SourceStatus, Failure>>>>,
    _task: AbortOnDropHandle<()>,
}

impl Import {
    pub fn start(job: Job, waker: Waker) -> Self {
        let (input, result) =
            ((job.source.clone(), job.artifact.clone()), Arc::new(Mutex::new(None)));
        let (slot, backoff) =
            (result.clone(), Backoff::new(Duration::from_secs(1), Duration::from_secs(120)));
        let task = tokio::spawn(async move {
            let mut priority = Priority::Usual;
            for attempt in 0.. {
                let result = match job.run(priority).await {
                    Ok(result) => result,
                    Err(Refusal::TooLarge(failure)) => Err(failure),
                    Err(Refusal::Yielded) => {
                        priority = priority.lowered();
                        continue;
                    }
                };
                let is_final = result.as_ref().err().is_none_or(|it| it.reason == Reason::Invalid);
                *slot.lock() = Some(result);
                waker();
                if is_final {
                    return;
                }
                tokio::time::sleep(backoff.jittered(attempt)).await;
            }
        });
        Self { input, result, _task: AbortOnDropHandle::new(task) }
    }

    pub fn is_for(&self, job: &Job) -> bool {
        (&self.input.0, &self.input.1) == (&job.source, &job.artifact)
    }

    pub fn result(&self) -> Option<Result<SourceStatus, Failure>> {
        self.result.lock().clone()
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.result(), Some(Err(_)))
    }
}

impl Job {
    pub fn revisions(&self) -> Revisions<'_> {
        chary_kinds::bundle::revisions(&self.bundle)
    }

    /// The Bundle's next `status.source`, if it has read this very archive. An empty commit changes only the revision.
    pub fn unchanged(&self) -> Option<SourceStatus> {
        let known = self.bundle.source_status()?;
        let is_same =
            known.digest == self.artifact.digest && known.observed_spec == self.source.digest();
        is_same.then(|| self.status(known.stored_as, known.content.clone()))
    }

    fn status(&self, stored_as: i64, content: String) -> SourceStatus {
        let Artifact { revision, digest, .. } = &self.artifact;
        let revision = truncate(revision, MAX_MESSAGE_BYTES);
        SourceStatus {
            revision,
            digest: digest.clone(),
            stored_as,
            content,
            observed_spec: self.source.digest(),
        }
    }

    async fn run(&self, priority: Priority) -> Result<Result<SourceStatus, Failure>, Refusal> {
        let namespace = self.revisions().namespace;
        let turns = self.archives.namespaces.get_or_make(namespace.into(), Default::default);
        let _turn = turns.lock().await;
        self.runtime.memory.reservation(namespace, priority).run(self.import()).await
    }

    async fn import(&self) -> Result<SourceStatus, Failure> {
        let content = self.content(&self.download().await?).await?;
        let fingerprint = tokio::task::block_in_place(|| self.fingerprint(&content));
        let number = match self.bundle.source_status() {
            // The reconcile finds out whether that revision is still there, and then this archive counts as unchanged.
            Some(known) if known.content == fingerprint && self.unchanged().is_none() => {
                known.stored_as
            }
            _ => {
                self.store(&content).await.map_err(|it| it.context("cannot store its revision"))?
            }
        };
        Ok(self.status(number, fingerprint))
    }

    async fn download(&self) -> Result<Arc<Vec<u8>>, Failure> {
        let Artifact { archive_url, archive_digest, .. } = &self.artifact;
        let key = format!(
            "{archive_url} {archive_digest} {}",
            self.poller.as_ref().map_or("", |it| &it.credentials)
        );
        let download = async {
            memory::expect(MAX_ARCHIVE_BYTES.min(self.runtime.memory.room() / 2)).await;
            match &self.poller {
                Some(poller) => poller.repository.download(&self.artifact).await,
                None => FLUX.clone()?.archive(archive_url, archive_digest).await,
            }
        };
        self.archives.get(key, &self.runtime.memory, download).await
    }

    async fn content(&self, archive: &[u8]) -> Result<Content, Failure> {
        memory::hold(Item::Named("archive".into()), archive.len()).await;
        // One more share is left for the answers to the writes of the revision.
        let (most, mut room) =
            (self.runtime.memory.room().saturating_sub(archive.len()) / (COPIES + 1), FIRST_ROOM);
        loop {
            memory::hold(Item::Named("manifests".into()), COPIES * room).await;
            let _turn = self.archives.parser.lock().await;
            match tokio::task::block_in_place(|| self.parse(archive, room)) {
                Err(failure) if failure.label() == TOO_MUCH_MEMORY && room < most => {
                    room = most.min(8 * room)
                }
                Err(failure) => return Err(Failure::new(failure.reason, failure.message)),
                content => return content,
            }
        }
    }

    fn parse(&self, archive: &[u8], room: usize) -> Result<Content, Failure> {
        let manifests = self.artifact.manifests(archive, &self.source.path, room)?;
        let origin = origin_of(&manifests);
        Ok(Content {
            manifests: normalize(
                manifests,
                &origin,
                self.revisions().namespace,
                &mut Notes::default(),
            )?,
            origin,
            message: self
                .artifact
                .annotations
                .get(MESSAGE_ANNOTATION)
                .map(|it| truncate(it, MAX_MESSAGE_BYTES)),
            source: Some(truncate(
                &format!("{} at {}", self.source, self.artifact.revision),
                MAX_MESSAGE_BYTES,
            )),
            pushed_by: None,
        })
    }

    fn fingerprint(&self, content: &Content) -> String {
        self.key.of(content.manifests.iter().map(ToString::to_string))
    }

    /// The newest revision may have the content already: after a crash, a restore, or a change from pushes to a source.
    async fn store(&self, content: &Content) -> Result<i64, Failure> {
        let (cluster, revisions) = (&self.runtime.cluster, self.revisions());
        let store = RevisionStore { cluster, revisions, field_manager: FIELD_MANAGER };
        if let Some((&number, head)) = store.history().await?.heads.last_key_value()
            && revisions.has(head, content)
        {
            return Ok(number);
        }
        let known = self.bundle.status.iter().flat_map(|it| it.applied_revisions());
        let lost = known.chain(self.bundle.source_status().map(|it| it.stored_as)).max();
        let number = store.store(content, None, lost).await?;
        if let Err(failure) = store.trim(&self.bundle, number).await {
            tracing::warn!(bundle = revisions.bundle, namespace = revisions.namespace, %failure, "old revisions were not removed");
        }
        Ok(number)
    }
}
