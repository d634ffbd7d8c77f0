//! The limits on nesting and aliases.
//!
//! They are checked before any value is built, since values take up to a hundred times the memory of their text.

use std::collections::HashMap;

use chary_plan::json::{MAP_BYTES, outside_strings};
use serde_saphyr::granit_parser::Event;

use super::{MAX_DEPTH, SyntaxError, encoding::line_after, parser};

/// How much anchors and aliases may copy in one stream, in bytes of memory.
const MAX_COPIED: usize = 64 << 20;

/// An input up to this size needs no check if it has no anchors: its values fit in any machine's memory.
const SMALL_INPUT: usize = 1 << 20;

/// The memory of one key or value: its slot in a half-full collection, and the allocator's overhead for its text.
const NODE_BYTES: usize = 64;

/// What a value would cost once it is built.
#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    /// The depth of nested collections, this value included.
    levels: usize,
}

/// Whether `text`, part of an input of `input_bytes`, can be built without checking the limits first. The check costs a
/// second parse.
pub(super) fn is_harmless(text: &str, input_bytes: usize) -> bool {
    input_bytes <= SMALL_INPUT && !text.contains('&')
}

/// The most memory that checking `bytes` may take. The YAML scanner holds all tokens of a flow collection at once.
pub fn memory_to_check(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| b",:[{".contains(byte)).count() * 2 * NODE_BYTES
}

/// Returns the memory that the values will take.
pub(super) fn check_yaml(text: &str) -> Result<usize, SyntaxError> {
    let mut total = 0;
    let (mut open, mut anchors, mut copied) = (Vec::<(Size, usize)>::new(), HashMap::new(), 0);
    parser::for_each_event(text, |event, line| {
        let mut start = |bytes, anchor| {
            open.push((Size { bytes, levels: 1 }, anchor));
            if open.len() > MAX_DEPTH { Err(SyntaxError::too_deep(line)) } else { Ok(()) }
        };
        let (size, anchor, is_alias) = match event {
            Event::SequenceStart { anchor_id, .. } => return start(NODE_BYTES, anchor_id),
            Event::MappingStart { anchor_id, .. } => {
                return start(NODE_BYTES + MAP_BYTES, anchor_id);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match open.pop() {
                Some((size, anchor)) => (size, anchor, false),
                None => return Ok(()),
            },
            Event::Scalar { value, anchor_id, .. } => {
                (Size { bytes: NODE_BYTES + value.len(), levels: 0 }, anchor_id, false)
            }
            Event::Alias { anchor_id, .. } => {
                (*anchors.get(&anchor_id).ok_or_else(|| SyntaxError::cyclic(line))?, 0, true)
            }
            _ => return Ok(()),
        };
        if anchor != 0 {
            anchors.insert(anchor, size);
        }
        // Aliases of aliases grow exponentially, and nest without opening a collection.
        if anchor != 0 || is_alias {
            copied += size.bytes;
        }
        if open.len() + size.levels > MAX_DEPTH {
            return Err(SyntaxError::too_deep(line));
        }
        if copied > MAX_COPIED {
            let limit = MAX_COPIED >> 20;
            let cause = format!("aliases expand past the limit of {limit} MiB; split the file");
            return Err(SyntaxError::new(line, cause));
        }
        if let Some((parent, _)) = open.last_mut() {
            parent.bytes += size.bytes;
            parent.levels = parent.levels.max(size.levels + 1);
        } else {
            total += size.bytes;
        }
        Ok(())
    })?;
    Ok(total)
}

/// Checks the limits of `text`, which must be well-formed JSON.
pub(super) fn check_json(text: &str) -> Result<(), SyntaxError> {
    let mut depth = 0_usize;
    for (offset, byte) in outside_strings(text) {
        match byte {
            b'[' | b'{' if depth == MAX_DEPTH => {
                return Err(SyntaxError::too_deep(line_after(&text.as_bytes()[..offset])));
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
