//! Telling whether something changed, without keeping it.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

/// Makes HMAC digests. Such a digest can stand in a status, because without the key it is no help in guessing a secret.
#[derive(Clone)]
pub struct Fingerprinter(Hmac<Sha256>);

impl std::fmt::Debug for Fingerprinter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Fingerprinter {
    pub fn new(key: &[u8]) -> Self {
        let mut block = hmac::digest::Key::<Hmac<Sha256>>::default();
        block.iter_mut().zip(Sha256::digest(key)).for_each(|(slot, byte)| *slot = byte);
        Self(Hmac::new(&block))
    }

    /// 16 hex digits that stand for `parts`.
    pub fn of<P: AsRef<[u8]>>(&self, parts: impl IntoIterator<Item = P>) -> String {
        let mut mac = self.0.clone();
        for part in parts {
            // The length keeps ["ab", "c"] apart from ["a", "bc"].
            mac.update(&(part.as_ref().len() as u64).to_be_bytes());
            mac.update(part.as_ref());
        }
        hex::encode(&mac.finalize().into_bytes()[..8])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_depends_on_the_key_and_on_where_parts_end() {
        let (one, other) = (Fingerprinter::new(b"one"), Fingerprinter::new(b"other"));
        assert_eq!(one.of(["ab", "c"]), one.of(["ab", "c"]));
        assert_ne!(one.of(["ab", "c"]), one.of(["a", "bc"]));
        assert_ne!(one.of(["ab", "c"]), other.of(["ab", "c"]));
    }
}
