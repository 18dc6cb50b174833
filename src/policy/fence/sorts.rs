//! Whether a caller could choose the size of a record that the engine sorts.
//!
//! MySQL sorts the stored value of a masked column and masks it afterwards. A key that can be made to fill the sort buffer
//! would measure that value, by the size at which the sort fails.

use datagate_core::tree::{Distinct, Expr, Query, Select, Visitor};

pub fn can_be_padded(query: &mut Query) -> bool {
    let mut sorts = Sorts { can_be_padded: false };
    sorts.query(query);
    sorts.can_be_padded
}

struct Sorts {
    can_be_padded: bool,
}

impl Visitor for Sorts {
    fn query(&mut self, query: &mut Query) {
        self.can_be_padded |=
            query.order_by.iter().any(|key| !matches!(key.sorted_by(query.body.outputs()), Expr::Column(_)));
        query.walk(self);
    }

    fn select(&mut self, select: &mut Select) {
        // The records of a grouping can hold its outputs as well.
        self.can_be_padded |= !select.group_by.is_empty() || select.distinct != Distinct::No;
        select.walk(self);
    }
}
