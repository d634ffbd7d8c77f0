//! The table of modes: what may be done about one target.

use chary_api::common::{Approval, DeletionPolicy, Mode};
use chary_plan::{Live, Mark, Record, Tenure};

use super::Policy;

/// What it would take for a target to be as wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    Create,
    /// Take over a target whose content is already right.
    Adopt,
    AdoptAndUpdate,
    Update,
    /// A write that changes no content.
    Rewrite,
    Prune,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Decision {
    Rest,
    Write,
    AwaitApproval,
    /// The mode forbids it.
    Restricted,
}

/// Whether an observed target is the resource's own.
pub(crate) fn is_ours(live: &Live, record: Option<&Record>) -> bool {
    live.mark == Mark::Ours || record.is_some_and(|record| record.id.as_ref() == Some(&live.id))
}

impl Need {
    pub(super) fn changes_content(self) -> bool {
        matches!(self, Self::Create | Self::AdoptAndUpdate | Self::Update | Self::Prune)
    }

    pub(super) fn adopts(self) -> bool {
        matches!(self, Self::Adopt | Self::AdoptAndUpdate)
    }

    /// Why the engine's own rules make this wait for approval, whatever the mode.
    pub(super) fn hold(self, approval: Approval) -> Option<&'static str> {
        match self {
            Self::AdoptAndUpdate => Some("it exists already, and taking it over would change it"),
            _ if approval == Approval::Required && self.changes_content() => {
                Some("spec.approval is Required")
            }
            _ => None,
        }
    }
}

pub(super) fn decide(mode: Mode, need: Need, awaits_approval: bool) -> Decision {
    let is_allowed = match mode {
        Mode::Manage => true,
        Mode::Observe => false,
        Mode::CreateOnly => matches!(need, Need::Create | Need::Prune),
        Mode::UpdateOnly => need != Need::Create,
    };
    match need {
        Need::Nothing => Decision::Rest,
        _ if !is_allowed && need.changes_content() => Decision::Restricted,
        _ if !is_allowed => Decision::Rest,
        _ if awaits_approval => Decision::AwaitApproval,
        _ => Decision::Write,
    }
}

impl Policy {
    /// Whether the deletion policy covers a target of this tenure. The mode may still forbid it.
    pub(crate) fn deletes(&self, tenure: Tenure) -> bool {
        match self.deletion {
            DeletionPolicy::Delete => true,
            DeletionPolicy::DeleteIfCreated => tenure != Tenure::Adopted,
            DeletionPolicy::Retain => false,
        }
    }

    /// Whether the resource can go without a look at anything else.
    pub(crate) fn leaves_everything(&self) -> bool {
        self.mode == Mode::Observe || self.deletion == DeletionPolicy::Retain
    }
}

#[cfg(test)]
mod tests {
    use super::Decision::{AwaitApproval as Ask, Rest, Restricted as No, Write};
    use super::*;

    const NEEDS: [Need; 7] = [
        Need::Nothing,
        Need::Create,
        Need::Adopt,
        Need::AdoptAndUpdate,
        Need::Update,
        Need::Rewrite,
        Need::Prune,
    ];

    #[test]
    fn the_table_of_modes() {
        for (mode, approval, expected) in [
            (Mode::Manage, Approval::Automatic, [Rest, Write, Write, Ask, Write, Write, Write]),
            (Mode::Manage, Approval::Required, [Rest, Ask, Write, Ask, Ask, Write, Ask]),
            (Mode::CreateOnly, Approval::Automatic, [Rest, Write, Rest, No, No, Rest, Write]),
            (Mode::UpdateOnly, Approval::Automatic, [Rest, No, Write, Ask, Write, Write, Write]),
            (Mode::Observe, Approval::Automatic, [Rest, No, Rest, No, No, Rest, No]),
        ] {
            assert_eq!(
                NEEDS.map(|need| decide(mode, need, need.hold(approval).is_some())),
                expected,
                "{mode:?} {approval:?}"
            );
        }
    }
}
