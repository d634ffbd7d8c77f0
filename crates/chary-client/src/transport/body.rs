//! Reading a whole answer, within a size limit.

use std::io::Read;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use futures::TryStreamExt;
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};

use super::fault::{Chunks, Fault};

/// Reads a whole body. `limit` holds both for the bytes that arrive and for their size after gzip is undone.
pub(super) async fn read(
    response: Response<Chunks>,
    limit: usize,
) -> Result<Response<Bytes>, Fault> {
    let too_large = || Fault::TooLarge(limit);
    let (mut head, mut chunks) = response.into_parts();
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    if head.headers.remove(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
        head.headers.remove(CONTENT_LENGTH);
        let unpacking = tokio::task::spawn_blocking(move || unpack(&body, limit)).await;
        let unpacked = unpacking.map_err(std::io::Error::other).flatten();
        body = unpacked
            .map_err(|error| Fault::Failed(format!("its answer is not valid gzip: {error}")))?
            .ok_or_else(too_large)?;
    }
    Ok(Response::from_parts(head, body.into()))
}

/// Decompresses a gzip body. `None` if the result is over the limit.
fn unpack(packed: &[u8], limit: usize) -> std::io::Result<Option<Vec<u8>>> {
    // A gzip bomb from a tenant's server must not cost the whole limit in memory. So a body that is compressed more
    // tightly than JSON ever is gets measured first, and is kept only if it fits.
    const USUAL_RATIO: usize = 100;
    let decoder = |most: usize| MultiGzDecoder::new(packed).take(most as u64 + 1);
    let (usual, mut unpacked) = (packed.len().saturating_mul(USUAL_RATIO).min(limit), Vec::new());
    if decoder(usual).read_to_end(&mut unpacked)? <= usual {
        return Ok(Some(unpacked));
    }
    if std::io::copy(&mut decoder(limit), &mut std::io::sink())? > limit as u64 {
        return Ok(None);
    }
    unpacked.clear();
    decoder(limit).read_to_end(&mut unpacked)?;
    Ok(Some(unpacked))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;
    use futures::StreamExt;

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
        assert!(
            length(packed(LIMIT)[..100].into(), "gzip")
                .await
                .unwrap_err()
                .contains("not valid gzip")
        );
    }
}
