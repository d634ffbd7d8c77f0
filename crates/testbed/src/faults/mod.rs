//! Switches that make a gateway stand-in misbehave.
