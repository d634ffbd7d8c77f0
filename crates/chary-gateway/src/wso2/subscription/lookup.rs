//! Which row, if any, is a resource's subscription. Every lookup goes through [`Search::among`].

use chary_plan::{InventoryState, Memo, Record};
use jiff::Timestamp;

use super::Row;
use crate::wso2::non_blank;

/// Whose subscription it is, and to what: all that cannot change once it exists.
#[derive(Clone, Debug)]
pub struct Subscriber {
    pub id: Id,
    /// A handle or a UUID.
    pub api: String,
    pub application: Option<String>,
    pub billing_customer: Option<String>,
    pub billing_subscription: Option<String>,
    /// The id of the row that a deleted resource has left to this one.
    pub inherited: Option<String>,
}

impl Subscriber {
    pub(super) fn application(&self) -> Option<&str> {
        non_blank(self.application.as_deref())
    }
}

/// The id to ask the gateway for.
#[derive(Clone, Debug)]
pub enum Id {
    /// The user's: no row with another id will do.
    Chosen(String),
    /// Derived from the resource, so a row that has it is the resource's own.
    Derived(String),
}

impl Id {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Chosen(id) | Self::Derived(id) => id,
        }
    }

    /// The key of the claim on it.
    pub fn key(&self) -> String {
        key(self.as_str())
    }
}

pub(super) fn key(id: &str) -> String {
    format!("subscription id {id}")
}

/// Tells the rows that matched before a create from those that came later. It is the newest one's time by
/// the gateway's clock, which stays small where a list of their ids would not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Watermark(Timestamp);

impl Watermark {
    const KEY: &str = "newestMatch";

    pub fn above(rows: &[Row]) -> Self {
        Self(rows.iter().map(|row| row.created_at).max().unwrap_or(Timestamp::UNIX_EPOCH))
    }

    pub fn of(memo: &Memo) -> Option<Self> {
        memo.get(Self::KEY)?.parse().ok().map(Self)
    }

    /// That of a create whose outcome is not known.
    pub fn pending(record: Option<&Record>) -> Option<Self> {
        Self::of(&record.filter(|record| record.state == InventoryState::Creating)?.memo)
    }

    pub fn entry(self) -> (String, String) {
        (Self::KEY.into(), self.0.to_string())
    }

