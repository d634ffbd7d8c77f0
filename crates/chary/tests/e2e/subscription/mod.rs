//! Subscription and SubscriptionPlan.
