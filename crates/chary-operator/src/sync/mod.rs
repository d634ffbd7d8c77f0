//! The two-way sync of bound objects.