    pub fn precedes(self, row: &Row) -> bool {
        self.0 < row.created_at
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Found {
    Nothing,
    Own(Row),
    /// Somebody else made it, and it could be adopted.
    Foreign(Row),
    /// Our create made it, but under another id than the chosen one.
    Stray(Row),
    Several(usize),
}

pub(super) struct Search<'a> {
    pub subscriber: &'a Subscriber,
    pub record: Option<&'a Record>,
    pub is_held: &'a (dyn Fn(&Row) -> bool + Sync),
}

impl Search<'_> {
    /// Looks among the rows that are under the subscriber's API.
    pub fn among(&self, mut rows: Vec<Row>) -> Found {
        rows.retain(|row| {
            row.application() == self.subscriber.application() && !(self.is_held)(row)
        });
        let with_id = |id: &str| rows.iter().find(|row| row.id == id).cloned();
        let is_new =
            |row: &Row| Watermark::pending(self.record).is_some_and(|mark| mark.precedes(row));
        // A newer gateway would have given our row the id that we asked for.
        let new: Vec<_> = rows.iter().filter(|row| row.is_v1_2() && is_new(row)).collect();

        let recorded = self.record.and_then(|record| record.id.as_ref());
        if let Some(row) =
            recorded.or(self.subscriber.inherited.as_ref()).and_then(|id| with_id(id))
        {
            return Found::Own(row);
        }
        match (&self.subscriber.id, with_id(self.subscriber.id.as_str()), &new[..], &rows[..]) {
            (Id::Derived(_), Some(row), ..) => Found::Own(row),
            (Id::Chosen(_), Some(row), ..) if is_new(&row) => Found::Own(row),
            (Id::Chosen(_), Some(row), ..) => Found::Foreign(row),
            (Id::Chosen(_), None, &[row], _) => Found::Stray(row.clone()),
            (Id::Chosen(_), None, ..) | (Id::Derived(_), None, _, []) => Found::Nothing,
            (Id::Derived(_), None, &[row], _) => Found::Own(row.clone()),
            (Id::Derived(_), None, _, [row]) => Found::Foreign(row.clone()),
            (Id::Derived(_), None, _, several) => Found::Several(several.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use chary_plan::Ref;

    use super::*;

    fn v1_2(id: &str, application: Option<&str>, second: i64) -> Row {
        let created_at = Timestamp::from_second(second).unwrap();
        Row {
            id: id.into(),
            application_id: application.map(Into::into),
            created_at,
            ..Row::default()
        }
    }

    fn newer(id: &str, second: i64) -> Row {
        Row { external_ref_id: Some(id.into()), ..v1_2(id, Some("shop"), second) }
    }

    fn record(id: Option<&str>, state: InventoryState) -> Option<Record> {
        let memo = Memo::from([Watermark::above(&[newer("earlier", 10)]).entry()]);
        Some(Record {
            at: Ref::default(),
            id: id.map(Into::into),
            state,
            place: None,
            memo,
            applied: None,
        })
    }

    fn search(
        id: Id,
        application: Option<&str>,
        record: Option<&Record>,
        rows: Vec<Row>,
    ) -> String {
        let application = application.map(Into::into);
        let subscriber = Subscriber {
            id,
            api: "orders".into(),
            application,
            billing_customer: None,
            billing_subscription: None,
            inherited: None,
        };
        match (Search { subscriber: &subscriber, record, is_held: &|row| row.id == "held" })
            .among(rows)
        {
            Found::Nothing => "nothing".into(),
            Found::Own(row) => format!("own {}", row.id),
            Found::Foreign(row) => format!("foreign {}", row.id),
            Found::Stray(row) => format!("stray {}", row.id),
            Found::Several(count) => format!("{count} rows"),
        }
    }

    #[test]
    fn without_a_chosen_id_exactly_one_must_match() {
        let shop = |id, second| v1_2(id, Some("shop"), second);
        let (creating, created) =
            (record(None, InventoryState::Creating), record(Some("a"), InventoryState::Created));
        for (case, record, rows, expected) in [
            ("one match", &None, vec![shop("a", 1)], "foreign a"),
            ("two matches", &None, vec![shop("a", 1), shop("b", 2)], "2 rows"),
            (
                "other applications",
                &None,
                vec![v1_2("a", Some("Shop"), 1), v1_2("b", None, 1)],
                "nothing",
            ),
            ("a held row does not count", &None, vec![shop("held", 1), shop("b", 2)], "foreign b"),
            ("the derived id", &None, vec![newer("a", 1), newer("derived", 2)], "own derived"),
            (
                "the derived id, for another application",
                &None,
                vec![v1_2("derived", None, 1)],
                "nothing",
            ),
            ("the recorded id", &created, vec![shop("a", 1), shop("b", 20)], "own a"),
            ("the recorded row was replaced", &created, vec![shop("b", 20)], "foreign b"),
            ("a lost reply", &creating, vec![shop("a", 10), shop("b", 11)], "own b"),
            ("a match from before the create", &creating, vec![shop("a", 10)], "foreign a"),
            ("two new matches", &creating, vec![shop("a", 11), shop("b", 12)], "2 rows"),
            ("a newer gateway keeps our id", &creating, vec![newer("a", 11)], "foreign a"),
        ] {
            assert_eq!(
                search(Id::Derived("derived".into()), Some("shop"), record.as_ref(), rows),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn a_chosen_id_must_be_the_rows() {
        let creating = record(None, InventoryState::Creating);
        for (case, id, record, rows, expected) in [
            ("it exists", "a", &None, vec![newer("a", 1), newer("b", 1)], "foreign a"),
            ("only others do", "a", &None, vec![newer("b", 1)], "nothing"),
            ("for another application", "a", &None, vec![v1_2("a", None, 1)], "nothing"),
            ("it is held", "held", &None, vec![newer("held", 1)], "nothing"),
            ("a lost reply", "a", &creating, vec![newer("a", 11)], "own a"),
            ("it was there before the create", "a", &creating, vec![newer("a", 10)], "foreign a"),
            (
                "a lost reply from v1.2",
                "a",
                &creating,
                vec![v1_2("b", Some("shop"), 11)],
                "stray b",
            ),
        ] {
            assert_eq!(
                search(Id::Chosen(id.into()), Some("shop"), record.as_ref(), rows),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn unset_empty_and_blank_are_one_application() {
        let none = [None, Some(""), Some(" \t")];
        for (ours, theirs) in none.into_iter().flat_map(|ours| none.map(|theirs| (ours, theirs))) {
            let rows = vec![v1_2("a", theirs, 1), v1_2("b", Some("shop"), 1)];
            assert_eq!(
                search(Id::Derived("derived".into()), ours, None, rows),
                "foreign a",
                "{ours:?}, {theirs:?}"
            );
        }
    }
}
