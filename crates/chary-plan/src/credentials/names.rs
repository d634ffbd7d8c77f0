//! Whether a name and its value are those of a credential.

use crate::EMPTY;
use crate::kubernetes::ASSIGNED;

/// The endings of the names of credentials, in lower case and without separators.
const NAMES: [&str; 13] = [
    "accesskey",
    "apikey",
    "authpass",
    "clientsecret",
    "encryptionkey",
    "masterauth",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "pwd",
    "requirepass",
    "token",
];
/// Fields with these endings name a Secret or its key at least as often as they hold a credential.
const NAMES_OF_REFERENCES_TOO: [&str; 2] = ["secret", "secretkey"];

pub(super) fn is_of_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

pub(super) fn is_flag(word: &str) -> bool {
    word.starts_with("--") && word.chars().all(is_of_a_name)
}

/// What the name of a field, variable or flag says of its value.
#[derive(PartialEq)]
pub(super) enum Name {
    Credential,
    CredentialOrReference,
    Other,
}

impl Name {
    pub(super) fn of(name: &str) -> Self {
        let ends_in = |ending: &&str| {
            let mut letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
            ending
                .bytes()
                .rev()
                .all(|it| letters.next().is_some_and(|c| c.eq_ignore_ascii_case(&it)))
        };
        let is_variable = || !name.bytes().any(|it| it.is_ascii_lowercase());
        let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
        if name.starts_with("checksum/") || name == "proxy_pass" {
            Self::Other
        } else if NAMES.iter().any(ends_in) || last_word.eq_ignore_ascii_case("pass") {
            Self::Credential
        } else if NAMES_OF_REFERENCES_TOO.iter().any(ends_in) {
            if is_variable() { Self::Credential } else { Self::CredentialOrReference }
        } else {
            Self::Other
        }
    }
}

pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let is_word = |it: &str| {
        it.len() < 16 && it.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    let is_words = || value.split(['-', '_', '.', '/']).all(is_word);
    let is_named_so = match Name::of(name) {
        Name::Credential => !(value.starts_with('/') && is_words()),
        Name::CredentialOrReference => !is_words(),
        Name::Other => false,
    };
    let is_switch = || ["true", "false", "null"].iter().any(|it| value.eq_ignore_ascii_case(it));
    is_named_so && value.contains(char::is_alphanumeric) && !is_switch() && !is_reference(value)
}

/// Whether `value` only names a variable or a store that has the credential, or is a placeholder of a plan.
pub(super) fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    // A text's syntax may end a mask early, as the comma in `(sensitive, changed)` does.
    ["$(", "${", "{{", "{vault:", "(sensitive"].iter().any(|it| value.starts_with(it))
        || [EMPTY, ASSIGNED].contains(&value)
        || value.strip_prefix('$').is_some_and(is_variable)
}
