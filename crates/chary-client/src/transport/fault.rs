//! Why a request got no answer.

use std::error::Error;
use std::io::{self, ErrorKind};

use bytes::Bytes;
use futures::stream::BoxStream;

/// The body of an answer, as it arrives.
pub(crate) type Chunks = BoxStream<'static, Result<Bytes, Fault>>;

/// Why one try of a request got no usable response.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// The connection ended before the server took the request.
    #[error("{0}")]
    Unprocessed(String),
    /// The connection ended, and the server may have acted.
    #[error("{0}")]
    Interrupted(String),
    /// Another try would fare no better.
    #[error("{0}")]
    Failed(String),
    #[error("its answer is over the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

pub(super) fn is_reset(error: &(dyn Error + 'static)) -> bool {
    let mut kinds = causes(error).filter_map(|it| it.downcast_ref().map(io::Error::kind));
    kinds.any(|kind| matches!(kind, ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof))
}
