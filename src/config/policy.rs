//! A policy of the file, as one set of rules for each datasource.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use datagate_core::cell::hex;
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::file::{Document, PolicyEntry, QueryEntry, TableEntry, to_json};
use super::{Datasource, Result, is_plain_name};
use crate::bind::structured::{Filter, Operator};
use crate::policy::{ColumnPattern, Limits, Mask, Rules, SavedQuery, TablePattern, TableRules};
use crate::{bind, tools};

const NO_TABLES: &str = "Redis has no tables; use allow_keys and deny_keys";
const LONGEST_TIMEOUT_SECS: f64 = 86_400.0;

pub(super) struct Compiler<'c> {
    pub document: &'c Document<'c>,
    pub datasources: &'c [Datasource],
    pub hash_key: Option<&'c str>,
}

fn values<T: Clone>(items: &[Spanned<T>]) -> Vec<T> {
    items.iter().map(|item| item.get_ref().clone()).collect()
}

impl PolicyEntry {
    /// Where the first rule about tables stands.
    fn table_rule(&self) -> Option<Range<usize>> {
        let keys = self.mask_columns.keys().chain(self.tables.keys()).chain(self.queries.keys()).map(Spanned::span);
        self.allow
            .iter()
            .chain(&self.deny)
            .map(Spanned::span)
            .chain(self.deny_columns.iter().map(Spanned::span))
            .chain(keys)
            .next()
    }

    fn key_rule(&self) -> Option<Range<usize>> {
        self.allow_keys.iter().chain(&self.deny_keys).map(Spanned::span).next()
    }
}

