//! Reading an answer, whole or line by line, within a size limit.

use std::io::Read;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use flate2::read::GzDecoder;
use futures::{StreamExt, TryStreamExt};
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};

use super::MAX_OBJECT_BYTES;
use super::fault::{Chunks, Fault};
use crate::memory::{MemoryBudget, Temporary, Usage};

const SHORT_LINE: usize = 16 << 10;

/// Reads a whole body. `limit` holds both for the bytes that arrive and for their size after gzip is undone.
pub(super) async fn read(
    response: Response<Chunks>,
    limit: usize,
) -> Result<Response<Bytes>, Fault> {
    let too_large = || Fault::TooLarge(limit);
    let (mut head, mut chunks) = response.into_parts();
    let (mut body, mut memory) = (Vec::new(), Temporary::default());
    while let Some(chunk) = chunks.try_next().await? {
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        memory.resize(body.len() + chunk.len()).await;
        body.extend_from_slice(&chunk);
    }
    if head.headers.remove(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
        head.headers.remove(CONTENT_LENGTH);
        // A gzip stream ends with its unpacked length. No more than that is unpacked, so a bomb gains nothing by lying.
        let length = body.last_chunk().map_or(0, |it| u32::from_le_bytes(*it)) as usize;
        if length > limit {
            return Err(too_large());
        }
        memory.resize(body.len() + length).await;
        let unpacking = tokio::task::spawn_blocking(move || unpack(&body, length)).await;
        let unpacked = unpacking.map_err(std::io::Error::other).flatten();
        body = unpacked
            .map_err(|error| Fault::Failed(format!("its answer is not valid gzip: {error}")))?;
    }
    Ok(Response::from_parts(head, body.into()))
}

fn unpack(packed: &[u8], length: usize) -> std::io::Result<Vec<u8>> {
    let mut unpacked = Vec::with_capacity(length);
    if GzDecoder::new(packed).take(length as u64 + 1).read_to_end(&mut unpacked)? != length {
        return Err(std::io::Error::other("it has another length than it says"));
    }
    Ok(unpacked)
}

/// The lines of a watch, each of which is one event. With a `budget`, a long line must fit into that while it arrives.
pub(crate) fn lines(chunks: Chunks, budget: Option<Arc<MemoryBudget>>) -> Chunks {
    let next = move |(mut chunks, mut buffer): (Chunks, BytesMut)| {
        let budget = budget.clone();
        async move {
            let (mut searched, mut memory) = (0, Vec::new());
            loop {
                if let Some(end) = memchr::memchr(b'\n', &buffer[searched..]) {
                    let line = buffer.split_to(searched + end + 1).freeze();
                    // An idle watch must not keep the buffer of its longest line.
                    let rest = if buffer.is_empty() { BytesMut::new() } else { buffer };
                    return Ok(Some((line, (chunks, rest))));
                }
                searched = buffer.len();
                let Some(chunk) = chunks.try_next().await? else { return Ok(None) };
                if buffer.len() + chunk.len() > MAX_OBJECT_BYTES {
                    return Err(Fault::TooLarge(MAX_OBJECT_BYTES));
                }
                if let Some(budget) = budget.as_ref().filter(|_| searched > SHORT_LINE) {
                    memory.push(
                        budget.keep(Usage::Buffer, chunk.len()).ok_or(Fault::TooLarge(searched))?,
                    );
                }
                buffer.extend_from_slice(&chunk);
            }
        }
    };
    futures::stream::try_unfold((chunks, BytesMut::new()), next).boxed()
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    const LIMIT: usize = 1 << 20;

    async fn length(body: Vec<u8>, encoding: &str) -> Result<usize, String> {
        let chunks = futures::stream::iter([Ok(body.into())]).boxed();
        let response = Response::builder().header(CONTENT_ENCODING, encoding).body(chunks).unwrap();
        read(response, LIMIT).await.map(|it| it.body().len()).map_err(|fault| fault.to_string())
    }

    fn packed(length: usize) -> Vec<u8> {
        let mut packed = Vec::new();
        GzEncoder::new(&vec![b' '; length][..], Compression::best())
            .read_to_end(&mut packed)
            .unwrap();
        packed
    }

    #[tokio::test]
    async fn the_limit_counts_what_is_unpacked() {
        let too_large = Err("its answer is over the limit of 1 MiB".into());
        assert_eq!(length(packed(10), "gzip").await, Ok(10));
        assert_eq!(length(packed(LIMIT), "gzip").await, Ok(LIMIT));
        assert_eq!(length(packed(LIMIT + 1), "gzip").await, too_large);
        assert_eq!(length(vec![0; LIMIT + 1], "identity").await, too_large);
        let understated = [&packed(LIMIT)[..100], &10_u32.to_le_bytes()].concat();
        assert!(length(understated, "gzip").await.unwrap_err().contains("not valid gzip"));
    }

    #[tokio::test]
    async fn a_watch_is_cut_into_lines_of_at_most_an_objects_size() {
        let endless = std::iter::repeat(Bytes::from(vec![b' '; 1 << 20]));
        let chunks = ["a", "b\nc\n", "d", "\n"].map(Bytes::from).into_iter().chain(endless);
        let lines: Vec<_> =
            lines(futures::stream::iter(chunks.map(Ok)).boxed(), None).collect().await;
        let lines: Vec<_> = lines
            .into_iter()
            .map(|it| it.unwrap_or_else(|fault| fault.to_string().into()))
            .collect();
        assert_eq!(lines, ["ab\n", "c\n", "d\n", "its answer is over the limit of 12 MiB"]);
    }
}
