//! A schema's `pattern`, which is one of Go's regular expressions.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use regex::Regex;
use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};

/// The size limit of one automaton.
const MAX_BYTES: usize = 4 << 20;
/// The most pairs of states that a comparison visits.
const MAX_PAIRS: usize = 50_000;

/// Whether `text` has a match of `pattern`. `None` if the pattern cannot be read.
pub(super) fn matches(pattern: &str, text: &str) -> Option<bool> {
    // Objects are judged on a short-lived thread, so this cache ends with their page.
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            compiled
                .insert(pattern.into(), translated(pattern).and_then(|it| Regex::new(&it).ok()));
        }
        Some(compiled.get(pattern)?.as_ref()?.is_match(text))
    })
}

/// Whether every text that fits `old` is proven to fit `new`. The two automata read each text side by side, in search
/// of one that only the first accepts.
pub(super) fn widens(old: &str, new: &str) -> bool {
    let search = || {
        let (old, new) = (automaton(old)?, automaton(new)?);
        let mut classes = HashSet::new();
        let is_new_class = |byte: &u8| {
            classes.insert((old.byte_classes().get(*byte), new.byte_classes().get(*byte)))
        };
        let bytes: Vec<_> = (0..=u8::MAX).filter(is_new_class).collect();
        let anchored = start::Config::new().anchored(Anchored::Yes);
        let mut unvisited =
            vec![(old.start_state(&anchored).ok()?, new.start_state(&anchored).ok()?)];
        let mut seen: HashSet<_> = unvisited.iter().copied().collect();
        while let Some((in_old, in_new)) = unvisited.pop() {
            let is_lost = old.is_match_state(old.next_eoi_state(in_old))
                && !new.is_match_state(new.next_eoi_state(in_new));
            if is_lost || seen.len() > MAX_PAIRS {
                return None;
            }
            let next = bytes
                .iter()
                .map(|&byte| (old.next_state(in_old, byte), new.next_state(in_new, byte)));
            unvisited.extend(next.filter(|pair| !old.is_dead_state(pair.0) && seen.insert(*pair)));
        }
        Some(())
    };
    new.strip_prefix(old).is_some_and(|more| more.starts_with('|')) || search().is_some()
}

/// The automaton that accepts each whole text with a match of `pattern`.
fn automaton(pattern: &str) -> Option<dense::DFA<Vec<u32>>> {
    let config = dense::Config::new()
        .start_kind(StartKind::Anchored)
        .match_kind(MatchKind::All)
        .dfa_size_limit(Some(MAX_BYTES))
        .determinize_size_limit(Some(MAX_BYTES));
    let limit = regex_automata::nfa::thompson::Config::new().nfa_size_limit(Some(MAX_BYTES));
    let whole = format!(r"(?s:.)*(?:{})(?s:.)*\z", translated(pattern)?);
    dense::Builder::new().configure(config).thompson(limit).build(&whole).ok()
}

/// `pattern` in Rust's syntax. In Go's, `\d` and its like are ASCII only, and a class has no operators.
fn translated(pattern: &str) -> Option<String> {
    let (mut rest, mut out, mut is_in_class) = (pattern, String::new(), false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => 1 + rest[1..].chars().next()?.len_utf8(),
            '[' if is_in_class && rest.starts_with("[:") => rest.find(":]")? + 2,
            // A `]` at the start of a class is one of its members.
            '[' if !is_in_class => {
                ["[^]", "[]"].iter().find(|it| rest.starts_with(**it)).map_or(1, |it| it.len())
            }
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        out += match token {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\w" => "[0-9A-Za-z_]",
            r"\W" => "[^0-9A-Za-z_]",
            r"\s" => r"[\t\n\f\r ]",
            r"\S" => r"[^\t\n\f\r ]",
            r"\b" => r"(?-u:\b)",
            r"\B" => r"(?-u:\B)",
            r"\<" => "<",
            r"\>" => ">",
            "[" if is_in_class => r"\[",
            "&" if is_in_class => r"\&",
            "~" if is_in_class => r"\~",
            "-" if is_in_class && after.starts_with('-') => return None,
            token => token,
        };
        is_in_class = if is_in_class { token != "]" } else { first == '[' };
        rest = after;
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_widens_only_if_it_loses_no_text() {
        for (old, new, expected) in [
            (r"^[a-z]+$", r"^[a-z_]+$", true),
            (r"^[a-z_]+$", r"^[a-z]+$", false),
            (r"^\d{1,3}(m|s)$", r"^[0-9]+[a-z]$", true),
            (r"^\d{1,3}$", r"^\d{1,2}$", false),
            (r"^a$", "a", true),
            ("a", r"^a", false),
            (r"^.$", r"^[\w]$", false),
            (r"^(a|b)*a(a|b){30}$", r"^(a|b|c)*a(a|b){30}$", false),
            ("a", "(", false),
        ] {
            assert_eq!(widens(old, new), expected, "{old} to {new}");
        }
    }

    #[test]
    fn a_pattern_means_what_it_does_in_go() {
        for (pattern, text, expected) in [
            (r"^\d$", "٣", false),
            (r"^[\w.-]+$", "a.b-c", true),
            ("^[a[b]+$", "[", true),
            ("^[a&&b]$", "&", true),
            ("^[]a]$", "]", true),
        ] {
            assert_eq!(matches(pattern, text), Some(expected), "{pattern}");
        }
    }
}
