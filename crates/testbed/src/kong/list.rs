//! `GET /vaults`: paging and the tag filter.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::{Value, json};
use url::form_urlencoded;

use super::{Database, error::Error};

pub fn page<'a>(
    vaults: impl Iterator<Item = &'a Value>,
    path: &str,
    query: &str,
    database: Database,
) -> Result<Value, Error> {
    // Of a repeated parameter, the first counts.
    let parameter = |name| {
        form_urlencoded::parse(query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    };
    let size = parameter("size").map_or(Some(100), |size| size.parse().ok());
    let size = size.filter(|size| (1..=1000).contains(size)).ok_or_else(Error::invalid_size)?;
    let after = parameter("offset")
        .map(|offset| last_id(&offset).ok_or_else(|| Error::invalid_offset(&offset)))
        .transpose()?;
    let tags = parameter("tags");
    let filter = tags.as_deref().map(TagFilter::parse).transpose()?;
    let tagged = |vault: &&Value| filter.as_ref().is_none_or(|filter| filter.admits(vault));

    // DB-less Kong cuts the page first, so a page can be empty although more follow.
    let mut rest = vaults
        .filter(|vault| vault["id"].as_str() > after.as_deref())
        .filter(|vault| database == Database::Off || tagged(vault));
    let cut: Vec<_> = rest.by_ref().take(size).collect();
    let mut page =
        json!({"data": cut.iter().copied().filter(tagged).collect::<Vec<_>>(), "next": null});

    if let (Some(last), Some(_)) = (cut.last(), rest.next()) {
        let offset = BASE64_STANDARD_NO_PAD.encode(json!([last["id"]]).to_string());
        let mut next = form_urlencoded::Serializer::new(String::new());
        next.append_pair("offset", &offset);
        next.extend_pairs(
            ["tags", "size"].into_iter().filter_map(|name| Some((name, parameter(name)?))),
        );
        page["next"] = format!("{path}?{}", next.finish()).into();
        page["offset"] = offset.into();
    }
    Ok(page)
}

fn last_id(offset: &str) -> Option<String> {
    let [id] = serde_json::from_slice(&BASE64_STANDARD_NO_PAD.decode(offset).ok()?).ok()?;
    Some(id)
}

enum TagFilter<'a> {
    All(Vec<&'a str>),
    Any(Vec<&'a str>),
}

impl<'a> TagFilter<'a> {
    fn parse(text: &'a str) -> Result<Self, Error> {
        let tags: Vec<_> = text.split([',', '/']).collect();
        if tags.contains(&"") || (text.contains(',') && text.contains('/')) {
            return Err(Error::invalid_tags("invalid filter syntax"));
        }
        if tags.len() > 5 {
            return Err(Error::invalid_tags("cannot query more than 5 tags"));
        }
        Ok(if text.contains('/') { Self::Any(tags) } else { Self::All(tags) })
    }

    fn admits(&self, vault: &Value) -> bool {
        let has = |tag: &&str| {
            vault["tags"].as_array().is_some_and(|tags| tags.iter().any(|held| held == tag))
        };
        match self {
            Self::All(tags) => tags.iter().all(has),
            Self::Any(tags) => tags.iter().any(has),
        }
    }
}