impl Compiler<'_> {
    pub fn policy(&self, shared: &PolicyEntry) -> Result<Vec<Rules>> {
        let error = |span, message| Err(self.document.error(span, message));
        for (name, own) in &shared.datasources {
            if !self.datasources.iter().any(|datasource| datasource.name == *name.get_ref()) {
                return error(name.span(), "there is no datasource of this name");
            }
            if let Some(nested) = own.datasources.keys().next() {
                return error(nested.span(), "datasources cannot be nested");
            }
        }
        if let Some(rule) = shared
            .table_rule()
            .or(shared.key_rule())
            .filter(|_| self.datasources.len() > 1 || !shared.datasources.is_empty())
        {
            return error(
                rule,
                "with several datasources, or beside [policy.datasources], table and key rules belong under [policy.datasources.NAME]",
            );
        }
        let rules_for = |datasource: &Datasource| {
            self.rules(shared.datasources.get(datasource.name.as_str()).unwrap_or(shared), shared, datasource)
        };
        let all: Vec<Rules> = self.datasources.iter().map(rules_for).collect::<Result<_>>()?;
        let mut names: Vec<_> = shared.datasources.values().flat_map(|own| own.queries.keys()).collect();
        names.sort();
        names
            .windows(2)
            .find(|pair| pair[0] == pair[1])
            .map_or(Ok(all), |pair| error(pair[1].span(), "two saved queries have this name"))
    }

    /// Limits and switches fall back on `shared`; rules about tables and keys never do.
    fn rules(&self, own: &PolicyEntry, shared: &PolicyEntry, datasource: &Datasource) -> Result<Rules> {
        let document = self.document;
        match (datasource.engine.family(), own.table_rule(), own.key_rule()) {
            (Some(_), _, Some(rule)) => {
                return Err(document.error(rule, "key rules are for Redis; this datasource has tables"));
            }
            (None, Some(rule), _) => {
                return Err(document.error(rule, NO_TABLES));
            }
            _ => {}
        }
        let function = |name: &String| {
            let parts: Arc<[String]> = name.split('.').map(str::to_ascii_lowercase).collect();
            let is_name = parts.len() <= 2 && parts.iter().all(|part| is_plain_name(part) && !part.contains('-'));
            is_name.then_some(parts).ok_or("expected a function's name, such as st_astext or gis.st_astext")
        };
        let mask_rule = |(pattern, mask): (&Spanned<String>, &Mask)| {
            document.at(pattern, |pattern| {
                Ok::<_, String>((ColumnPattern::try_from(pattern.clone())?, self.usable(*mask)?))
            })
        };
        Ok(Rules {
            allow: values(&own.allow),
            deny: values(&own.deny),
            deny_columns: values(&own.deny_columns),
            mask_columns: own.mask_columns.iter().map(mask_rule).collect::<Result<_>>()?,
            show_secret_columns: own.hide_secret_columns.or(shared.hide_secret_columns) == Some(false),
            tables: own.tables.iter().map(|(name, entry)| self.table(name, entry)).collect::<Result<_>>()?,
            sql: own.sql.or(shared.sql).unwrap_or(false),
            explain: own.explain.or(shared.explain).unwrap_or(false),
            allow_functions: own
                .allow_functions
                .iter()
                .chain(&shared.allow_functions)
                .take(1)
                .flatten()
                .map(|name| document.at(name, function))
                .collect::<Result<_>>()?,
            queries: own
                .queries
                .iter()
                .map(|(name, entry)| self.saved_query(name, entry, datasource))
                .collect::<Result<_>>()?,
            allow_keys: values(&own.allow_keys),
            deny_keys: values(&own.deny_keys),
            limits: self.limits(own, shared)?,
            text_search_config: own.text_search_config.clone().or_else(|| shared.text_search_config.clone()),
            hash_key: self.hash_key.map(|key| hex(&Sha256::digest(key))).unwrap_or_default(),
        })
    }

    fn usable(&self, mask: Mask) -> Result<Mask> {
        if mask == Mask::Hash && self.hash_key.is_none() {
            Err("the hash mask needs DATAGATE_HASH_KEY to be set, here and in a client's `env`: make one with `openssl rand -hex 32`".to_owned())
        } else {
            Ok(mask)
        }
    }

    fn limits(&self, own: &PolicyEntry, shared: &PolicyEntry) -> Result<Limits> {
        let usual = Limits::default();
        let count = |read: fn(&PolicyEntry) -> Option<NonZeroU32>, usual: usize| {
            read(own).or(read(shared)).map_or(usual, |count| count.get() as usize)
        };
        let default_rows =
            count(|entry| entry.default_row_limit.as_ref().map(|rows| *rows.get_ref()), usual.default_rows);
        let max_rows = count(|entry| entry.max_row_limit, usual.max_rows);
        if let Some(written) = own.default_row_limit.as_ref().filter(|_| default_rows > max_rows) {
            return Err(self
                .document
                .error(written.span(), format!("default_row_limit is above max_row_limit, which is {max_rows}")));
        }
        let seconds = |seconds: &f64| {
            (0.001..=LONGEST_TIMEOUT_SECS)
                .contains(seconds)
                .then(|| Duration::from_secs_f64(*seconds))
                .ok_or("expected seconds, above 0 and at most 86400")
        };
        Ok(Limits {
            default_rows: default_rows.min(max_rows),
            max_rows,
            max_complexity: count(|entry| entry.max_query_complexity, usual.max_complexity),
            max_output_bytes: count(|entry| entry.max_output_bytes, usual.max_output_bytes),
            on_overflow: own.on_overflow.or(shared.on_overflow).unwrap_or(usual.on_overflow),
            timeout: own
                .timeout_secs
                .as_ref()
                .or(shared.timeout_secs.as_ref())
                .map_or(Ok(usual.timeout), |written| self.document.at(written, seconds))?,
        })
    }

    fn table(&self, name: &Spanned<String>, entry: &TableEntry) -> Result<(TablePattern, TableRules)> {
        let document = self.document;
        let pattern = document.at(name, |name| {
            entry.mask.values().try_for_each(|mask| self.usable(*mask).map(drop))?;
            Some(TablePattern::try_from(name.clone())?)
                .filter(|pattern| !pattern.has_wildcard())
                .ok_or_else(|| "an entry of tables names one table, without `*`".to_owned())
        })?;
        let operators = |names: &[Spanned<String>]| {
            names.iter().map(|name| document.at(name, |name| Operator::parse(name))).collect::<Result<_>>()
        };
        let rules = TableRules {
            columns: entry.columns.clone(),
            show_columns: entry.show_columns.clone(),
            mask: entry.mask.clone(),
            row_filter: entry
                .row_filter
                .iter()
                .map(|filter| document.at(filter, |filter| Filter::parse_rule(to_json(filter))))
                .collect::<Result<_>>()?,
            filter_operators: entry
                .filter_operators
                .iter()
                .map(|(column, names)| Ok((column.clone(), operators(names)?)))
                .collect::<Result<_>>()?,
            references: entry.references.clone(),
            description: entry.description.clone(),
        };
        Ok((pattern, rules))
    }

    fn saved_query(
        &self,
        name: &Spanned<String>,
        entry: &QueryEntry,
        datasource: &Datasource,
    ) -> Result<Arc<SavedQuery>> {
        self.document.at(name, |name| {
            let is_taken = |at: usize| {
                let name = &entry.params[at].name;
                !is_plain_name(name)
                    || tools::SHARED_ARGUMENTS.contains(&name.as_str())
                    || entry.params[..at].iter().any(|earlier| earlier.name == *name)
            };
            match () {
                () if !is_plain_name(name) || tools::is_built_in(name) => {
                    Err("a saved query's name is up to 48 letters, digits, `_` and `-`, and not a built-in tool's")
                }
                () if (0..entry.params.len()).any(is_taken) => {
                    Err("each parameter needs a plain name of its own, other than datasource, format and request_id")
                }
                () => Ok(()),
            }
        })?;
        let family = datasource.engine.family().ok_or_else(|| self.document.error(name.span(), NO_TABLES))?;
        Ok(Arc::new(SavedQuery {
            name: name.get_ref().clone(),
            description: entry.description.clone(),
            statement: self.document.at(&entry.sql, |sql| bind::parse(sql, family, entry.params.len()))?,
            parameters: entry.params.clone(),
        }))
    }
}
