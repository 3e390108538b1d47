//! Join types, and what Spark may do to each side of them.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    /// Keeps every left row and marks whether it matched: a subquery under `OR`.
    Existence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Left,
    Right,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }

    pub fn index(self) -> usize {
        self as usize
    }

    pub fn name(self) -> &'static str {
        if self == Self::Left { "left" } else { "right" }
    }
}

impl JoinKind {
    /// Whether rows of this side appear in the result although nothing matches them.
    pub fn keeps_unmatched(self, side: Side) -> bool {
        matches!(
            (self, side),
            (Self::Full, _) | (Self::Left | Self::Anti | Self::Existence, Side::Left) | (Self::Right, Side::Right)
        )
    }

    /// Whether this side's columns can be filled with NULLs.
    pub fn pads(self, side: Side) -> bool {
        matches!((self, side), (Self::Full, _) | (Self::Left, Side::Right) | (Self::Right, Side::Left))
    }

    /// Whether the right side only decides which left rows stay.
    pub fn only_filters(self) -> bool {
        matches!(self, Self::Semi | Self::Anti | Self::Existence)
    }

    /// Whether several tasks may each hold a copy of this side, as in a broadcast or a salted join.
    pub fn may_copy(self, side: Side) -> bool {
        !self.keeps_unmatched(side) && (self, side) != (Self::Semi, Side::Left)
    }

    /// Whether AQE may cut a large partition of this side into pieces.
    pub fn may_split(self, side: Side) -> bool {
        self != Self::Existence && self.may_copy(side.other())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Inner => "inner",
            Self::Left => "left",
            Self::Right => "right",
            Self::Full => "full",
            Self::Semi => "semi",
            Self::Anti => "anti",
            Self::Existence => "existence",
        }
    }

    pub fn keywords(self) -> &'static str {
        match self {
            Self::Inner => "JOIN",
            Self::Left => "LEFT JOIN",
            Self::Right => "RIGHT JOIN",
            Self::Full => "FULL JOIN",
            Self::Semi | Self::Existence => "LEFT SEMI JOIN",
            Self::Anti => "LEFT ANTI JOIN",
        }
    }
}
