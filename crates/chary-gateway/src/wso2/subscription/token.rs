//! What can be known of a token that cannot be read back: what was last sent, and whether the row has moved since.

use chary_plan::{Fingerprinter, Memo};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Row;

const TOKEN: &str = "token";
/// Stands for the key behind the fingerprints. Under another key they say nothing.
const KEY: &str = "key";
/// The row's time after our last write. Until there is one after the create, that is its `createdAt`.
const UPDATED_AT: &str = "updatedAt";
const APPLIED_AT: &str = "appliedAt";
/// Set if the token was never sent, because the row was adopted where it cannot be changed.
const ASSUMED: &str = "assumed";
const REQUEST: &str = "request";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TokenState {
    /// We sent this token, and nobody can have replaced it.
    Applied,
    /// Nothing is known, and that is no reason to write: the row is not ours, or takes no token.
    #[default]
    Unverified,
    /// The row has another token than the one now wanted.
    Outdated,
    /// It must be sent again: somebody else wrote to the row, or we have no record of sending it.
    Doubtful,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub state: TokenState,
    /// When we last sent one, by the gateway's clock.
    pub applied_at: Option<Timestamp>,
}

/// Reads and writes a memo's account of the token.
pub(super) struct TokenTracker<'a> {
    pub fingerprinter: &'a Fingerprinter,
    /// Any new value asks for the token to be sent again.
    pub request: Option<&'a str>,
}

impl TokenTracker<'_> {
    /// Judges the token of a row that is ours.
    pub fn judge(&self, memo: &Memo, row: &Row, token: Option<&str>) -> Token {
        let was_sent = memo.contains_key(TOKEN) && !memo.contains_key(ASSUMED);
        let is_known = self.can_read(memo);
        let state = match token {
            None => TokenState::Unverified,
            Some(token) if is_known && memo.get(TOKEN) != Some(&self.fingerprint(token)) => {
                TokenState::Outdated
            }
            Some(_) if is_known && was_sent && (row.is_v1_2() || is_untouched(memo, row)) => {
                TokenState::Applied
            }
            Some(_) if row.is_v1_2() => TokenState::Unverified,
            Some(_) => TokenState::Doubtful,
        };
        Token {
            state,
            applied_at: was_sent.then(|| time(memo, APPLIED_AT).unwrap_or(row.created_at)),
        }
    }

    /// Whether a write is due although nothing differs: to start the memo, or to answer a request.
    pub fn is_behind(&self, memo: &Memo, row: &Row) -> bool {
        let is_requested = self
            .request
            .is_some_and(|request| memo.get(REQUEST) != Some(&self.fingerprint(request)));
        !self.can_read(memo) || (is_requested && !row.is_v1_2())
    }

    /// The memo of a create, which must be stored before there is a row.
    pub fn sending(&self, token: &str) -> Memo {
        let request = self.request.map(|request| (REQUEST, request));
        let entries = [(TOKEN, token), (KEY, "")].into_iter().chain(request);
        entries.map(|(name, value)| (name.to_owned(), self.fingerprint(value))).collect()
    }

    /// The memo after a write that carried `token` and left `row`.
    pub fn sent(&self, token: &str, row: &Row) -> Memo {
        let mut memo = self.sending(token);
        memo.extend(
            [UPDATED_AT, APPLIED_AT].map(|name| (name.to_owned(), row.updated_at.to_string())),
        );
        memo
    }

    /// The memo after a write, if any, that left the token as it was.
    pub fn passed_over(&self, memo: &Memo, token: Option<&str>, before: &Row, after: &Row) -> Memo {
        let mut memo = memo.clone();
        if let Some(token) = token.filter(|_| after.is_v1_2() && !self.can_read(&memo)) {
            // It cannot be sent, but a later rotation must still be noticed.
            memo = self.sending(token);
            memo.insert(ASSUMED.into(), true.to_string());
        } else if is_untouched(&memo, before) {
            memo.insert(UPDATED_AT.into(), after.updated_at.to_string());
        }
        memo
    }

    fn can_read(&self, memo: &Memo) -> bool {
        memo.get(KEY) == Some(&self.fingerprint(""))
    }

    fn fingerprint(&self, value: &str) -> String {
        self.fingerprinter.of(["subscription", value])
    }
}

