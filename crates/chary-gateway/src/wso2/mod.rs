//! WSO2's subscriptions and plans.
