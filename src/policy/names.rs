//! Matching a name as someone wrote it with the names in a catalog.

pub fn same_ignoring_case(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other) || (!one.is_ascii() && one.to_lowercase() == other.to_lowercase())
}

/// The exact match, or else the only one that matches ignoring case.
pub fn pick<'n, T>(
    wanted: &str,
    mut items: impl Iterator<Item = T> + Clone,
    name: impl Fn(&T) -> &'n str,
) -> Option<T> {
    let mut near = items.clone().filter(|item| same_ignoring_case(name(item), wanted));
    items.find(|item| name(item) == wanted).or_else(|| near.next().filter(|_| near.next().is_none()))
}