/// Whether `token` is the one that the subscription with this `memo` has, as far as Chary knows.
pub fn was_last_sent(token: &str, memo: &Memo, fingerprinter: &Fingerprinter) -> bool {
    memo.get(TOKEN)
        == Some(&TokenTracker { fingerprinter, request: None }.fingerprint(token.trim()))
}

fn is_untouched(memo: &Memo, row: &Row) -> bool {
    time(memo, UPDATED_AT).unwrap_or(row.created_at) == row.updated_at
}

fn time(memo: &Memo, name: &str) -> Option<Timestamp> {
    memo.get(name)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::{TokenState::*, *};

    fn v1_2(updated: i64) -> Row {
        Row { updated_at: Timestamp::from_second(updated).unwrap(), ..Row::default() }
    }

    fn newer(updated: i64) -> Row {
        Row { external_ref_id: Some("id".into()), ..v1_2(updated) }
    }

    #[test]
    fn a_token_counts_as_applied_only_while_nothing_speaks_against_it() {
        let tracker = TokenTracker { fingerprinter: &Fingerprinter::new(b"key"), request: None };
        let other_key =
            TokenTracker { fingerprinter: &Fingerprinter::new(b"other"), request: None };
        let sent = tracker.sent("a", &newer(1));
        let revoked = |before| tracker.passed_over(&sent, None, &newer(before), &newer(3));
        let adopted = tracker.passed_over(&Memo::new(), Some("a"), &v1_2(1), &v1_2(1));
        for (case, memo, row, token, expected) in [
            ("sent", sent.clone(), newer(1), Some("a"), Applied),
            ("rotated", sent.clone(), newer(1), Some("b"), Outdated),
            ("written by another", sent.clone(), newer(2), Some("a"), Doubtful),
            ("written by another, who cannot change it", sent.clone(), v1_2(2), Some("a"), Applied),
            ("nothing to compare", sent.clone(), newer(1), None, Unverified),
            ("the memo was lost", Memo::new(), newer(1), Some("a"), Doubtful),
            (
                "another operator's key",
                other_key.sent("b", &v1_2(1)),
                v1_2(1),
                Some("a"),
                Unverified,
            ),
            ("a lost reply", tracker.sending("a"), newer(0), Some("a"), Applied),
            (
                "a lost reply, then another's write",
                tracker.sending("a"),
                newer(2),
                Some("a"),
                Doubtful,
            ),
            ("our own revocation", revoked(1), newer(3), Some("a"), Applied),
            ("our revocation hides no earlier write", revoked(2), newer(3), Some("a"), Doubtful),
            ("adopted on v1.2", adopted.clone(), v1_2(1), Some("a"), Unverified),
            ("adopted on v1.2, then upgraded", adopted.clone(), newer(1), Some("a"), Doubtful),
            ("adopted on v1.2, then rotated", adopted, v1_2(1), Some("b"), Outdated),
        ] {
            assert_eq!(tracker.judge(&memo, &row, token).state, expected, "{case}");
        }
    }

    #[test]
    fn a_request_stands_until_the_token_was_sent() {
        let fingerprinter = &Fingerprinter::new(b"key");
        let [first, second] =
            ["1", "2"].map(|request| TokenTracker { fingerprinter, request: Some(request) });
        let memo = first.sent("a", &newer(1));
        assert!(!first.is_behind(&memo, &newer(1)));
        assert!(second.is_behind(&memo, &newer(1)));
        assert!(!second.is_behind(&memo, &v1_2(1)), "v1.2 would ignore it");
    }
}
