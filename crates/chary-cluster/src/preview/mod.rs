//! Predicts `kubectl apply --server-side --force-conflicts`.
