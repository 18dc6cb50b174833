//! Any JSON as a list of filters, bound in every dialect: accepted filters always give a condition.

#![no_main]

use datagate::bind::input::{MOST_FILTERS, items, parse_json};
use datagate::bind::structured::{Filter, Selection};
use datagate::reply::{Page, Result};
use datagate_core::tree::Body;
use datagate_fuzz::{WORLD, check_binding};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let filters: Result<Vec<_>> =
        parse_json(text).and_then(|value| items(value, MOST_FILTERS)?.into_iter().map(Filter::parse).collect());
    let Ok(filters) = filters else { return };
    assert!(
        filters.iter().all(|filter| filter.operator.arity().admits(filter.values.len()) && filter.variable.is_none())
    );
    let page = Page { limit: 10, offset: None };
    let selection = Selection {
        table: "people".into(),
        columns: vec![],
        filters,
        search: None,
        order_by: vec![],
        distinct: false,
        page,
    };
    for schema in &WORLD.schemas {
        let bound = selection.bind(schema);
        if let Ok(Body::Select(select)) = bound.as_ref().map(|bound| &bound.query.body) {
            assert_eq!(select.filter.is_some(), !selection.filters.is_empty());
        }
        check_binding(bound, schema);
    }
});
